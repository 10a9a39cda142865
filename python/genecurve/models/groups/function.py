"""Differential expression between groups of samples."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...aliases import Client, Column, Data, Genes, Offset, Path, Symbols
from ...data.blocks import Scheduler
from ...data.dataset import DISPERSIONS, Dispersion, Family
from ...data.depth import DepthRecipe, formula_offset
from ...data.layout import Layout
from ...data.prepare import Prepared, prepare
from ...data.single_cells import refuse_single_cells
from ...design.absorbed import with_widest_absorbed
from ...design.formula import ParsedFormula, evaluate, parse_formula, read_variables, variables_of
from ...design.groups import GroupDesign
from ...engines.samples.glm import Counts, Glm
from ...engines.samples.group_problem import GroupProblem
from ...engines.samples.group_screen import least_count, samples_needed, screen
from ...engines.samples.mixed.engine import mixed
from ...engines.samples.mixed.model import Covariance
from ...engines.samples.mixed.pivots import with_pivots
from ...engines.samples.mixed.within import mixed_within
from ...engines.samples.peers.deseq2 import wald
from ...engines.samples.peers.edger import quasi_likelihood
from ...engines.samples.peers.voom import linear
from ...families import FAMILIES
from ...fits.settings import remembers_settings
from ...fits.study import Study
from ...messages import check_choice
from ...stats.variance_prior import FEWEST_GENES
from ...status import Status
from .fit import GroupFit
from .replicates import with_donors
from .split import SplitGroupFit, fit_each

METHODS = ("mixed", "ql", "wald", "voom")
AUTOMATIC_DEPTH = {"mixed": "steady", "ql": "tmm", "wald": "ratio", "voom": "tmm"}


@remembers_settings
def fit_groups(
    data: Data,
    formula: str,
    *,
    method: Literal["mixed", "ql", "wald", "voom"] = "mixed",
    donor: str | Literal[False] | None = None,
    split_by: Column | None = None,
    unit: Literal["auto", "sample", "cell"] = "auto",
    min_count: float | None = None,
    outliers: bool = True,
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
) -> Any:
    """Fit one linear model to every gene, with the sample as the unit.

    Parameters
    ----------
    formula
        Such as "~ donor + condition" or "~ sex * disease + age". Write `C(batch)` for a factor
        that is coded as numbers. Random terms are `(1 | donor)`, `(1 | donor/site)` and
        `(time | subject)`.
    method
        "mixed" is a moderated mixed model of soft logs, and the only one with random terms. "ql"
        is the quasi-likelihood F test of edgeR, "wald" the test of DESeq2, and "voom" the weighted
        linear model of limma. Values that are not counts get the moderated linear model.
    donor
        The column that says which samples share a donor, as `(1 | donor)` does. By default one is
        found by its name, if the formula leaves it out. False takes the samples as independent.
    split_by
        A column, such as the cell type, whose levels are each normalised and fitted alone.
    unit
        "auto" refuses what are plainly single cells. "cell" and "sample" say what the rows are.
    min_count
        A gene needs this count, at the median depth, in as many samples as the smallest group has.
        10 is edgeR's filter, and 0 keeps every gene that has a count. The default is 1, or 0 for
        "wald".
    outliers
        Whether "wald" flags a gene with an outlying count or, with 7 replicates, replaces it.
    offset
        "tmm", "ratio" (the median of ratios), "poscounts", "library", None or a column of natural
        logs. "auto" is "ratio" for "wald" and "tmm" for "ql" and "voom". Otherwise it is TMM,
        moved so that the steady genes are centred on no change. A layer or matrix gives a log per
        sample and gene. "auto" also corrects for `layers["effective_length"]`.

    Returns
    -------
    A `GroupFit` or, with `split_by`, a `SplitGroupFit` of them. The other options are as in
    `fit_lineages`.

    Examples
    --------
    >>> fit = gc.fit_groups(gc.simulate.groups(), "~ condition")
    >>> fit.test(("condition", "C2", "C1"))
    """
    check_choice("method", method, METHODS)
    check_choice("unit", unit, ("auto", "sample", "cell"))
    check_choice("dispersion", dispersion, DISPERSIONS)
    min_count = least_count(min_count, method)
    scheduler = Scheduler.create(n_jobs, progress, client, memory, checkpoint)
    parsed = parse_formula(formula, takes_random=True)
    if not (donor is None or donor is False or isinstance(donor, str)):
        raise ValueError("donor must be the name of a column of obs, or False.")
    if (parsed.random or donor) and method != "mixed":
        raise ValueError(f"method={method!r} takes no random terms or donor=. Leave method out.")
    prepared = prepare(
        data,
        scheduler,
        unit,
        obs,
        layer,
        genes,
        symbols,
        offset,
        controls,
        family,
        takes_missing=True,
    )
    dataset = prepared.dataset
    prepared.are_cells = unit == "cell"  # Under "auto", cells are refused below.
    if method == "wald" and not FAMILIES[prepared.family].has_counts:
        raise ValueError("method='wald' needs counts. For transformed values use method='voom'.")
    if dataset.missing is not None and method != "mixed":
        raise ValueError(f"method={method!r} takes no missing values. Leave method out.")
    frame = read_variables(dataset.observations, variables_of(parsed.expressions), slice(None))
    if unit == "auto":
        splits = [] if split_by is None else [dataset.observations.column("split_by", split_by)]
        refuse_single_cells(
            dataset, [*(own for _, own in frame.select_dtypes("category").items()), *splits]
        )
    offset = formula_offset([evaluate(text, frame) for text in parsed.offsets], offset)
    offset = prepared.take_out_gene_offsets(offset)
    recipe = prepared.depth_recipe(offset, "steady" if unit == "cell" else AUTOMATIC_DEPTH[method])
    options = _Options(parsed, method, dispersion == "shrunk", min_count, outliers, donor)
    fit: GroupFit | SplitGroupFit
    if split_by is None:
        fit = options.fit(prepared, recipe, frame)
    else:
        fit = fit_each(options.fit, prepared, recipe, frame, split_by)
    scheduler.finish()
    dataset.matrix.release()
    return fit


@dataclass(frozen=True)
class _Options:
    formula: ParsedFormula
    method: str
    shrink: bool
    min_count: float
    outliers: bool
    donor: str | Literal[False] | None

    def fit(self, prepared: Prepared, recipe: DepthRecipe, frame: pd.DataFrame) -> GroupFit:
        dataset, family, genes = prepared.dataset, prepared.family, prepared.genes
        is_mixed = self.method == "mixed"
        formula = with_widest_absorbed(self.formula, frame) if is_mixed else self.formula
        design = GroupDesign.build(formula, frame)
        design.check()
        if reason := design.random_problem():
            raise ValueError(reason)
        design = with_donors(prepared, design, self.donor, self.method)
        terms = {term: design.x[:, design.columns([term])] for term in design.terms}
        layout = Layout.of_frame(frame, terms)
        depth = prepared.depth(recipe, layout)
        notes, counts = [*prepared.notes, *design.doubts()], FAMILIES[family].has_counts
        values = Counts.of(dataset, prepared.scheduler)
        min_samples = 0 if prepared.are_cells else samples_needed(design.x)
        status, means = screen(values, FAMILIES[family], depth, self.min_count, min_samples)
        kept = np.flatnonzero(is_kept := status == Status.OK)
        if len(kept) == 0:
            raise ValueError(
                "No gene can be fitted: each is constant or has too few counts. "
                "min_count=0 turns the filter off."
            )
        shrink = self.shrink and len(kept) >= FEWEST_GENES
        if self.shrink and not shrink:
            notes.append(f"With fewer than {FEWEST_GENES} genes, each has only its own variance.")

        is_linear = self.method == "voom" or not counts
        if is_linear and counts:
            # voom's log counts per million add 1 to each library.
            library = max(np.log(dataset.matrix.survey.cell_totals + 1e-9).mean(), np.log(1000))
            depth = depth + np.log1p(np.exp(depth.mean() - depth - library))
        keeps_nulls = not (is_linear or is_mixed)
        nulls = design.standard_nulls(pairs=self.method != "wald") if keeps_nulls else []
        null_models = [Glm.of(design.x @ null.null_basis(), depth) for null in nulls]
        glm, counts_kept = Glm.of(design.x, depth), values.choose(kept)
        moderation = shrink, dataset.set_variances(kept)
        problem = GroupProblem(
            glm, null_models, counts_kept, means[kept], FAMILIES[family], *moderation
        )
        if is_mixed:
            design = with_pivots(design, problem)
            covariance = Covariance(dataset.known_sds, list(design.random.values()))
            fixed = {name: frame[name] for name in variables_of(formula.ordinary, frame)}
            engine = mixed_within if design.absorbed else mixed
            estimates, precision = engine(problem, covariance, fixed)
        elif is_linear:
            estimates, precision = linear(problem, robust=self.method == "ql")
        elif self.method == "ql":
            estimates, precision = quasi_likelihood(problem)
        else:
            estimates, precision = wald(problem, self.outliers)

        status[kept] = estimates.status
        if replaced := np.count_nonzero(estimates.outliers[1]):
            notes.append(f"Outlying counts were replaced in {replaced} genes; see n_replaced.")
        screened = {
            "n_detected": dataset.matrix.survey.gene_detections[genes],
            "mean": means[genes],
        }
        fitted = np.flatnonzero(np.isin(status[genes], [Status.OK, Status.OUTLIER]))
        estimates = estimates.choose((np.cumsum(is_kept) - 1)[genes[fitted]])
        study, known = Study(dataset, genes, family, notes), (status[genes], screened, estimates)
        return GroupFit(study, self.method, design, nulls, *known, precision, prepared.scheduler)
