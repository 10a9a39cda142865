"""The steps that fit an additive model, and what they find."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...data.gather import Arrays
from ...design.gam import GamDesign
from ...design.series import Series
from ...design.subjects import Subjects
from ...design.unpenalised import UnpenalisedDesign, unpenalised_design
from ...families import FAMILIES
from ...stats.evidence import Evidence
from ...stats.serial import Serial
from ...stats.subject_posterior import SubjectPosterior
from ...stats.variance_prior import FEWEST_GENES
from ...status import Status
from .additive import GamEngine, check_room_for
from .additive_problem import GamProblem
from .additive_tests import TestedModel
from .basis_size import with_needed_k
from .glm import Counts, Glm
from .group_problem import GroupProblem
from .group_screen import samples_needed, screen
from .series_noise import learn_noise


@dataclass(frozen=True)
class GamSolution:
    problem: GamProblem
    design: GamDesign
    unpenalised: UnpenalisedDesign
    series: Series
    serial: Serial
    # Each sample's relative SD. Fits saved in format 1 have none, nor any other part of the mixed
    # model, and their simultaneous bands are about the smoothed curves.
    sds: np.ndarray | None
    arrays: Arrays
    shown: SubjectPosterior
    evidence: Evidence
    notes: list[str]

    @property
    def tested(self) -> TestedModel | None:
        parts = self.problem, self.design, self.unpenalised, self.series, self.serial
        return None if self.sds is None else TestedModel(*parts, self.sds)


def solve(
    problem: GamProblem,
    depth: Callable[[GamDesign], np.ndarray] | None = None,
    grows: bool = False,
) -> GamSolution:
    """`depth` gives the offset once the design is known. A refit keeps the one that it has.

    If it `grows`, the first smooth gets as large a basis as the genes need.
    """
    notes: list[str] = []
    series = problem.series()
    problem, design = _with_depth_and_k(problem, series, depth, grows, notes)
    unpenalised = unpenalised_design(design)
    status, genes = _screened(problem, unpenalised)
    serial = Serial(0.0 if isinstance(problem.rho, str) else problem.rho)
    if series.repeats and problem.rho == "auto":
        candidates = problem.possible_slopes(design)
        serial, slopes = learn_noise(genes, design, unpenalised, series, candidates)
        notes.append(serial.describe())
        if slopes:
            notes.append("Subjects differ in their trends, so each was given a random slope.")
            formula = replace(design.formula, smooths=(*design.formula.smooths, *slopes))
            design = GamDesign.build(formula, design.frame, [])
            unpenalised = unpenalised_design(design, unpenalised.kept)

    kept, has_own_rho = genes.counts.genes, problem.rho == "gene"
    # Tests learn from every gene, so they need the rho of each.
    drawn = kept if has_own_rho else kept[np.isin(kept, problem.genes)]
    drawn = drawn if len(drawn) else kept[:1]
    engine = GamEngine(problem, design, series)
    smoothed = engine.run(drawn, engine.dispersion_prior(), serial, has_own_rho, "Fitting")
    model = TestedModel(problem, design, unpenalised, series, serial, problem.dataset.known_sds)
    model, tested = model.fit(genes, np.nan_to_num(smoothed["rho"][:, 0]) if has_own_rho else None)

    for fitted, found in ((drawn, smoothed), (kept, tested)):
        is_open = status[fitted] == Status.OK
        status[fitted[is_open]] = found.pop("status")[is_open, 0]
    is_ok = status[problem.genes] == Status.OK
    arrays = _rows(smoothed, drawn, problem.genes, is_ok) | _rows(
        tested, kept, problem.genes, is_ok
    )
    arrays |= _known_without_a_fit(problem, status)
    posterior = (arrays.pop(f"smoothed_{name}") for name in ("mean", "covariance", "slopes"))
    shown = SubjectPosterior(engine.layout, *posterior)
    evidence = model.evidence(arrays, arrays.pop("tested_mean"), np.flatnonzero(is_ok), shown)
    return GamSolution(
        problem, design, unpenalised, series, serial, model.sds, arrays, shown, evidence, notes
    )


def _with_depth_and_k(
    problem: GamProblem,
    series: Series,
    depth: Callable[[GamDesign], np.ndarray] | None,
    grows: bool,
    notes: list[str],
) -> tuple[GamProblem, GamDesign]:
    design = GamDesign.build(*problem.with_subjects(series), notes)
    check_room_for(problem, Subjects(design, series).layout)
    if depth:
        problem = replace(problem, offset=depth(design))
    if not (grows and (grown := with_needed_k(problem, design, series))):
        return problem, design
    if depth:
        # Genes whose rhythm the small basis could not see passed for steady.
        offset = depth(GamDesign.build(*grown.with_subjects(series), []))
        problem, grown = replace(problem, offset=offset), replace(grown, offset=offset)
        grown = with_needed_k(problem, design, series) or grown
    design, k = GamDesign.build(*grown.with_subjects(series), notes), grown.formula.smooths[0].k
    notes.append(f"The curves needed more basis functions, so k was raised to {k}.")
    return grown, design


def _screened(problem: GamProblem, model: UnpenalisedDesign) -> tuple[np.ndarray, GroupProblem]:
    """Each gene's status, and those that pass the filter. If none does, the first stands in."""
    dataset, family = problem.dataset, FAMILIES[problem.family]
    values = Counts.of(dataset, problem.scheduler)
    min_samples = 0 if problem.are_cells else samples_needed(model.fixed)
    status, means = screen(values, family, problem.offset, problem.min_count, min_samples)
    kept = np.flatnonzero(status == Status.OK)
    if len(kept) == 0:
        kept, means = np.zeros(1, dtype=int), np.ones(1)
    glm, shrink = Glm.of(model.fixed, problem.offset), problem.shrink and len(kept) >= FEWEST_GENES
    moderation = shrink, dataset.set_variances(kept)
    return status, GroupProblem(glm, [], values.choose(kept), means[kept], family, *moderation)


def _rows(arrays: Arrays, fitted: np.ndarray, wanted: np.ndarray, is_ok: np.ndarray) -> Arrays:
    """From the rows of the `fitted` genes to those of the `wanted`, which are NaN unless ok."""
    if is_ok.all() and np.array_equal(fitted, wanted):
        return arrays
    rows = np.searchsorted(fitted, wanted).clip(max=len(fitted) - 1)
    chosen = {name: arrays.pop(name)[rows] for name in list(arrays)}
    for values in chosen.values():
        values[~is_ok] = np.nan
    return chosen


def _known_without_a_fit(problem: GamProblem, status: np.ndarray) -> Arrays:
    matrix, missing = problem.dataset.matrix, problem.dataset.missing
    detected, means = matrix.survey.gene_detections, matrix.gene_means
    if missing is not None:
        detected = detected - missing.sum(axis=0) * (means != 0)
    known = {"status": status, "n_detected": detected, "mean": means}
    return {name: own[problem.genes, None].astype(float) for name, own in known.items()}
