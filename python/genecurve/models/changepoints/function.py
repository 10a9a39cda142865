"""Finding steps."""

import numbers
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from ...aliases import Client, Column, Columns, Data, Genes, Offset, Path, Symbols
from ...data.blocks import Scheduler
from ...data.dataset import Dispersion, Family
from ...data.prepare import prepare
from ...engines.series.design import designed
from ...engines.series.family import with_fitting_family
from ...engines.series.judge import Judge
from ...engines.series.problem import SeriesProblem, series_problem, unit_of
from ...engines.series.screen import StepScreen
from ...engines.series.steps import ChangeModel, components_screen
from ...families import FAMILIES
from ...fits.series_fit import study_of
from ...fits.settings import remembers_settings
from ...messages import check_choice, check_fraction, check_whole
from .conditions import ConditionFits, Fitted, fit_each
from .fit import Changepoints

Cost = Literal["auto", "l2", "l1", "normal", "linear", "rbf", "poisson", "nb"]
_MOST_RBF_OBSERVATIONS = 100_000
_MOST_MODULE_GENES, _MOST_NORMAL_MODULE_GENES = 2000, 50
_MOST_MODULE_ENTRIES, _MOST_TABLE_ENTRIES = 5 * 10**6, 2 * 10**8


@remembers_settings
def changepoints(
    data: Data,
    time: Column | None = None,
    *,
    condition: Columns | None = None,
    subject: Column | Literal[False] | None = None,
    covariates: Columns | None = None,
    cost: Cost = "auto",
    search: Literal["pelt", "binseg"] = "pelt",
    penalty: float | Literal["auto", "bic"] = "auto",
    n_changes: int | None = None,
    min_size: int = 2,
    penalty_range: tuple[float, float] | None = None,
    module: bool = False,
    alpha: float = 0.05,
    theta: float | None = None,
    obs: pd.DataFrame | None = None,
    layer: str | None = None,
    genes: Genes | None = None,
    symbols: Symbols | None = None,
    offset: Offset = "auto",
    controls: Genes | None = None,
    family: Family = "auto",
    dispersion: Dispersion = "shrunk",
    n_jobs: int | None = None,
    progress: bool | None = None,
    client: Client | None = None,
    memory: int | str | None = None,
    checkpoint: Path | None = None,
) -> Changepoints | ConditionFits:
    """Find where each gene jumps from one level to another.

    Parameters
    ----------
    time
        Numbers, dates, durations or text with units; perhaps uneven, unsorted or replicated. By
        default, an index of times or else the order of the observations.
    condition
        One or two factors. Each condition gets its own fit, and `test_timing` compares them.
    subject
        What was sampled repeatedly. By default, a column such as `donor` or `mouse` whose levels
        repeat. False takes the observations as independent.
    covariates
        A formula or columns, whose effects are the same at all times.
    cost
        What a segment pays: squared error ("l2"), absolute error ("l1"), a normal likelihood with
        its own variance ("normal"), squared error around a line ("linear"), scatter under a
        Gaussian kernel ("rbf"), or the deviance of counts ("poisson", "nb"). "auto" follows
        `family`: "nb" for counts and "l2" otherwise.
    search
        "pelt" is exact. "binseg" splits greedily.
    penalty
        What a change costs. A number gives the pure optimum, and so does "bic": log(n) times the
        noise variance. "auto" tests each gene, and reports only changes that the data support and
        that drift, a line, a bend or a smooth curve does not explain.
    n_changes
        Instead of a penalty, the best segmentation with exactly this many changes.
    min_size
        The fewest observations in a segment.
    penalty_range
        The lowest and highest penalty. Every exact optimum between them goes in `path`.
    module
        The genes change at the same times, each with levels of its own.
    alpha
        With "auto", the p-value below which a gene may have changes.
    theta
        For "nb" with a penalty or `n_changes`, a known theta in place of each gene's estimate.

    The other options are as in `fit_lineages`.

    Returns
    -------
    `changes` has a row per step, with its time, its levels and their fold change, each with an
    interval. `segments` has the levels between steps, and `genes` each gene's `n_changes` and
    p-value. `table()` ranks the genes by their clearest step. `Changepoints` explains each column.

    Examples
    --------
    >>> samples = gc.simulate.breaks(36, 70, family="nb")
    >>> gc.changepoints(samples, "time").changes
    """
    rule, value = _rule(penalty, n_changes)
    check_choice("search", search, ("pelt", "binseg"))
    check_fraction("alpha", alpha)
    _check_range(penalty_range)
    scheduler = Scheduler.create(n_jobs, progress, client, memory, checkpoint)
    family = _family(cost, family)  # type: ignore[assignment]
    prepared = prepare(
        data, scheduler, unit_of(time), obs, layer, genes, symbols, offset, controls, family, True
    )
    whole = with_fitting_family(series_problem(prepared, time, offset, dispersion), family)
    name = FAMILIES[whole.series.family].step_cost if cost == "auto" else cost
    _check_theta(theta, name, rule)
    check_whole("min_size", min_size, 1, len(whole.series.time))

    def fit(problem: SeriesProblem, cells: np.ndarray | None) -> Fitted:
        screen = StepScreen(problem.series, min_size, name == "linear", search == "binseg")
        model = ChangeModel(screen, name, module, rule, value, theta, penalty_range, cells=cells)
        _check_sizes(model, len(problem.genes))
        arrays = problem.run(_with_pilots(model, problem, alpha), "Searching", together=module)
        profiles = arrays.pop("profile_rows", None)
        return Changepoints(study_of(problem), problem.series, arrays, name, module), profiles

    # A search that tests nothing is of the values as they are, unless the user names subjects.
    subjects = False if subject is None and rule != "proposed" else subject
    return fit_each(fit, whole, designed(whole, prepared, covariates, subjects, condition), False)


def _with_pilots(model: ChangeModel, problem: SeriesProblem, alpha: float) -> ChangeModel:
    """With what the genes teach each other about their noise."""
    if model.rule == "proposed" and not model.module:
        judge = Judge.learn(problem, model.screen, alpha)
        return replace(model, screen=judge.screen, judge=judge)
    if model.rule == "proposed":
        model = replace(
            model, judge=Judge.of(components_screen(model.screen), alpha, problem.are_cells)
        )
    if model.theta is None:
        model = replace(
            model, screen=replace(model.screen, prior=problem.learn_prior(model.screen))
        )
    return model


def _rule(penalty: Any, n_changes: Any) -> tuple[str, float]:
    is_auto = isinstance(penalty, str) and penalty == "auto"
    if n_changes is not None:
        if not is_auto:
            raise ValueError("Give penalty= or n_changes=, not both.")
        check_whole("n_changes", n_changes, 0, 10**6)
        return "count", float(n_changes)
    if isinstance(penalty, str) and penalty in ("auto", "bic"):
        return "proposed" if is_auto else "bic", 0.0
    if not _is_penalty(penalty):
        raise ValueError(f"penalty must be 'auto', 'bic' or a number, 0 or more, not {penalty!r}.")
    return "penalty", float(penalty)


def _is_penalty(value: Any) -> bool:
    return isinstance(value, numbers.Real) and 0 <= float(value) < np.inf


def _check_range(given: Any) -> None:
    is_pair = np.shape(given) == (2,) and all(map(_is_penalty, given))
    if given is not None and not (is_pair and given[0] <= given[1]):
        raise ValueError(f"penalty_range must be a lowest and a highest penalty, not {given!r}.")


def _family(cost: str, family: str) -> str:
    check_choice("cost", cost, get_args(Cost))
    own = cost if cost in ("auto", "nb", "poisson") else "gaussian"
    if own != "auto" and family not in ("auto", own):
        raise ValueError(f"cost={cost!r} does not go with family={family!r}. Give only one.")
    return family if own == "auto" else own


def _check_theta(theta: Any, cost: str, rule: str) -> None:
    if theta is None:
        return
    if not (isinstance(theta, numbers.Real) and 1e-4 <= float(theta) <= 1e9):
        raise ValueError(f"theta must be from 1e-4 to 1e9, not {theta!r}.")
    if cost != "nb" or rule == "proposed":
        raise ValueError("theta= needs cost='nb', and a penalty= or n_changes=.")


def _check_sizes(model: ChangeModel, n_genes: int) -> None:
    series, rule, n = model.series, model.rule, len(model.series.time)
    if model.cost == "rbf" and n > _MOST_RBF_OBSERVATIONS:
        raise ValueError(f"cost='rbf' is for up to {_MOST_RBF_OBSERVATIONS:,} observations.")
    if model.module:
        most = _MOST_NORMAL_MODULE_GENES if model.cost == "normal" else _MOST_MODULE_GENES
        most = min(most, _MOST_MODULE_ENTRIES // n)
        if n_genes > most:
            raise ValueError(f"This module may have {most} genes, not {n_genes}. Choose genes=.")
    needed = int(model.value) if rule == "count" else 0
    if not model.screen.binseg and needed * len(series.firsts) > _MOST_TABLE_ENTRIES:
        raise ValueError(
            f"n_changes times the number of times may be {_MOST_TABLE_ENTRIES:,}. Use a penalty."
        )
    if shortfall := model.shortfall():
        raise ValueError(shortfall)
