"""The smoothed fit at given rows: its values with their bands, and its ranges."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..aliases import Band
from ..engines.estimates import Shown
from ..stats.bands import critical_values, path_length
from ..stats.effects import Effect, clipped
from ..stats.evidence import Evidence
from ..stats.posterior import column_sets, in_gene_order, paired_forms
from ..stats.ranges import Points, curve_range
from ..stats.statistic import Statistic
from ..stats.support import VAGUE_SE, Support
from .fit import Links

# A range's critical value needs only two digits, and its path only some of its points.
_RANGE_STEPS, _RANGE_PATH_POINTS = 2, 25


class Block(NamedTuple):
    """Places that lie on one curve, as rows over the smoothed fit's coefficients."""

    members: np.ndarray  # Their positions among all the places.
    rows: np.ndarray
    whole: np.ndarray  # Along all of the curve.
    # If a simultaneous band is to be about the unsmoothed fit: the rows of the curve's own links.
    unsmoothed_links: np.ndarray | None = None


class Range(NamedTuple):
    effect: Effect
    length: np.ndarray  # Of the path along which its ends were searched for.


class _Along(NamedTuple):
    value: np.ndarray  # Genes by places.
    se: np.ndarray
    length: np.ndarray  # Of each gene's whole path, if it was asked for.


@dataclass(frozen=True)
class Smoothed:
    """
    Attributes
    ----------
    evidence
        The unsmoothed fit, which also gives the degrees of freedom.
    as_tested
        Turns rows over these coefficients into rows over those that tests use.
    band_smoothing
        How far a simultaneous band about the unsmoothed fit is drawn toward the smoothed one.
    """

    posterior: Shown
    evidence: Evidence
    support: Support | None
    as_tested: Callable[[np.ndarray], np.ndarray]
    band_smoothing: float = 0.0

    def __getitem__(self, genes: slice | np.ndarray) -> "Smoothed":
        support = self.support and self.support[genes]
        own = self.posterior[genes], self.evidence[genes], support
        return Smoothed(*own, self.as_tested, self.band_smoothing)

    def evaluate(self, blocks: Sequence[Block], n_places: int, level: float, band: Band) -> Links:
        """Places in no block are NaN."""
        link, se, critical = np.full((3, len(self.posterior.mean), n_places), np.nan)
        leverages, is_whole = np.ones(n_places), band == "simultaneous"
        shift, band_se = np.zeros((2, *link.shape)) if is_whole else (None, None)
        for block in blocks:
            members, rows, whole, _ = block
            found = _along(self.posterior, rows, whole, is_whole)
            link[:, members], se[:, members] = found.value, found.se
            if shift is not None and band_se is not None:
                found = self._for_whole_band(block, found)
                shift[:, members], band_se[:, members] = found.value - link[:, members], found.se
            df = self.evidence.df(self.as_tested(whole))
            critical[:, members] = critical_values(level, df, found.length if is_whole else None)[
                :, None
            ]
            if self.support:
                leverages[members] = self.support.leverages(self.as_tested(rows))
        return Links(link, se, critical, leverages, shift, band_se)

    def _for_whole_band(self, block: Block, smoothed: _Along) -> _Along:
        """With few samples, smoothing can flatten a gentle bump, and a band about it too."""
        if block.unsmoothed_links is None:
            return smoothed
        free, share = (
            self._unsmoothed(block.rows, block.whole, with_length=True),
            self.band_smoothing,
        )
        found = _Along(
            *(own + share * (other - own) for own, other in zip(free, smoothed, strict=True))
        )
        if self.support:
            # Where a gene is off, unsmoothed links are far from normal, and ring on either side.
            links = block.unsmoothed_links
            is_vague = (self._unsmoothed(links, links, with_length=False).se > VAGUE_SE).any(axis=1)
            for own, other in zip(found, smoothed, strict=True):
                own[is_vague] = other[is_vague]
        return found

    def _unsmoothed(self, rows: np.ndarray, whole: np.ndarray, with_length: bool) -> _Along:
        tested = self.as_tested(rows), self.as_tested(whole)
        found = _along(self.evidence.posterior, *tested, with_length)
        return found._replace(se=found.se * np.sqrt(self.evidence.dispersion)[:, None])

    def range(self, rows: np.ndarray, level: float = 0.95, are_means: bool = True) -> Range:
        """Over these rows. If they `are_means`, and not differences, zero has a floor.

        The highest and lowest points were searched for, so the interval is a simultaneous one.
        """
        columns, tested = used_columns(rows), self.as_tested(rows)
        own, covariance = rows[:, columns], self.posterior.covariance(columns)
        length = path_length(covariance, own[:: 1 + len(own) // (_RANGE_PATH_POINTS + 1)])
        critical = critical_values(level, self.evidence.df(tested), length, _RANGE_STEPS)
        points = Points(self.posterior.mean[:, columns], covariance, own)
        plain = used_columns(tested)
        moments = points, self.evidence.posterior.mean[:, plain] @ tested[:, plain].T, critical
        if self.support and are_means:
            return Range(
                curve_range(*moments, self.support, self.support.leverages(tested)), length
            )
        effect = curve_range(*moments)
        if not are_means:
            # A penalty can flatten a departure from a line altogether, and its SE with it.
            free = self.evidence.at(plain)
            upper = curve_range(
                Points(free.mean, free.covariance, tested[:, plain]), *moments[1:]
            ).upper
            effect = replace(effect, upper=np.fmax(effect.upper, upper))
        return Range(clipped(effect, self.support), length)

    def with_largest_range(
        self,
        statistic: Statistic,
        rows: Mapping[str, np.ndarray],
        threshold: float,
        level: float,
        are_means: bool = True,
    ) -> Statistic:
        """The test with the largest of some named curves' ranges as its effect."""
        each_level = 1 - (1 - level) / len(rows)  # The largest was searched for too.
        effects, lengths = zip(
            *(self.range(own, each_level, are_means) for own in rows.values()), strict=True
        )
        largest = np.nan_to_num([own.value for own in effects]).argmax(axis=0)
        effect = Effect.choose(list(effects), largest)
        # The interval must not claim a change that the test does not.
        is_unproven = statistic.log_pvalue > np.log(1 - level)
        effect = replace(effect, lower=np.where(is_unproven, 0 * effect.lower, effect.lower))
        names = np.array(list(rows), dtype=object)[largest]
        length = np.array(lengths)[largest, np.arange(len(largest))]
        return replace(statistic, effect=effect, comparison=names).beyond(
            threshold, len(rows), length
        )


class RaggedSmoothed(Smoothed):
    """Takes the genes of each basis in turn, so that the finest does not set the cost of all."""

    def evaluate(self, blocks: Sequence[Block], n_places: int, level: float, band: Band) -> Links:
        genes, masks = zip(*column_sets(self.posterior), strict=True)
        parts = []
        for own, used in zip(genes, masks, strict=True):
            narrowed = [
                Block(members, *(None if each is None else _within(each, used) for each in rows))  # type: ignore[arg-type]
                for members, *rows in blocks
            ]
            parts.append(self[own].evaluate(narrowed, n_places, level, band))
        names = ("link", "se", "critical", "shift", "band_se")
        return parts[0]._replace(
            **{
                name: in_gene_order([getattr(own, name) for own in parts], genes)
                for name in names
                if getattr(parts[0], name) is not None
            }
        )

    def range(self, rows: np.ndarray, level: float = 0.95, are_means: bool = True) -> Range:
        genes, masks = zip(*column_sets(self.posterior), strict=True)
        parts = [
            self[own].range(_within(rows, used), level, are_means)
            for own, used in zip(genes, masks, strict=True)
        ]
        effect = in_gene_order([own.effect.as_array().T for own in parts], genes)
        return Range(Effect(*effect.T), in_gene_order([own.length for own in parts], genes))


def _within(rows: np.ndarray, used: np.ndarray) -> np.ndarray:
    return np.where(used, rows, 0)


def _along(posterior: Shown, rows: np.ndarray, whole: np.ndarray, with_length: bool) -> _Along:
    # Other curves' and subjects' columns would make the covariance large.
    columns = used_columns(np.vstack([rows, whole]))
    own, covariance = rows[:, columns], posterior.covariance(columns)
    se = np.sqrt(np.maximum(paired_forms(covariance, own, own), 0))
    length = path_length(covariance, whole[:, columns]) if with_length else np.zeros(len(se))
    return _Along(posterior.mean[:, columns] @ own.T, se, length)


def used_columns(rows: np.ndarray) -> np.ndarray:
    """If none is, the first counts, so that there is one."""
    used = (rows != 0).any(axis=0)
    return np.flatnonzero(used) if used.any() else np.zeros(1, dtype=int)
