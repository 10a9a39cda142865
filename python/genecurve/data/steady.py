"""How far the steady genes appear to move along a design, at given depths."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .peak import Peak

_MOST_PATTERNS, _MOST_REFINED = 3, 7
_N_FITTING_STEPS = 3
_PRIOR_DF = 4
_TYPICAL_DISPERSION = 0.3
_QUARTILE = 0.6745  # Of the normal distribution.
# A peak moves the depth not at all at the first of each pair, and fully at the second.
# Its distance from zero in a gene's standard errors: nearer than this costs no test its level.
_HARMLESS = (0.15, 0.25)
# Its log likelihood ratio against zero.
_CONVINCING = (1, 3)
# Its share of the genes. Where all genes change, the densest quarter can pass for a peak.
_LEAST_SHARE = (0.27, 0.31)
# A move must exceed chance by this factor in its sum of squares, because it was searched for.
_TIMES_CHANCE = 2
# Real genes are never quite steady. Changes of about this natural log count as none.
_SLIGHT_CHANGE = 0.15
# The share of genes that are as close to a place as such changes and noise would leave them:
# the least for a peak, and what makes a steady set with no other evidence.
_SOME_CLOSE, _MANY_CLOSE = 0.33, 0.5
# Between the flatness of a normal curve, 0.67, and that of an even spread, 0.87.
FLAT = 0.75
# How far the genes that were cut away lie from a peak, as a share of how far the kept ones do.
_STEADIER, _ALIKE = 0.6, (0.85, 1.2)
# The furthest, in natural logs, that 60% of the genes pull a library by rising up to fourfold.
_FURTHEST_PULL = 0.66


class Drift(NamedTuple):
    shift: np.ndarray  # What to add to each row's log depth, so that steady genes do not move.
    steadiness: np.ndarray  # From 0 to 1 for each gene.
    is_steady: bool  # Whether a steady set of genes stands out along every term.
    strongest: np.ndarray  # The sampled genes' effects, once shifted, on the strongest pattern.


class WeightedDesign(NamedTuple):
    """A design over rows of unequal precision, with every column weighted and orthonormal."""

    roots: np.ndarray  # Rows by 1: the square roots of the weights.
    bases: dict[int, np.ndarray]  # By term: the directions it adds to those before it, if any.
    span: np.ndarray  # The constant, and then all of those.

    @classmethod
    def of_terms(cls, terms: Sequence[np.ndarray], weights: np.ndarray) -> "WeightedDesign":
        roots = np.sqrt(weights / weights.mean())[:, None]
        span, bases = roots / np.linalg.norm(roots), {}
        for at, term in enumerate(terms):
            columns = roots * term
            added = columns - span @ (span.T @ columns)
            left, values, _ = np.linalg.svd(added, full_matrices=False)
            basis = left[:, values > 1e-8 * np.abs(columns).max(initial=0)]
            if basis.size:
                bases[at] = basis
                span = np.hstack([span, basis])
        return cls(roots, bases, span)

    @property
    def leverages(self) -> np.ndarray:
        return (self.span**2).sum(axis=1)

    def fitted(self, values: np.ndarray) -> np.ndarray:
        """Of unweighted values, rows by genes."""
        return (self.span / self.roots) @ ((self.span * self.roots).T @ values)


class Cut(NamedTuple):
    """The logs of each row's shares of its library, in the genes that were kept and the rest."""

    kept: np.ndarray
    rest: np.ndarray
    # Among few samples, a steady gene is kept as variable only if chance moved it off the peak.
    is_hollow: bool

    def bears_out(self, move: np.ndarray, weights: np.ndarray) -> float:
        """How much to make of a move to a peak, which may be of genes kept for changing alike."""
        kept, rest = (
            (weights * move) @ own / (weights @ move**2) for own in (self.kept, self.rest)
        )
        if kept < 0.5:  # So it is not the peak's genes that left the library behind.
            ratio = (1 - rest) / (1 - kept)
            is_plausible = np.ptp(move) < _FURTHEST_PULL or ratio < _STEADIER
            is_fair_sample = _ALIKE[0] < ratio < _ALIKE[1]
            if is_plausible and (is_fair_sample or not self.is_hollow):
                return 1.0
        # Only as far as the rest go, since they were cut away for varying less.
        return float(np.clip(rest, 0, 1))


def find_drift(
    counts: np.ndarray,
    depth: np.ndarray,
    design: WeightedDesign,
    sample: np.ndarray | slice = slice(None),
    cut: Cut | None = None,
    between_donors: Container[int] = (),
    are_samples: bool = False,
) -> Drift:
    """Places the steady genes' peak along the main patterns of change within each term.

    Parameters
    ----------
    counts, depth
        A row for each sample or bin of cells, and its log depth.
    sample
        The genes among which peaks are placed.
    cut
        Given if the depth is that of more genes than the matrix has.
    between_donors
        The terms that may compare donors, whose differences the rows' replicates do not show.
    are_samples
        Whether the rows are samples, which may differ in ways that the design lacks.
    """
    roots, means = design.roots, counts.mean(axis=0)
    logs = roots * _log_rates(counts, depth, design)
    # A term has its own patterns, or a strong trend in time would hide a condition's weak effect.
    axes = [
        basis @ _principal_axes(basis.T @ logs[:, sample], means[sample])
        for basis in design.bases.values()
    ]
    span = design.span
    if span.shape[1] == len(depth):
        # With no replicates, the last term's minor patterns stand in for noise.
        span = np.hstack([span[:, :1], *axes[:-1], axes[-1][:, :_MOST_PATTERNS]])
    of_genes, of_rows = _variances(logs, span, means)

    moves, squares = [], np.zeros(len(means))
    is_steady, strongest = True, np.zeros(1)
    for at, patterns in zip(design.bases, axes, strict=True):
        # In units of a natural log between the pattern's highest row and its lowest.
        scales = np.ptp(patterns / roots, axis=0)
        effects = (patterns * scales).T @ logs
        variances = np.outer(of_rows @ (patterns * scales) ** 2, of_genes)
        term = _Term.find(effects, variances, sample)
        is_sharp, term_cut = term.is_sharp, cut
        if at in between_donors and term.trust < 1:
            hidden = map(_hidden_variance, effects[:, sample], variances[:, sample], term.centres)
            variances = variances + np.array(list(hidden))[:, None]
            term = _Term.find(effects, variances, sample)
            term_cut = cut._replace(is_hollow=True) if cut else None
        move = patterns @ (term.centres / scales) / roots[:, 0]
        need = term.trust * term.need
        if need and term_cut:
            need *= term_cut.bears_out(move, roots[:, 0] ** 2)
        moves.append((need * move, patterns.shape[1], need))
        squares += need * term.squares

        left = effects[0, sample] - need * term.centres[0]
        is_steady &= is_sharp or _is_narrow(left, variances[0, sample])
        strongest = max(strongest, left / scales[0], key=lambda own: np.abs(own).mean())
    steadiness = np.exp((squares.min() - squares) / 2)
    steady = logs @ steadiness / steadiness.sum()
    scatter = are_samples * (steady - design.span @ (design.span.T @ steady))
    chance = scatter @ scatter / max(len(depth) - design.span.shape[1], 1)
    shift, furthest = np.zeros(len(depth)), 0.0
    for move, df, need in moves:
        share = _beyond_chance(move * roots[:, 0], df * chance)
        shift, furthest = shift + share * move, max(furthest, share * need)
    # Replicates follow the steady genes as far as groups do, or their scatter would be the wrong
    # yardstick for the groups' differences.
    shift += furthest * scatter / roots[:, 0]
    return Drift(shift, steadiness, is_steady, strongest)


def _beyond_chance(move: np.ndarray, expected: float) -> float:
    """The share of a move to make, given the sum of squares that chance would give it.

    Where samples differ in a way that the design lacks, any labels find a peak to move to.
    """
    return max(1 - _TIMES_CHANCE * expected / max(move @ move, 1e-300), 0.0)


@dataclass(frozen=True)
class _Term:
    centres: np.ndarray  # The steady genes' effect along each pattern.
    trust: float  # From 0 to 1, that the first pattern's peak is of steady genes.
    is_sharp: bool  # Whether that peak is also about as narrow as the noise.
    need: float  # From 0, if the depth may stay as it is, to 1.
    squares: np.ndarray  # Each gene's squared distance from the steady genes.

    @classmethod
    def find(
        cls, effects: np.ndarray, variances: np.ndarray, sample: np.ndarray | slice
    ) -> "_Term":
        """Both arrays are patterns by genes, with the main patterns first."""
        n_main = min(len(effects), _MOST_PATTERNS)
        peaks = [
            Peak.find(effects[at, sample], variances[at, sample], _SLIGHT_CHANGE)
            for at in range(n_main)
        ]
        distances = np.array(list(map(Peak.squares, peaks, effects, variances)))
        squares = distances.sum(axis=0) / np.sqrt(n_main)  # Chance spreads these alike for any n.
        # Along the minor patterns, the genes that lie in the peaks say where steady genes are.
        weights = np.exp((squares.min() - squares) / 2) / variances[0]
        peaks += [Peak.of_mean(own, weights, peaks[0].share) for own in effects[n_main:]]

        first, typical = peaks[0], np.median(variances[:, sample], axis=1)
        close = _share_close(effects[0, sample] - first.centre, variances[0, sample])
        trust = _ramp(first.share, _LEAST_SHARE) if close >= _SOME_CLOSE else 0.0
        is_sharp = bool(trust > 0.5 and first.spread < typical[0])
        centres = np.array([peak.centre for peak in peaks])
        need = max(map(_need, peaks, typical))
        if trust and need and len(peaks) > 1:
            centres = _refined(effects[:, sample], variances[:, sample], centres)
        return cls(centres, trust, is_sharp, need, squares)


def _refined(effects: np.ndarray, variances: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Places each peak again, among the half of the genes that are steadiest along the others.

    A gene that changes along one pattern often changes a little along the rest, and blurs them.
    """
    centres = centres.copy()
    for at in reversed(range(min(len(effects), _MOST_REFINED))):
        squares = (effects - centres[:, None]) ** 2 / variances
        elsewhere = squares.sum(axis=0) - squares[at]
        steady = elsewhere <= np.median(elsewhere)
        centres[at] = Peak.find(effects[at, steady], variances[at, steady], _SLIGHT_CHANGE).centre
    return centres


def _need(peak: Peak, typical_variance: float) -> float:
    distance = abs(peak.centre) / np.sqrt(typical_variance + peak.spread)
    return (
        _ramp(distance, _HARMLESS)
        * _ramp(peak.evidence, _CONVINCING)
        * _ramp(peak.share, _LEAST_SHARE)
    )


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return float(np.interp(value, ends, (0, 1)))


def flatness(effects: np.ndarray) -> float:
    """The median size of the effects over their root mean square: low if they crowd at zero."""
    return float(np.median(np.abs(effects)) / np.sqrt(np.mean(effects**2) + 1e-12))


def _is_narrow(effects: np.ndarray, variances: np.ndarray) -> bool:
    return _share_close(effects, variances) >= _MANY_CLOSE and flatness(effects) < FLAT


def _hidden_variance(effects: np.ndarray, variances: np.ndarray, centre: float) -> float:
    """The spread beyond noise on a peak's narrower side, where fewer genes change."""
    distances = effects - np.clip(centre, -_FURTHEST_PULL, _FURTHEST_PULL)
    sides = [side for side in (distances[distances >= 0], -distances[distances < 0]) if side.size]
    spread = min(np.median(side) for side in sides) / _QUARTILE
    return max(float(spread**2 - np.median(variances)), 0.0)


def _share_close(effects: np.ndarray, variances: np.ndarray) -> float:
    """Twice the share within a steady gene's quartiles, where the fewest others lie."""
    return 2 * float(np.mean(effects**2 < _QUARTILE**2 * (variances + _SLIGHT_CHANGE**2)))


def _log_rates(counts: np.ndarray, depth: np.ndarray, design: WeightedDesign) -> np.ndarray:
    """The working response of a log-linear fit: the log of each mean, plus the relative residual.

    A mean of logs would fall with the depth and the noise, so shallow samples would seem to change.
    """
    response = np.log(counts + 0.5) - depth[:, None]
    rates = counts * np.exp(-depth[:, None])
    for _ in range(_N_FITTING_STEPS):
        fitted = design.fitted(response)
        # The cap keeps one outlying count from throwing a step far past the mean.
        response = fitted + np.minimum(rates * np.exp(-fitted) - 1, 5)
    return response


def _principal_axes(effects: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Of the genes' effects, largest first, with the largest tenth of the effects capped."""
    variances = 1 / means + _TYPICAL_DISPERSION
    lengths = (effects**2).sum(axis=0)
    cap = np.sort(lengths / variances)[9 * len(lengths) // 10] + 1e-300
    scaled = effects / np.sqrt(np.maximum(variances, lengths / cap))
    return np.linalg.eigh(scaled @ scaled.T)[1][:, ::-1]


def _variances(
    logs: np.ndarray, span: np.ndarray, means: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of the logs about their fit in the span, as a factor for each gene and one for each row.

    A gene's is moderated toward that of similar genes.
    """
    df = len(logs) - span.shape[1]
    if df == 0:
        return 1 / means + _TYPICAL_DISPERSION, np.ones(len(logs))
    squares = (logs - span @ (span.T @ logs)) ** 2
    sums = squares.sum(axis=0)
    # The median of a chi-square is below its mean (Wilson and Hilferty 1931).
    middle = df * (1 - 2 / (9 * df)) ** 3
    typical = 1 / means + max(np.median(sums / middle - 1 / means), 1e-4)
    of_genes = (sums + _PRIOR_DF * typical) / (df + _PRIOR_DF)
    # The small additions give 1 to a row that is fitted exactly.
    observed, expected = squares @ (1 / of_genes) + 1e-9, 1 - (span**2).sum(axis=1)
    return of_genes, (observed * df / observed.sum() + 0.01) / (expected + 0.01)
