"""Choosing between a smooth change, a bend and a step."""

from typing import Literal

import numpy as np
import pandas as pd

from ...aliases import Client, Column, Columns, Data, Genes, Offset, Path, Symbols
from ...data.blocks import Scheduler
from ...data.dataset import Dispersion, Family
from ...data.prepare import prepare
from ...engines.series.bends import room_for_breaks
from ...engines.series.breaks import BreakModel, ShapeModel
from ...engines.series.design import designed
from ...engines.series.family import with_fitting_family
from ...engines.series.judge import Judge, Verdict
from ...engines.series.problem import SeriesProblem, series_problem, unit_of
from ...engines.series.screen import StepScreen
from ...engines.series.steps import ChangeModel
from ...families import FAMILIES
from ...fits.series_fit import study_of
from ...fits.settings import remembers_settings
from ...messages import check_fraction, check_whole
from ..changepoints.conditions import ConditionFits, Fitted, fit_each
from ..changepoints.fit import Changepoints
from ..segmented.fit import SegmentedFit
from .fit import Shapes


@remembers_settings
def compare_shapes(
    data: Data,
    time: Column | None = None,
    *,
    condition: Columns | None = None,
    subject: Column | Literal[False] | None = None,
    covariates: Columns | None = None,
    min_size: int = 2,
    alpha: float = 0.05,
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
) -> Shapes | ConditionFits:
    """Say whether each gene is flat, linear or smooth, bends or steps, or is undecided.

    The five are compared by their marginal likelihoods. A gene bends or steps here exactly if
    `fit_segmented` or `changepoints` says so. The options are as in `changepoints`.

    Returns
    -------
    `genes` has each gene's `shape`, its `margin` over the next best, and how far each shape's
    criterion is above the best one's. `table()` ranks the genes by the fold change from the lowest
    point of that shape to its highest.

    Examples
    --------
    >>> samples = gc.simulate.breaks(36, 70, family="nb")
    >>> gc.compare_shapes(samples, "time").shape.value_counts()
    """
    check_fraction("alpha", alpha)
    scheduler = Scheduler.create(n_jobs, progress, client, memory, checkpoint)
    prepared = prepare(
        data, scheduler, unit_of(time), obs, layer, genes, symbols, offset, controls, family, True
    )
    whole = with_fitting_family(series_problem(prepared, time, offset, dispersion), family)
    cost = FAMILIES[whole.series.family].step_cost

    def fit(problem: SeriesProblem, cells: np.ndarray | None) -> Fitted:
        series, study = problem.series, study_of(problem)
        room_for_breaks(series, 1)
        check_whole("min_size", min_size, 1, len(series.time))
        judge = Judge.learn(problem, StepScreen(series, min_size), alpha)
        breaks = BreakModel(judge, cells=cells)
        model = ShapeModel(ChangeModel(judge.screen, cost, judge=judge, cells=cells), breaks)
        own, steps, bends = model.parts(problem.run(model, "Comparing"))
        profiles = (
            None
            if cells is None
            else _winning_profiles(
                own["verdict"][:, 0], steps.pop("profile_rows"), bends.pop("profile_rows")
            )
        )
        best_bends = SegmentedFit(
            study, series, bends, breaks.bends.noise_count, breaks.bends.residual_dfs
        )
        best_steps = Changepoints(study, series, steps, cost, module=False)
        return Shapes(
            study, series, own, series.time[series.knots], best_bends, best_steps
        ), profiles

    return fit_each(fit, whole, designed(whole, prepared, covariates, subject, condition), True)


def _winning_profiles(verdict: np.ndarray, steps: np.ndarray, bends: np.ndarray) -> np.ndarray:
    pairs = ((steps, Verdict.STEP), (bends, Verdict.BEND))
    rows = np.vstack([own[verdict[own[:, 0].astype(int)] == shape] for own, shape in pairs])
    return rows[np.argsort(rows[:, 0], kind="stable")]
