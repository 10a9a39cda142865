"""Depths that follow the steady genes.

When many genes, or a few abundant ones, move one way, a library size moves with them, and so in
part does a trimmed mean. Every steady gene then appears to move the other way. Along any one
pattern of change, steady genes form a peak, and the depth is right when that peak is at zero.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .matrix import Matrix
from .normalise import tmm_correction
from .steady import FLAT, Cut, Drift, WeightedDesign, find_drift, flatness

FEWEST_REFERENCE_GENES = 10
_MOST_GENES = 2000
# Several arrays of this many values are held at once, so a cohort has fewer genes, down to these.
_MOST_VALUES, _FEWEST_GENES = 2**24, 500
# Behind each fitted mean of a gene. The log of fewer is skewed, which would displace the peak.
_LEAST_COUNTS = 10
# The share of fitted means that may have fewer. Many bins of cells are small, and weigh little.
_SPARED_SAMPLES, _SPARED_BINS = 0.05, 0.25
# In genes. A panel's changes need not balance, as a whole transcriptome's are assumed to. Cells are
# often cut to 2,000 or 3,000 variable genes.
_LARGEST_PANEL, _LARGEST_CELL_PANEL, _SMALLEST_TRANSCRIPTOME = 1000, 3000, 5000
_PEAKED = 0.57  # A flatness that most real transcriptomes stay below.
_LOPSIDED = 0.2  # Kelly's skewness, from the outer deciles.
_MOST_STRETCHES, _CELLS_PER_BIN = 8, 20
# A matrix with this share of its library was only rid of rare genes, not cut to chosen ones.
_NEARLY_WHOLE = 0.9
# Of samples. It only sets weights: above 1 / this, more counts add little precision.
_USUAL_DISPERSION = 0.1
# TMM gives way between these shares of a transcriptome that the shallowest sample has missed.
_MISSED_READS = (0.02, 0.05)
# A cell's own share of steady genes is weighed against its neighbours' as if these were counts.
_NEIGHBOUR_COUNTS = 20


class SteadyDepth(NamedTuple):
    log: np.ndarray  # Of each observation's depth; -inf for an empty library.
    found: bool  # Whether a steady set of genes stood out to anchor it.


def depth_of_samples(
    matrix: Matrix, library: np.ndarray, terms: Sequence[np.ndarray], n_main_effects: int = 0
) -> SteadyDepth:
    """TMM, moved so that steady genes do not change along the terms' columns.

    `library` is each sample's total, perhaps over more genes than the matrix has. The first
    `n_main_effects` terms may be taken in any order.
    """
    if matrix.n_genes < FEWEST_REFERENCE_GENES:
        return SteadyDepth(np.log(library), False)
    totals, gene_totals = matrix.survey.cell_totals, matrix.survey.gene_totals
    cut = _cut(totals, library, is_hollow=True)
    depth = np.log(library) if cut else _own_depth(matrix)
    expressed = gene_totals[gene_totals >= gene_totals.mean() / 10]
    typical = np.median(expressed) * library / library.sum()  # A gene's count in each sample.
    weights = 1 / (1 / typical + _USUAL_DISPERSION)
    design = WeightedDesign.of_terms(terms, weights)
    genes = _well_measured(gene_totals, library, design, _SPARED_SAMPLES)
    if len(genes) < FEWEST_REFERENCE_GENES or not design.bases:
        return SteadyDepth(depth, True)
    most = int(np.clip(_MOST_VALUES // matrix.n_cells, _FEWEST_GENES, _MOST_GENES))
    counts = matrix.columns(genes[_some(gene_totals[genes], most)])
    if n_main_effects > 1:
        first = _broadest_first(terms[:n_main_effects], weights, counts, depth)
        design = WeightedDesign.of_terms([*first, *terms[n_main_effects:]], weights)
    drift = find_drift(counts, depth, design, cut=cut, are_samples=True)
    depth = depth + drift.shift - drift.shift.mean()
    if cut and drift.is_steady and totals.all():
        # Among replicates, the kept genes still show what a few abundant ones did to a library.
        excess = (_own_depth(matrix) - depth)[:, None]
        depth += (excess - design.fitted(excess))[:, 0]
    return SteadyDepth(depth, _is_anchored(drift, matrix.n_genes, _LARGEST_PANEL))


def _broadest_first(
    terms: Sequence[np.ndarray], weights: np.ndarray, counts: np.ndarray, depth: np.ndarray
) -> list[np.ndarray]:
    """In order of how much each moves the median gene.

    A term's peak is blurred by any later one that it partly follows, as an age by the donors.
    """
    logs = np.log(counts + 0.5) - depth[:, None]

    def breadth(term: np.ndarray) -> float:
        alone = WeightedDesign.of_terms([term], weights)
        effects = alone.span[:, 1:].T @ (alone.roots * logs)
        return float(np.median((effects**2).sum(axis=0))) / max(len(effects), 1)

    return sorted(terms, key=breadth, reverse=True)


def depth_of_cells(
    matrix: Matrix, library: np.ndarray, used: np.ndarray, times: np.ndarray, *factors: np.ndarray
) -> SteadyDepth:
    """The library size or, if steady genes would move with that, their own library size.

    That keeps each depth a cell's own, so it is right whatever the batch or donor. `library` is
    each cell's total, perhaps over more genes than the matrix has. `factors` are the codes of the
    cells' lineages and then of their conditions.
    """
    with np.errstate(divide="ignore"):
        depth = np.log(library)
    used = used & (library > 0)
    if matrix.n_genes < FEWEST_REFERENCE_GENES or not used.any():
        return SteadyDepth(depth, False)
    bins = _Bins.of_cells(library[used], times[used], [factor[used] for factor in factors])
    bin_of_cell = np.full(len(used), -1)
    bin_of_cell[used] = bins.of_cell
    sums = matrix.sum_cells(bin_of_cell, len(bins.sizes))
    libraries, large = np.bincount(bins.of_cell, library[used]), bins.large
    if large.sum() < 2:
        return SteadyDepth(depth, True)
    totals, weights = sums[:, large].sum(axis=1), bins.sizes[large]
    design = WeightedDesign.of_terms(bins.terms, weights)
    genes = _well_measured(totals, libraries[large], design, _SPARED_BINS)
    if len(genes) < FEWEST_REFERENCE_GENES or not design.bases:
        return SteadyDepth(depth, True)
    cut = _cut(sums[:, large].sum(axis=0), libraries[large], is_hollow=False)
    counts = sums[genes][:, large].T
    # Time and lineage have two terms each, and those of the conditions follow.
    conditions, sample = range(4, len(bins.terms)), _some(totals[genes])
    drift = find_drift(counts, np.log(libraries[large]), design, sample, cut, conditions)
    if drift.shift.any():
        steadiness = np.zeros(matrix.n_genes)
        # Counts times such weights add up exactly, so no layout of the matrix rounds differently.
        steadiness[genes] = np.round(drift.steadiness * 1024) / 1024
        own = matrix.sum_genes(steadiness)[used]
        depth[used] += bins.spread(drift.shift, own, library[used])
    return SteadyDepth(depth, _is_anchored(drift, matrix.n_genes, _LARGEST_CELL_PANEL))


def shift_between_donors(
    matrix: Matrix,
    depth: np.ndarray,
    places: np.ndarray,
    samples: np.ndarray,
    conditions: np.ndarray,
) -> np.ndarray:
    """What to add to each cell's log depth, so that steady genes do not differ by condition.

    Among cells, the genes that differ most between donors look as precise as any, and can hide the
    peak. So each sample's counts are set against those expected of cells at its `places` along the
    lineages, and samples are the replicates. All three codes are -1 for a cell that is not used.
    """
    used, shift = places >= 0, np.zeros(len(depth))
    n_places, n_samples = places.max() + 1, samples.max() + 1
    sizes, condition = np.zeros((n_samples, n_places)), np.zeros(n_samples, dtype=int)
    np.add.at(sizes, (samples[used], places[used]), np.exp(depth[used]))
    condition[samples[used]] = conditions[used]
    if not 1 < len(np.unique(condition)) < n_samples:
        return shift
    by_place, library = matrix.sum_cells(places, n_places), sizes.sum(axis=1)
    totals = by_place.sum(axis=1)
    typical = np.median(totals[totals > 0]) * library / library.sum()
    weights = 1 / (1 / typical + _USUAL_DISPERSION)
    design = WeightedDesign.of_terms([indicators(condition)], weights)
    genes = _well_measured(totals, library, design, _SPARED_SAMPLES)
    if len(genes) < FEWEST_REFERENCE_GENES:
        return shift
    genes = genes[_some(totals[genes])]
    expected = sizes / sizes.sum(axis=0) @ by_place[genes].T
    evenly = np.outer(library / library.sum(), totals[genes])
    counts = matrix.sum_cells(samples, n_samples)[genes].T * (evenly + 0.5) / (expected + 0.5)
    shift[used] = find_drift(counts, np.log(library), design).shift[samples[used]]
    return shift


def stretches(times: np.ndarray, count: int) -> np.ndarray:
    """Each time's place among 2 to 8 stretches of about equal size."""
    count = min(max(count, 2), _MOST_STRETCHES)
    distinct, places, repeats = np.unique(times, return_inverse=True, return_counts=True)
    if len(distinct) <= count:
        return places
    return ((repeats.cumsum() - repeats / 2) * (count / len(times))).astype(int)[places]


def indicators(*codes: np.ndarray) -> np.ndarray:
    """A column for each combination of the codes."""
    joint = np.ravel_multi_index(codes, [own.max(initial=0) + 1 for own in codes])
    return np.equal.outer(joint, np.unique(joint)).astype(float)


class _Bins(NamedTuple):
    """Cells that share a stretch of time and every factor, in two halves that are replicates."""

    of_cell: np.ndarray
    sizes: np.ndarray
    large: np.ndarray  # Whether a bin has enough cells to be measured.
    terms: list[np.ndarray]  # With a row for each large bin.

    @classmethod
    def of_cells(cls, library: np.ndarray, times: np.ndarray, factors: list[np.ndarray]) -> "_Bins":
        codes = [np.unique(factor, return_inverse=True)[1] for factor in factors]
        n_curves = int(np.prod([own.max() + 1 for own in codes]))
        codes.insert(0, stretches(times, len(times) // (_CELLS_PER_BIN * n_curves)))
        # Odd and even totals split cells as if at random, and alike in any order.
        half = np.round(library).astype(np.int64) % 2
        shape = [*(own.max() + 1 for own in codes), 2]
        keys = np.ravel_multi_index([*codes, half], shape)
        places, of_cell, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        large = sizes >= _CELLS_PER_BIN / 8
        # Each factor's level, and then its own course over the ones before it.
        levels, terms = np.unravel_index(places[large], shape), []
        for last in range(len(codes)):
            terms += [indicators(levels[last]), indicators(*levels[: last + 1])]
        return cls(of_cell, sizes, large, terms)

    def spread(self, shift: np.ndarray, steady: np.ndarray, library: np.ndarray) -> np.ndarray:
        """The large bins' shifts for each cell, given its counts in steady genes and in all.

        The shift sets a bin's level, because weights cannot shut out every gene that changes.
        Within it, cells follow their own steady share, as far as that share accounts for the shift.
        """
        shares = (np.bincount(self.of_cell, steady) + 0.5) / np.bincount(self.of_cell, library)
        logs, weights = np.log(shares), self.sizes[self.large]
        moments = np.cov(logs[self.large], shift, aweights=weights, bias=True)
        slope = np.clip(moments[0, 1] / (moments[0, 0] + 1e-12), 0, 1)
        levels = slope * logs
        levels[self.large] = shift + np.average(levels[self.large] - shift, weights=weights)
        expected = library * shares[self.of_cell]
        own = np.log((steady + _NEIGHBOUR_COUNTS) / (expected + _NEIGHBOUR_COUNTS))
        correction = levels[self.of_cell] + slope * own
        return correction - correction.mean()


def _own_depth(matrix: Matrix) -> np.ndarray:
    """TMM or, where samples miss many genes, a weighted library size.

    TMM leaves out zeros and averages logs, so it takes a shallow sample for deeper than it is. A
    weighted sum of counts is in proportion to the depth, however low.
    """
    survey = matrix.survey
    library = np.log(survey.cell_totals)
    weights = 1 / (1 + _USUAL_DISPERSION * survey.gene_totals / matrix.n_cells)
    # The weighted share of the reads in genes that the shallowest sample would not see.
    shallowest = survey.cell_totals.min() / survey.cell_totals.sum()
    missed = np.average(
        np.exp(-survey.gene_totals * shallowest), weights=weights * survey.gene_totals
    )
    sparseness = np.interp(missed, _MISSED_READS, (0, 1))
    correction = np.zeros(matrix.n_cells)
    if sparseness < 1:
        correction += (1 - sparseness) * tmm_correction(matrix)
    if sparseness > 0:
        weighted = np.log(matrix.sum_genes(np.ceil(weights * 2**20))) - library
        correction += sparseness * (weighted - weighted.mean())
    return library + correction


def _cut(kept: np.ndarray, library: np.ndarray, is_hollow: bool) -> Cut | None:
    if kept.all() and kept.sum() > _NEARLY_WHOLE * library.sum():
        return None
    rest = np.maximum(library - kept, 0)
    return Cut(np.log((kept + 0.5) / library), np.log((rest + 0.5) / library), is_hollow)


def _is_anchored(drift: Drift, n_genes: int, largest_panel: int) -> bool:
    """Whether steady genes stand out or, among many genes, changes centre on zero.

    Nearly every gene responds a little to a strong treatment, so a transcriptome may have no peak
    as sharp as its noise. Its many small changes still anchor the depth.
    """
    if drift.is_steady or n_genes <= largest_panel:
        return drift.is_steady
    effects = drift.strongest
    low, middle, high = np.quantile(effects, [0.1, 0.5, 0.9])
    is_even = abs(low + high - 2 * middle) < _LOPSIDED * (high - low)
    is_balanced = is_even or n_genes >= _SMALLEST_TRANSCRIPTOME
    return flatness(effects) < (FLAT if is_balanced else _PEAKED)


def _well_measured(
    gene_totals: np.ndarray, library: np.ndarray, design: WeightedDesign, spared: float
) -> np.ndarray:
    """The genes expected to have enough counts behind all but a `spared` share of fitted means."""
    behind = np.quantile(library / design.leverages, spared) / library.sum()
    return np.flatnonzero(gene_totals * behind >= _LEAST_COUNTS)


def _some(totals: np.ndarray, most: int = _MOST_GENES) -> np.ndarray:
    """Marks enough of the genes with these totals. The choice does not depend on their order."""
    chosen = totals.astype(np.int64) % (len(totals) // most + 1) == 0
    return chosen if chosen.sum() >= FEWEST_REFERENCE_GENES else np.ones_like(chosen)
