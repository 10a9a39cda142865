"""Each set's score in each observation: a weighted mean of its genes' logs, against the others'.

Whatever the genes share is in the scores' own variance, so a test of them keeps its level however
correlated the genes are. The scores are linear in `ThinnedLog`, so they do not follow depth either.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ..blocks import slices
from ..matrix import DEFAULT_MEMORY, Matrix
from .harmonic import ThinnedLog, mean_log

# Counts are thinned to this quantile of the depths, so that one empty droplet does not set it.
_COMMON_DEPTH = 0.01
# Weights need not be exact, so they are learnt from this many observations.
_MOST_LEARNT_FROM = 1000
# With fewer genes, there is no telling what the typical one does.
FEWEST_BACKGROUND_GENES = 50
# A gene whose variance is this many times that about its fit has clearly changed.
_CLEAR_CHANGE = 3
# This quantile of the genes' variances is added to each, so that no quiet gene rules its set.
_QUIET = 0.1
_BIWEIGHT_SDS, _BIWEIGHT_ROUNDS = 3, 10
_BACKGROUND_ROUNDS = 4  # Each shows the changed genes more plainly.
_SCORES_AT_A_TIME, _MOST_DOUBLES = 2**20, 2**22


@dataclass(frozen=True)
class Scoring:
    """Arrays have an entry for each gene of the matrix.

    Attributes
    ----------
    transform, depth
        For counts: their logs, and the log of the depth that they are thinned to.
    centres, slopes
        The mean of a gene's transformed values, and how far a unit of log2 expression moves it.
    levels
        Its log2 count at the typical depth, or its mean value.
    weights
        Of its transformed values. A gene that is left out has 0.
    noise
        Their variance about the gene's fit.
    background
        The weights whose sum is what the typical gene does.
    known
        The transformed values, if they are dense and all were learnt from.
    """

    matrix: Matrix
    transform: ThinnedLog | None
    depth: float
    centres: np.ndarray
    slopes: np.ndarray
    levels: np.ndarray
    weights: np.ndarray
    noise: np.ndarray
    background: np.ndarray
    known: np.ndarray | None

    @classmethod
    def learn(
        cls,
        matrix: Matrix,
        genes: np.ndarray,
        offset: np.ndarray,
        used: np.ndarray,
        has_counts: bool,
        dispersion: np.ndarray,
    ) -> "Scoring":
        """`genes` may be scored. `offset` is each observation's log depth, where it is `used`.

        `dispersion` is that of each gene about its fit, or NaN.
        """
        rows = np.flatnonzero(used)
        transform, depth, shares = None, 0.0, np.ones(len(used))
        slopes, levels, least_variances = np.ones(matrix.n_genes), matrix.gene_means, 0.0
        if has_counts:
            depth = np.quantile(offset[rows], _COMMON_DEPTH, method="lower")
            shares[rows] = np.exp(np.minimum(depth - offset[rows], 0))
            transform = ThinnedLog(shares)
        if len(rows) > _MOST_LEARNT_FROM:
            # Spread over the totals, so that the order of the rows does not choose them.
            by_total = rows[np.lexsort((offset[rows], matrix.survey.cell_totals[rows]))]
            rows = np.sort(by_total[np.linspace(0, len(rows) - 1, _MOST_LEARNT_FROM).astype(int)])
        sample = matrix.of_cells(rows)
        if transform:
            # Half a count gives a gene that the sample missed the weight of other rare ones.
            totals = sample.gene_totals + 0.5
            thinned = totals / np.exp(offset[rows] - depth).sum()
            slopes = -np.expm1(-thinned)
            levels = np.log2(thinned) + (offset[used].mean() - depth) / np.log(2)
            least_variances = slopes**2 * len(rows) / totals  # Poisson's.
            slopes = slopes * np.log(2)
            values = sample.mapped(ThinnedLog(shares[rows])).values.astype(float)
        else:
            # A gene that is left out may have any value.
            values = sample.values.astype(float)
            if not sparse.issparse(values):
                values[:, ~np.isin(np.arange(matrix.n_genes), genes)] = 0
            if np.ptp(offset[rows]) > 0:
                values = _dense(values) - offset[rows, None]
        centres, variances = _moments(values)
        variances = np.maximum(variances, least_variances)
        about_fit = least_variances + dispersion * (slopes / np.log(2) if transform else 1) ** 2
        genes = genes[variances[genes] > 0]
        weights = np.zeros(matrix.n_genes)
        weights[genes] = _weights(variances[genes], about_fit[genes], slopes[genes])
        background = _background(values, genes, centres, variances, slopes, weights)
        is_whole = has_counts and len(rows) == len(used) and not sparse.issparse(values)
        known = values if is_whole else None
        noise = np.where(about_fit > 0, about_fit, variances)
        per_gene = centres, slopes, levels, weights, noise, background
        return cls(matrix, transform, depth, *per_gene, known)

    def coefficients(self, sets: sparse.csr_array) -> sparse.csr_array:
        """Sets by genes: what makes each score a weighted mean of log2 values."""
        weighted = sets @ sparse.diags_array(self.weights)
        totals = abs(weighted) @ self.slopes
        inverses = np.divide(1, totals, np.zeros(len(totals)), where=totals > 0)
        coefficients = sparse.csr_array(sparse.diags_array(inverses) @ weighted)
        coefficients.eliminate_zeros()
        coefficients.sort_indices()
        return coefficients

    def variances(self, coefficients: sparse.csr_array) -> np.ndarray:
        """Two rows: each score's if its genes were independent, and if they moved as one."""
        as_one = (abs(coefficients) @ np.sqrt(self.noise)) ** 2
        return np.array([coefficients.power(2) @ self.noise, as_one])

    def expected(self, links: np.ndarray) -> np.ndarray:
        """The mean transformed values of genes that have these links at offset 0."""
        if self.transform is None:
            return links
        return mean_log(np.exp(np.minimum(links + self.depth, 200)))

    def scores(self, coefficients: sparse.csr_array, offset: np.ndarray) -> np.ndarray:
        """Observations by sets, from one pass over the matrix."""
        rows = sparse.vstack([coefficients, sparse.csr_array(self.background[None])], "csc")
        sums = self._sums(rows)
        shared = sums[:, -1] - self.background @ self.centres
        if self.transform is None:
            shared = shared + (1 - self.background.sum()) * offset
        # A set whose weights have both signs follows the background less, or not at all.
        follows = coefficients @ self.slopes
        constants = coefficients @ (self.slopes * self.levels - self.centres)
        scores = sums[:, :-1]
        for sets in slices(len(follows), _SCORES_AT_A_TIME // len(scores)):
            scores[:, sets] += constants[sets] - np.outer(shared, follows[sets])
        return scores

    def _sums(self, rows: sparse.csc_array) -> np.ndarray:
        matrix = self.matrix
        sums = _zeros((matrix.n_cells, rows.shape[0]), matrix.scheduler.memory or DEFAULT_MEMORY)
        if self.known is not None:
            sums[:] = (rows @ self.known.T).T
            return sums
        work_for = partial(_work_for, rows, np.float32 if self.transform else np.float64)
        for cells, (sets, part) in matrix.map_parts(work_for, self.transform):
            sums[cells, sets if len(sets) < sums.shape[1] else slice(None)] += part
        return sums


def _work_for(
    rows: sparse.csc_array, kind: Any, genes: slice
) -> Callable[[Any], tuple[Any, np.ndarray]]:
    """From a few cells' values of these genes to the sets that have any, and their sums."""
    own = rows[:, genes].tocsr()
    sets = np.flatnonzero(np.diff(own.indptr))
    own = own[sets].astype(kind)

    def work(values: Any) -> tuple[Any, np.ndarray]:
        # So few cells take little room, and the time no longer grows with the values stored.
        block = values.toarray(order="F") if sparse.issparse(values) else values
        return sets, (own @ block.T).T

    return work


def _dense(values: Any) -> np.ndarray:
    return values.toarray() if sparse.issparse(values) else values


def _zeros(shape: tuple[int, int], budget: int) -> np.ndarray:
    """With each column in one piece, as fits read them. Too many go to a temporary file."""
    size = shape[0] * shape[1]
    kind = np.dtype(np.float64 if size <= _MOST_DOUBLES else np.float32)
    if size * kind.itemsize <= budget / 2:
        return np.zeros(shape, kind, order="F")
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, kind, "w+", shape=shape, order="F"))


def _moments(values: Any) -> tuple[np.ndarray, np.ndarray]:
    means = values.mean(axis=0)
    if not sparse.issparse(values):
        return means, values.var(axis=0)
    means = np.ravel(means)
    return means, np.ravel(values.power(2).mean(axis=0)) - means**2


def _weights(variances: np.ndarray, about_fit: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """By the precision of each gene's log, so rare genes are summed and one count is no spike.

    The variance about the fit would favour the genes that differ by chance, and the total variance
    would hide those that change most. So it is the total, until a change is clear.
    """
    falling = about_fit * np.maximum(_CLEAR_CHANGE**2 * about_fit / variances, 1)
    of_logs = np.fmin(variances, np.where(about_fit > 0, falling, np.nan)) / slopes**2
    return 1 / (slopes * (of_logs + np.quantile(of_logs, _QUIET)))


def _background(
    values: Any,
    genes: np.ndarray,
    centres: np.ndarray,
    variances: np.ndarray,
    slopes: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """The weights of the mean of all genes, scaled by how far the typical gene follows that mean.

    When a minority of genes rises, so does the mean, and every other set would seem to fall. Any
    share of that rise shows among many samples, so genes that plainly follow it otherwise than the
    typical one are first left out of the mean.
    """
    if len(genes) < FEWEST_BACKGROUND_GENES:
        return np.zeros(len(weights))
    precisions = slopes[genes] ** 2 / variances[genes]
    for rounds_left in reversed(range(_BACKGROUND_ROUNDS)):
        weights = weights / (weights @ slopes)
        mean = values @ weights - centres @ weights
        if mean.var() < 1e-12 * (weights**2 @ variances):
            return np.zeros(len(weights))  # The observations were centred already.
        following = (mean @ values)[genes] / (mean @ mean) / slopes[genes]
        typical, is_far = _biweight(following, precisions)
        if not (rounds_left and weights[genes[is_far]].any()):
            break
        weights[genes[is_far]] = 0
    return weights * typical


def _biweight(values: np.ndarray, precisions: np.ndarray) -> tuple[float, np.ndarray]:
    """Tukey's centre, and which values it ignores for being far from the rest."""
    order = np.argsort(values)
    halfway = np.searchsorted(precisions[order].cumsum(), precisions.sum() / 2)
    centre, nearness = values[order[halfway]], np.ones(len(values))
    for _ in range(_BIWEIGHT_ROUNDS):
        distances = np.abs(values - centre) * np.sqrt(precisions)
        limit = _BIWEIGHT_SDS * 1.4826 * np.median(distances)
        if limit == 0:
            break
        nearness = np.maximum(1 - (distances / limit) ** 2, 0) ** 2
        centre = np.average(values, weights=precisions * nearness)
    return centre, nearness == 0
