"""The steps that were found."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...aliases import Band
from ...data.gather import Arrays
from ...engines.series.judge import Verdict
from ...engines.series.segments import Segments
from ...engines.series.series import Series
from ...engines.series.steps import SPREAD_COSTS
from ...fits.questions import presented
from ...fits.series_fit import RANGE_COMPARISON, Headline, SeriesFit, with_unfitted
from ...fits.study import Study
from ...fits.trend import SmoothStandIn
from ...stats.effects import Effect, Side
from ...stats.results import ALPHA, pvalue_columns
from ...status import Status, unless_failed

_COMPARISON = "after vs before the step"
# The variance of values that are fitted exactly, which keeps its log finite.
_LEAST_VARIANCE = 1e-300
_POISSON_KAPPA = 20.0


class Changepoints(SeriesFit):
    """Each gene's levels, and the steps between them.

    Attributes
    ----------
    genes
        `n_changes` and the total `cost`. With penalty="auto" also `stat` (the deviance that the
        best steps gain), `pvalue` and `padj`, for any departure from a constant. `smooth` marks
        the genes that a line, a bend or a smooth curve fits clearly better than steps, and
        `undecided` those where the data cannot tell. Both are drawn as a smooth curve.
    changes
        A row per change. `index` is the position, in time order, of the first observation after it,
        which is `observation`, at `time`. `lower` and `upper` bound that time at 95%.
        `count_before` and `count_after` are the levels at the typical depth, and `before` and
        `after` at offset 0. `log2_fold_change` (for Gaussian values, `difference`) compares them,
        with zero counted as half a read. Its SE and 95% interval have its name as a prefix.
    segments
        A row per segment: positions from `start` up to `stop`, with its first and last times.
        Its levels there are `first_count` and `last_count` at the typical depth, and `first_level`
        and `last_level` at offset 0.
    path
        With `penalty_range`, a row per optimum: its `indices`, its `cost`, and the `lowest` and
        `highest` penalties that give it.
    """

    def __init__(
        self, study: Study, series: Series, arrays: Arrays, cost: str, module: bool
    ) -> None:
        super().__init__(study, series, arrays)
        self.cost, self.module = cost, module
        self._n_changes = np.bincount(arrays["segment_rows"][:, 0].astype(int)) - 1
        # A module's genes, and those of format 1, have no curves of their own.
        self._is_curved = (self._is_smooth | self._is_undecided) & ("smooth_link" in arrays)
        self._smooth = SmoothStandIn(self, self._is_curved)
        if not self._family.has_counts:
            about_levels = -np.log(np.maximum(self._gaussian_variances(), _LEAST_VARIANCE))
            self._kappa = np.where(self._is_curved, self._kappa, about_levels)
        columns = {"n_changes": self._n_changes}
        if "log_pvalue" in arrays:
            log_p = arrays["log_pvalue"][:, 0]
            self._status = unless_failed(self._status, Status.NOT_CONVERGED, np.isnan(log_p))
            columns |= {"stat": arrays["gain"][:, 0], **pvalue_columns(log_p)}
            columns |= {"smooth": self._is_smooth, "undecided": self._is_undecided}
        columns |= {name: arrays[name][:, 0] for name in ("cost", "penalty") if name in arrays}
        self.genes = self._gene_table(columns | self._noise_column())
        if self._family.has_counts:
            # Counts that never vary have no theta, but still a level that needs a band.
            never_varies = np.isin(self._status, [Status.ALL_ZERO, Status.CONSTANT])
            self._kappa = np.where(never_varies, _POISSON_KAPPA, self._kappa)

    @cached_property
    @presented
    def changes(self) -> pd.DataFrame:
        series, segments, rows = self.series, self._segments, self._before_changes
        index = segments.stop[rows]
        before, after = segments.last_level[rows], segments.first_level[rows + 1]
        columns = {
            "gene": self._gene_index[segments.gene[rows]],
            "index": index,
            "observation": self.dataset.observations.obs.index[series.order[index]],
            "time": series.time[index],
            "lower": series.time[segments.earliest_stop[rows]],
            "upper": series.time[segments.latest_stop[rows]],
            "before": before,
            "after": after,
            **self._steps().columns(self._family, prefixed=True),
            "comparison": _COMPARISON,
            "count_before": self._at_typical_depth(before),
            "count_after": self._at_typical_depth(after),
        }
        return pd.DataFrame(columns, copy=False)

    @cached_property
    @presented
    def segments(self) -> pd.DataFrame:
        time, segments = self.series.time, self._segments
        columns = {
            "gene": self._gene_index[segments.gene],
            "start": segments.start,
            "stop": segments.stop,
            "first_time": time[segments.start],
            "last_time": time[segments.stop - 1],
            "first_level": segments.first_level,
            "last_level": segments.last_level,
            "first_count": self._at_typical_depth(segments.first_level),
            "last_count": self._at_typical_depth(segments.last_level),
        }
        return pd.DataFrame(columns)

    @cached_property
    @presented
    def path(self) -> pd.DataFrame:
        if "path_rows" not in self._arrays:
            raise ValueError("There is no path. Ask for one with penalty_range=(lowest, highest).")
        rows, places = self._arrays["path_rows"], self._arrays["path_change_rows"][:, 1].astype(int)
        table = pd.DataFrame(rows[:, 1:], columns=["n_changes", "cost", "lowest", "highest"])
        table = table.astype({"n_changes": int})
        table.insert(0, "gene", self.genes.index[rows[:, 0].astype(int)])
        indices = np.split(self.series.firsts[places], table["n_changes"].to_numpy().cumsum()[:-1])
        return table.assign(indices=[own.tolist() for own in indices])

    # Levels and bands.

    def _options_for_scores(self, options: dict[str, Any]) -> dict[str, Any]:
        is_of_counts = options["cost"] in ("nb", "poisson")
        return options | {"cost": "auto"} if is_of_counts else options

    def _link(self, genes: np.ndarray, times: np.ndarray) -> np.ndarray:
        levels = self._segment_link(self._rows_at(genes, times), times)
        return self._smooth.link(genes, times, levels)

    def _curve(self, genes: np.ndarray, times: np.ndarray) -> Side:
        levels = self._segment_curve(genes, self._rows_at(genes, times), times)
        return self._smooth.curve(genes, times, levels)

    def _rivals(self, genes: np.ndarray, times: np.ndarray) -> Iterator[Side]:
        """Within the interval of a change's time, the level may be that on its other side."""
        time, segments, rows = self.series.time, self._segments, self._rows_at(genes, times)
        has_next, has_previous = segments.stop[rows] < len(time), segments.start[rows] > 0
        may_be_next = has_next & (times > time[segments.earliest_stop[rows] - 1])
        latest_start = np.where(has_previous, segments.latest_stop[rows - 1], 0)
        may_be_previous = has_previous & (times < time[latest_start])
        for shift, is_possible in ((1, may_be_next), (-1, may_be_previous)):
            curve = self._segment_curve(genes, rows + shift * is_possible, times)
            yield curve._replace(link=np.where(is_possible, curve.link, np.nan))
        if "gain" in self._arrays:
            # A gene without changes may have steps that were too weak to report.
            gain = np.where(self._n_changes[genes] == 0, self._arrays["gain"][genes, 0], 0)
            curve = self._segment_curve(genes, rows, times)
            link = np.where(self._is_curved[genes, None], np.nan, curve.link)
            yield curve._replace(link=link, se=with_unfitted(curve.se, gain[:, None]))
        owners = self._arrays.get("unreported_rows", np.empty((0, 1)))[:, 0]
        if (is_close := np.isin(genes, owners)[:, None]).any():
            best = self._with_unreported_steps
            for curve in (best._curve(genes, times), *best._rivals(genes, times)):
                yield curve._replace(link=np.where(is_close, curve.link, np.nan))

    @cached_property
    def _with_unreported_steps(self) -> "Changepoints":
        """The fit with every step that lost to a curve but was not ruled out."""
        own, best = self._arrays["segment_rows"], self._arrays["unreported_rows"]
        rows = np.vstack([own[~np.isin(own[:, 0], best[:, 0])], best])
        arrays = {name: self._arrays[name] for name in ("status", "cost", "inflation")}
        arrays["segment_rows"] = rows[np.argsort(rows[:, 0], kind="stable")]
        fit = Changepoints(self._study, self.series, arrays, self.cost, module=False)
        fit._kappa = self._kappa
        return fit

    def _critical(self, genes: np.ndarray, level: float, band: Band) -> np.ndarray:
        df = self._dfs
        if self._has_own_spreads:  # The shortest segment's is the least known.
            sizes = self._segments.stop - self._segments.start
            df = np.maximum(np.minimum.reduceat(sizes, self._first_rows) - 1, 1)
        critical = self._band_critical(self._n_parameters[genes], df[genes], level, band)
        return self._smooth.critical(genes, level, band, critical)

    def _extreme_times(self, genes: np.ndarray) -> np.ndarray:
        segments = self._segments
        levels = np.column_stack([segments.first_level, segments.last_level]).ravel()
        positions = np.column_stack([segments.start, segments.stop - 1]).ravel()
        orders = [np.lexsort((sign * levels, segments.gene.repeat(2))) for sign in (1, -1)]
        times = self.series.time[positions[np.column_stack(orders)[2 * self._first_rows[genes]]]]
        return self._smooth.extreme_times(genes, times)

    def _rows_at(self, genes: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The segment that each time is in. The levels change midway between two times."""
        time, segments = self.series.time, self._segments
        positions = np.searchsorted((time[1:] + time[:-1]) / 2, times, side="right")
        ends = segments.gene * len(time) + segments.stop
        return np.searchsorted(ends, genes[:, None] * len(time) + positions, side="right")

    def _segment_link(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        return self._finite(self._family.link(self._segments.levels(self.series.time, rows, times)))

    def _segment_curve(self, genes: np.ndarray, rows: np.ndarray, times: np.ndarray) -> Side:
        start, stop = self._segments.start[rows], self._segments.stop[rows]
        link = self._segment_link(rows, times)
        inflation = self._inflation[genes, None]
        leverages = self._stretches(genes).leverages(
            start, stop, times if self._has_lines else None
        )
        if self._family.has_counts:
            return Side(
                link,
                np.sqrt(inflation * self._level_variances(genes, link, start, stop)),
                leverages,
            )
        noise = self._family.dispersion(self._kappa[genes, None])
        if self._has_own_spreads:
            own = self._arrays["squares_rows"][rows, 1] / np.maximum(stop - start - 1, 1)
            noise = np.where(stop - start > 1, own, noise)
        inefficiency = np.pi / 2 if self.cost == "l1" else 1  # Of a median.
        return Side(link, np.sqrt(inflation * inefficiency * noise * leverages), leverages)

    def _gaussian_variances(self) -> np.ndarray:
        """Of each gene's values around its levels."""
        arrays, n = self._arrays, np.maximum(len(self.series.time) - self._n_missing, 1)
        if "squares_rows" in arrays:
            return np.add.reduceat(arrays["squares_rows"][:, 1], self._first_rows) / self._dfs
        # Format 1 kept no squares, so there a module's genes share its cost evenly.
        cost = arrays["cost"][:, 0] / (len(self._status) if self.module else 1)
        match self.cost:
            case "l1":
                return np.pi / 2 * cost**2 / n / self._dfs
            case "normal":
                return np.exp(cost / n) * n / self._dfs
            case "rbf":
                return self._family.dispersion(self._kappa)
            case _:
                return cost / self._dfs

    # Effects.

    def _steps(self) -> Effect:
        """Of each change, from the last level before it to the first after it."""
        time, rows = self.series.time, self._before_changes
        genes, index = self._segments.gene[rows], self._segments.stop[rows, None]
        before = self._segment_curve(genes, rows[:, None], time[index - 1])
        after = self._segment_curve(genes, rows[:, None] + 1, time[index])
        return self._difference(genes, after, before, 0.95, independent=True)

    def _headline(self) -> Headline:
        genes, segments, rows = np.arange(len(self._status)), self._segments, self._before_changes
        # A step in the middle would compare two halves, which doubles the SE of the whole.
        whole = self._curve(genes, self.series.time.mean().reshape(1, 1))
        gain = self._arrays["gain"][:, 0] if "gain" in self._arrays else 0.0
        none = self._no_change(2 * whole.se[:, 0], gain, 0.95)
        times = self.series.time[segments.stop[rows]]
        owners, steps = segments.gene[rows], self._steps()
        is_moving = (self._n_changes > 0) | self._has_lines | self._is_curved
        # The rebound from a short run of zeros must not stand for a gene that falls.
        direction = self._described(is_moving)["direction"][owners]
        is_contrary = direction == np.where(steps.value > 0, "down", "up")
        effect, time = self._main_changes(owners, steps, times, none, is_contrary)
        return Headline(effect, _COMPARISON, time, is_moving)

    def _ranked(self, tests: Mapping[str, pd.DataFrame] | None = None) -> pd.DataFrame:
        """However large a smooth change is, the clear steps come before it."""
        table = super()._ranked(tests)
        if "padj" not in table:
            return table
        is_step = (table["padj"] < ALPHA) & table["change_time"].notna()
        return table.iloc[np.argsort(~is_step.to_numpy(), kind="stable")]

    def _table_rows(self) -> pd.DataFrame:
        headline, curved = self._headline(), np.flatnonzero(self._is_curved)
        effect = headline.effect.as_array()
        is_stepless = (self._is_smooth | self._is_undecided) & (self._status == Status.OK)
        effect[:, is_stepless] = np.nan
        effect[:, curved] = self._range(curved).as_array()
        rows = self._headline_rows(headline._replace(effect=Effect(*effect)))
        rows.loc[curved, "comparison"] = RANGE_COMPARISON
        labels = np.where(self._is_smooth, Status.SMOOTH.label, Status.UNDECIDED.label)
        rows["status"] = rows["status"].mask(is_stepless, labels)
        # Without a curve, all that is known of such a gene is that it is not flat.
        is_undrawn = is_stepless & ~self._is_curved
        rows["shape"] = rows["shape"].mask(is_undrawn, labels)
        rows.loc[is_undrawn, "direction"] = None
        rows.loc[is_undrawn, "peak_count"] = np.nan
        return rows

    @property
    def _is_smooth(self) -> np.ndarray:
        if "smooth" in self._arrays:  # Format 1.
            return self._arrays["smooth"][:, 0].astype(bool)
        return self._has_verdict(Verdict.LINEAR, Verdict.SMOOTH, Verdict.BEND)

    @property
    def _is_undecided(self) -> np.ndarray:
        return self._has_verdict(Verdict.UNDECIDED)

    def _at_typical_depth(self, levels: np.ndarray) -> np.ndarray:
        return self._family.shifted(levels, -self.series.typical_offset)

    # The segments.

    @cached_property
    def _segments(self) -> Segments:
        return Segments.of(self.series, self._arrays["segment_rows"])

    @property
    def _first_rows(self) -> np.ndarray:
        """Each gene's first segment."""
        return np.flatnonzero(self._segments.start == 0)

    @property
    def _before_changes(self) -> np.ndarray:
        """The segments that end in a change."""
        return np.flatnonzero(self._segments.stop < len(self.series.time))

    @property
    def _has_lines(self) -> bool:
        return self.cost == "linear"

    @property
    def _has_own_spreads(self) -> bool:
        return self.cost in SPREAD_COSTS and "squares_rows" in self._arrays

    @property
    def _n_parameters(self) -> np.ndarray:
        """Per gene, its levels and slopes."""
        return (self._n_changes + 1) * (2 if self._has_lines else 1)

    @property
    def _dfs(self) -> np.ndarray:
        return self._residual_df(np.arange(len(self._status)), self._n_parameters + self._n_changes)
