"""Fitted broken lines, and the tests of whether they break."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtr

from ..._native import core
from ...aliases import Band
from ...data.gather import Arrays
from ...engines.series.judge import Verdict
from ...engines.series.series import Series
from ...fits.questions import Question, presented, question
from ...fits.series_fit import Headline, SeriesFit, extreme_times, with_unfitted
from ...fits.study import Study
from ...fits.trend import SmoothStandIn
from ...stats.effects import Effect, Side
from ...stats.posterior import Posterior
from ...stats.results import pvalue_columns
from ...stats.searched import davies_pvalue
from ...stats.statistic import Statistic
from ...status import Status, labels_of, unless_failed

# An SE this many times that of the segment alone comes from a break that is all but loose.
_LOOSE = 10
_COMPARISON = "bend vs straight line"


class SegmentedFit(SeriesFit):
    """Each gene's broken line.

    Attributes
    ----------
    genes
        `n_breaks`, and the columns of `breaks` for the first. A gene with none has its one slope as
        both `slope_before` and `slope_after`. Its `status` is "no break", "smooth", "step" or
        "undecided", and an undecided gene has its best break in these columns. `pvalue` is that of
        `test_break`, beside Davies' test and Muggeo's score test, which take the noise as
        independent. For counts, `rss` sums squared working residuals.
    breaks
        A row per break: `breakpoint`, its `se`, the profile-likelihood interval from `lower` to
        `upper`, and the slopes on either side with their SEs. `count` is the line's height there at
        the typical depth. `log2_fold_change` (for Gaussian values, `difference`) is as in
        `test_break`, and its SE and 95% interval have its name as a prefix.
    """

    def __init__(
        self,
        study: Study,
        series: Series,
        arrays: Arrays,
        noise_count: float,
        residual_dfs: np.ndarray,
    ) -> None:
        super().__init__(study, series, arrays)
        self._count, self._dfs = noise_count, residual_dfs
        # An undecided gene's line has a break, which is not counted.
        self._n_corners = np.nan_to_num(arrays["n_breaks"][:, 0]).astype(int)
        self._n_breaks = np.where(self._has_verdict(Verdict.UNDECIDED), 0, self._n_corners)
        # These genes are not straight, but do not bend either, so their curve is the smooth one.
        self._is_curved = self._has_verdict(Verdict.SMOOTH, Verdict.STEP, Verdict.UNDECIDED)
        self._smooth = SmoothStandIn(self, self._is_curved)
        self.genes = self._presented(self._break_table())

    @cached_property
    @presented
    def breaks(self) -> pd.DataFrame:
        rows, which = self._all_breaks
        columns = {"gene": self._gene_index[rows], "number": which + 1}
        columns |= self._break_columns(rows, which)
        link = self._link(rows, columns["breakpoint"][:, None])
        if (support := self._support_of(rows)) is not None:
            link = np.minimum(link, support.ceiling)
        columns |= self._bends(0.95).columns(self._family, prefixed=True)
        count = self._family.mean(link[:, 0] + self.typical_offset[rows])
        return pd.DataFrame(columns | {"comparison": _COMPARISON, "count": count})

    @question
    def test_break(
        self, *, min_log2_fold_change: float = 0.0, shrink: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """Whether the best single break fits better than a straight line, allowing for its search.

        The test leaves every slope free.

        Parameters
        ----------
        min_log2_fold_change
            Test for a bend beyond this, rather than for any.
        shrink
            Add the effect's posterior mean, for ranking genes, as `shrunk_log2_fold_change`.
        level
            Of the effect's interval.

        Returns
        -------
        A row per gene. `stat` is the deviance that the break gains, with its `pvalue` and `padj`.
        `log2_fold_change` (for Gaussian values, `difference`) is how far the fitted line, at its
        clearest break, lies above the straight line between its two ends: positive for a peak or a
        rise that levels off, and negative for a dip or a late rise. It is 0 if no break was fitted.
        `se`, `lower` and `upper` are its SE and interval. `status` explains a missing number.

        Examples
        --------
        >>> fit.test_break(min_log2_fold_change=0.5, shrink=True).query("padj < 0.05")
        """
        gain, length = self._arrays["gain"][:, 0], self._arrays["length"][:, 0]
        df, residual_df = np.ones(len(gain)), self._test_df
        effect = self._headline(level).effect
        found = Statistic(
            self._status, gain, df, residual_df, self._log_pvalues(), effect, _COMPARISON
        )
        threshold = self._link_threshold(min_log2_fold_change)
        return self._test_table(found.beyond(threshold, length=length))

    def _standard_questions(self) -> dict[str, Question]:
        return {"break": Question("test_break")}

    def _log_pvalues(self) -> np.ndarray:
        if "log_pvalue" in self._arrays:
            return self._arrays["log_pvalue"][:, 0]
        gain, length = self._arrays["gain"][:, 0], self._arrays["length"][:, 0]  # Format 1.
        return core.log_bend_tail(gain, length, self._count, self._test_df[0])

    # Lines and bands.

    def _link(self, genes: np.ndarray, times: np.ndarray) -> np.ndarray:
        return self._smooth.link(genes, times, self._reined(genes, self._line_link(genes, times)))

    def _curve(self, genes: np.ndarray, times: np.ndarray) -> Side:
        line = self._line(genes, times)
        return self._smooth.curve(genes, times, line._replace(link=self._reined(genes, line.link)))

    def _rivals(self, genes: np.ndarray, times: np.ndarray) -> Iterator[Side]:
        if "log_pvalue" not in self._arrays:  # Format 1.
            return
        line, is_straight = self._line(genes, times), self._n_corners[genes, None] == 0
        if (
            "verdict" in self._arrays
        ):  # A straight gene may have a bend that was too weak to report.
            gain = np.where(is_straight, self._arrays["gain"][genes], 0)
            line = line._replace(se=with_unfitted(line.se, gain))
        yield line._replace(
            link=np.where(is_straight & self._is_curved[genes, None], np.nan, line.link)
        )

    def _reined(self, genes: np.ndarray, link: np.ndarray) -> np.ndarray:
        limits = self._limits[genes]
        return np.clip(link, limits[:, :1], limits[:, 1:])

    @cached_property
    def _limits(self) -> np.ndarray:
        """Genes by two: the lowest and highest link that is drawn.

        A line through two times is checked by nothing, so a corner that rests on one is drawn no
        further out than the fit at any time. The band still covers the corner.
        """
        limits = np.tile([-np.inf, np.inf], (len(self._status), 1))
        genes, times = (
            np.flatnonzero(self._n_corners > 0),
            self.series.time[self.series.firsts[:-1]],
        )
        if "log_pvalue" not in self._arrays:  # Format 1.
            return limits
        corners = self._time(genes, self._edges[genes])
        before, after = (
            np.searchsorted(times, corners, "right") - 1,
            np.searchsorted(times, corners).clip(max=len(times) - 1),
        )
        is_short = before[:, 1:] - after[:, :-1] < 2
        is_short &= np.arange(self._most + 1) <= self._n_corners[genes, None]
        is_loose = np.pad(is_short[:, 1:] | is_short[:, :-1], [(0, 0), (1, 1)])
        # The line is highest and lowest at a corner that stands, or at a time beside one.
        places = np.hstack(
            [times[before], times[after], np.where(is_loose, times[before], corners)]
        )
        links = self._line_link(genes, places)
        limits[genes] = np.column_stack([links.min(axis=1), links.max(axis=1)])
        return limits

    def _line_link(self, genes: np.ndarray, times: np.ndarray) -> np.ndarray:
        rises = (self._rises(genes, times) * self._slopes[genes, None]).sum(axis=-1)
        return self._posterior.mean[genes, :1] + rises

    def _line(self, genes: np.ndarray, times: np.ndarray) -> Side:
        """The SE includes the error in the breaks."""
        link, rises = self._line_link(genes, times), self._rises(genes, times)
        is_after = self._unit(genes, times)[..., None] > self._edges[genes, None, 1:-1]
        shifts = -np.diff(self._slopes[genes, None]) * is_after
        gradient = np.concatenate([np.ones_like(rises[..., :1]), rises, shifts], axis=-1)
        covariance = self._posterior[genes].covariance(slice(None))
        # A break that the data do not pin down has an infinite variance, and is held fixed instead.
        is_finite = np.isfinite(covariance)
        covariance = np.where(is_finite, covariance, 0)
        variance = np.abs(np.einsum("gtp,gtp->gt", gradient @ covariance, gradient))

        # What each segment's own line would give, but no more than one observation does.
        start, stop = self._segment_positions(genes, is_after.sum(axis=-1))
        stretches = self._stretches(genes)
        leverages = stretches.leverages(start, stop, times)
        leverages = np.minimum(leverages, 1 / self.series.weights.min())
        alone = self._level_variances(genes, link, start, stop)
        alone = alone * leverages / stretches.leverages(start, stop)
        is_held = ~is_finite.all(axis=(1, 2))[:, None]
        variance = np.where(is_held, np.maximum(variance, alone), variance)
        if not self._family.has_counts:  # Counts bound their own bands.
            variance = np.where(variance > _LOOSE**2 * alone, alone, variance)
        return Side(
            link, np.sqrt(self._inflation[genes, None] * variance), np.minimum(leverages, 1)
        )

    def _critical(self, genes: np.ndarray, level: float, band: Band) -> np.ndarray:
        count = self._n_corners[genes]
        df = np.maximum(self._dfs[count] - self._n_missing[genes], 1)
        critical = self._band_critical(2 + 2 * count, df, level, band)
        return self._smooth.critical(genes, level, band, critical)

    def _extreme_times(self, genes: np.ndarray) -> np.ndarray:
        corners = self._time(genes, self._edges[genes])
        times = extreme_times(corners, self._line_link(genes, corners))
        return self._smooth.extreme_times(genes, times)

    def _rises(self, genes: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Genes by times by segments: how much of each segment has passed."""
        begins, ends = self._edges[genes, None, :-1], self._edges[genes, None, 1:]
        return np.clip(self._unit(genes, times)[..., None], begins, ends) - begins

    def _segment_positions(
        self, genes: np.ndarray, segments: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Where their observations start and stop. One at a break is in both segments."""
        time, edges = self.series.time, self._time(genes, self._edges[genes])
        rounding = 1e-9 * np.ptp(time)
        start = np.searchsorted(time, edges[:, :-1] - rounding).clip(max=len(time) - 1)
        stop = np.maximum(np.searchsorted(time, edges[:, 1:] + rounding, "right"), start + 1)
        return np.take_along_axis(start, segments, 1), np.take_along_axis(stop, segments, 1)

    # Effects.

    def _bends(self, level: float) -> Effect:
        """How far each break lies above the straight line between its gene's two ends."""
        genes, which = self._all_breaks
        place = self._edges[genes, which + 1, None]
        ends = self._raised(genes, self._curve(genes, self.series.time[None, [0, -1]]))
        shares = np.hstack([1 - place, place])
        straight = Side(
            link=(shares * ends.link).sum(axis=1, keepdims=True),
            se=np.linalg.norm(shares * ends.se, axis=1, keepdims=True),
            leverages=(shares**2 * ends.leverages).sum(axis=1, keepdims=True),
        )
        bend = self._curve(genes, self._time(genes, place))
        return self._difference(genes, bend, straight, level, independent=False)

    def _headline(self, level: float = 0.95) -> Headline:
        genes, (owners, which) = np.arange(len(self._status)), self._all_breaks
        middle = self._line(genes, self.series.time.mean().reshape(1, 1))
        # Over even times, a bend of height 1 in the middle has a variance of 1/12.
        none = self._no_change(np.sqrt(12) * middle.se[:, 0], self._arrays["gain"][:, 0], level)
        times = self._time(owners, self._edges[owners, which + 1, None])[:, 0]
        effect, time = self._main_changes(owners, self._bends(level), times, none)
        line = self._break_columns(genes, np.zeros_like(genes))
        margin = self._critical(genes, level, "pointwise") * line["slope_before_se"]
        is_moving = (self._n_breaks > 0) | self._is_curved | (np.abs(line["slope_before"]) > margin)
        return Headline(effect, _COMPARISON, time, is_moving)

    def _table_rows(self) -> pd.DataFrame:
        rows = self._headline_rows(self._headline())
        # Format 1 kept only the straight line of such a gene, which does not describe it.
        is_smooth = (rows["status"] == Status.SMOOTH.label) & ~self._is_curved
        rows.loc[is_smooth, "shape"] = Status.SMOOTH.label
        rows.loc[is_smooth, ["direction", "peak_time", "peak_count"]] = None
        return rows

    # The parameters, which are on times from 0 to 1 over each gene's span.

    def _unit(self, genes: np.ndarray, times: np.ndarray) -> np.ndarray:
        return (times - self._spans[genes, :1]) / np.diff(self._spans[genes])

    def _time(self, genes: np.ndarray, unit: np.ndarray) -> np.ndarray:
        return self._spans[genes, :1] + unit * np.diff(self._spans[genes])

    @cached_property
    def _slopes(self) -> np.ndarray:
        return np.nan_to_num(self._posterior.mean[:, 1 : self._most + 2])

    @cached_property
    def _edges(self) -> np.ndarray:
        """Per gene: 0, its breaks, and then 1 for each break that it lacks and for the end."""
        breaks = np.nan_to_num(self._posterior.mean[:, self._most + 2 :], nan=1)
        return np.pad(breaks, [(0, 0), (1, 1)], constant_values=(0, 1))

    @property
    def _all_breaks(self) -> tuple[np.ndarray, ...]:
        """Each break's gene, and which of that gene's it is."""
        return np.nonzero(np.arange(self._most) < self._n_breaks[:, None])

    @property
    def _posterior(self) -> Posterior:
        return Posterior(self._arrays["parameters"], self._arrays["covariance"])

    @property
    def _most(self) -> int:
        return len(self._dfs) - 1

    @property
    def _test_df(self) -> np.ndarray:
        return self._count - self._n_missing - self.series.covariates.shape[1] - 3

    def _break_columns(self, rows: np.ndarray, which: np.ndarray) -> dict[str, np.ndarray]:
        arrays, start, span = self._arrays, self._spans[rows, 0], np.diff(self._spans[rows])[:, 0]
        exists = which < self._n_corners[rows]

        def pick(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return np.column_stack([values, np.full(len(values), np.nan)])[rows, columns]

        size = np.arange(arrays["parameters"].shape[1])
        means, sds = arrays["parameters"], np.sqrt(arrays["covariance"][:, size * (size + 3) // 2])
        if "verdict" in arrays:  # With a given number of breaks, these are the least-squares SEs.
            sds = sds * np.sqrt(self._inflation[:, None])
        place = np.where(exists, self._most + 2 + which, -1)
        columns = {"breakpoint": start + span * pick(means, place), "se": span * pick(sds, place)}
        for name in ("lower", "upper"):
            columns[name] = start + span * pick(arrays[name], which)
        for name, own in (("slope_before", 1 + which), ("slope_after", 1 + which + exists)):
            columns[name], columns[f"{name}_se"] = pick(means, own) / span, pick(sds, own) / span
        return columns

    def _break_table(self) -> pd.DataFrame:
        arrays, log_p, df = self._arrays, self._log_pvalues(), np.maximum(self._test_df, 1)
        rows = np.arange(len(self._status))
        status = unless_failed(self._status, Status.NOT_CONVERGED, np.isnan(log_p))
        if "smooth" in arrays:  # Format 1.
            status = unless_failed(status, Status.SMOOTH, arrays["smooth"][:, 0] == 1)
        for verdict in (Verdict.SMOOTH, Verdict.STEP, Verdict.UNDECIDED):
            status = unless_failed(status, Status[verdict.name], self._has_verdict(verdict))
        status = unless_failed(status, Status.NO_BREAK, self._n_breaks == 0)
        score = np.abs(arrays["score"][:, 0]) * np.sqrt(df + 1)
        columns = {
            "status": labels_of(status),
            "n_breaks": self._n_breaks,
            **self._break_columns(rows, np.zeros_like(rows)),
            "rss": arrays["rss"][:, 0],
            **self._noise_column(),
            "davies_pvalue": davies_pvalue(arrays["davies"], df),
            "pscore_pvalue": 2 * stdtr(df + 1, -score),
            **pvalue_columns(log_p),
        }
        return pd.DataFrame(columns, self._gene_index)
