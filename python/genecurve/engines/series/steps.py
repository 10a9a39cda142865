"""The search for changes in one block of genes."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..._native import core
from ...data.gather import Arrays
from ...families import FAMILIES
from ...stats.dispersion_prior import DispersionPrior
from ...status import Status, unless_failed
from .judge import Examined, Judge, Ruling, Verdict
from .missing import curves_widened
from .screen import StepScreen
from .segments import Segments
from .series import Series
from .timing import step_losses

SPREAD_COSTS = ("normal", "rbf")  # Under these, each segment has a spread of its own.
# The work per entry, against that of squared error.
_EFFORT = {"l2": 1, "poisson": 4, "linear": 8, "normal": 16, "l1": 16, "nb": 16, "rbf": 16}
_MODULE_COMPONENTS = 3
_POISSON_THETA = 1e9
# A band covers a gene's best steps unless the odds against them are as high as its own 95%.
_LOG_RULED_OUT = np.log(19)
# Among steps, these genes are drawn as a smooth curve.
_STEPLESS = (Verdict.LINEAR, Verdict.SMOOTH, Verdict.BEND, Verdict.UNDECIDED)


class _View(NamedTuple):
    """What the judge made of some series: the genes, their spreads or a module's components."""

    log_p: np.ndarray
    verdict: np.ndarray
    changes: np.ndarray  # Rows of series, place and interval, for those that step.
    found: Examined
    ruling: Ruling


@dataclass(frozen=True)
class ChangeModel:
    """Values are genes by observations in time order."""

    screen: StepScreen
    cost: str
    module: bool = False
    rule: str = "proposed"  # By the judge; or "penalty", "bic" or "count".
    value: float = 0.0  # The penalty or the count.
    theta: float | None = None
    penalty_range: tuple[float, float] | None = None
    judge: Judge | None = None  # For "proposed". A module's judges its components.
    cells: np.ndarray | None = None  # Times at which each change's profile is wanted.

    @property
    def series(self) -> Series:
        return self.screen.series

    @property
    def effort(self) -> int:
        own = _EFFORT[self.cost] + self.series.covariates.shape[1]
        return max(own, self.judge.effort) if self.judge else own

    def on(self, series: Series) -> Self | None:
        judge = self.judge and self.judge.on(series)
        model = replace(self, screen=self.screen.on(series), judge=judge)
        return None if model.shortfall() else model

    def shortfall(self) -> str | None:
        """Why the series is too short for this model, if it is."""
        series, min_size, n = self.series, self.screen.min_size, len(self.series.time)
        needed = {"proposed": 1, "count": int(self.value)}.get(self.rule, 0)
        room = _room(series, min_size, needed) if n >= min_size else -1
        if room < needed:
            return (
                f"{n} observations at {series.n_times} times have room for {max(room, 0)} changes "
                f"with min_size={min_size}, not {needed}."
            )
        least = 2 + 2 * self.screen.per_segment + series.covariates.shape[1]
        if self.rule == "proposed" and n < least:
            return f"A test for changes needs {least} observations, not {n}. Give a penalty=."
        return None

    def widened(self, arrays: Arrays, part: Series) -> Arrays:
        """A change may be anywhere among the times that a gene lacks."""
        whole, times = self.series, part.time[part.firsts[:-1]]
        ranks = np.searchsorted(whole.time[whole.firsts[:-1]], times)
        latest, earliest = np.append(ranks, whole.n_times), np.append(0, ranks + 1)
        for name in arrays.keys() & {"segment_rows", "unreported_rows"}:
            rows = arrays[name]
            if self.cost == "linear":
                rows[:, 2:4] = _levels_at_ends(
                    Segments.of(part, rows), part, whole, latest[rows[:, 1].astype(int)]
                )
            is_last = rows[:, 1] == part.n_times
            for column, places in ((1, latest), (4, earliest), (5, latest)):
                found = places[rows[:, column].astype(int)]
                rows[:, column] = np.where(is_last, whole.n_times, found)
        if (path := arrays.get("path_change_rows")) is not None:
            path[:, 1] = latest[path[:, 1].astype(int)]
        return curves_widened(arrays, part, whole)

    def noise_of(self, found: Examined) -> Arrays:
        """What the judge learnt of each gene's noise."""
        assert self.judge
        arrays = {
            "status": found.screened["status"],
            "kappa": self.judge.kappa(found)[:, None],
            "inflation": self.judge.step_inflation(found)[:, None],
        }
        if self.series.has_fitted_levels:
            arrays["level_variance"] = self.series.level_variances(found.effects)
        return arrays

    def find(self, values: np.ndarray) -> Arrays:
        size, proposed, inflation = len(values), np.empty((0, 2)), np.ones(len(values))
        if self.judge and not self.module:
            views = self._views(self.judge, values)
            arrays = self.noise_of(views[0].found)
            values, inflation = views[0].found.adjusted, arrays["inflation"][:, 0]
        else:
            arrays, values = self._noise(values), self.screen.adjusted(values)[0]
        if self.judge and self.module:
            views = self._views(self.judge, self._components(values, self._thetas(arrays)))
            arrays["status"] = np.maximum(arrays["status"], views[0].found.screened["status"].min())
            inflation = np.full(size, self.judge.step_inflation(views[0].found)[0])
        if self.judge:
            tested, proposed = self._test(views, self.judge.alpha)
            arrays |= {name: np.full((size, 1), own[:, None]) for name, own in tested.items()}
            untested = np.isnan(arrays["log_pvalue"])
            arrays["status"] = unless_failed(arrays["status"], Status.NOT_CONVERGED, untested)
            arrays["inflation"] = inflation[:, None]
        arrays |= self.search(values, arrays, inflation, proposed)
        if self.judge and not self.module:
            arrays = self._stepless(views[0], arrays) | arrays
        if self.penalty_range is not None:
            path = self._call(core.penalty_path, values, self._thetas(arrays), *self.penalty_range)
            arrays["path_rows"], arrays["path_change_rows"] = path
        return arrays

    def search(
        self, values: np.ndarray, noise: Arrays, inflation: np.ndarray, proposed: np.ndarray
    ) -> Arrays:
        """Of adjusted values. Each row of `proposed` starts with a change's gene and place."""
        owners, places = proposed[:, :2].T.astype(np.int32)
        starts = np.searchsorted(owners, np.arange(len(values) + 1)).astype(np.int32)
        totals, segments, profiles = self._call(
            core.search_changes, values, self._thetas(noise), inflation, starts, places
        )
        arrays = {"cost": totals[:, :1], "segment_rows": segments}
        if self.cells is not None:
            arrays["profile_rows"] = self._profiles(
                Segments.of(self.series, segments), profiles, self.cells
            )
        if self.rule in ("penalty", "bic"):
            arrays["penalty"] = totals[:, 1:]
        if not self.series.has_counts and (self.module or self.cost in SPREAD_COSTS):
            # These costs do not tell each gene's noise.
            own = Segments.of(self.series, segments)
            arrays["squares_rows"] = np.column_stack(
                [own.gene, own.squares(self.series.time, values.T)]
            )
        return arrays

    def _stepless(self, view: _View, arrays: Arrays) -> Arrays:
        """The curves of genes that change without steps, and their steps if not ruled out."""
        verdict, found = arrays["verdict"][view.ruling.rows, 0], view.found
        ruling = view.ruling.only((verdict != Verdict.FLAT) & (verdict != Verdict.STEP))
        rows = ruling.rows
        lead = ruling.evidence.max(axis=1) - ruling.evidence[:, Verdict.STEP]
        # A jump on a curve has no levels, so the plain staircase stands in for it.
        is_close, ruling = lead < _LOG_RULED_OUT, ruling._replace(jump=0 * ruling.jump)
        close, segments = rows[is_close], arrays["segment_rows"][:0]
        if len(close):
            changes = ruling.only(is_close).changes(found)
            changes[:, 0] = np.searchsorted(close, changes[:, 0])
            noise = {name: arrays[name][close] for name in ("status", "kappa")}
            given = found.adjusted[close], noise, arrays["inflation"][close, 0], changes
            segments = replace(self, cells=None).search(*given)["segment_rows"]
            segments[:, 0] = close[segments[:, 0].astype(int)]
        return ruling.arrays(rows, len(view.verdict)) | {"unreported_rows": segments}

    def _profiles(self, segments: Segments, profiles: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """As `timing` takes them."""
        series = self.series
        rows = np.flatnonzero(segments.stop < len(series.time))
        rises = segments.first_level[rows + 1] > segments.last_level[rows]
        losses = step_losses(profiles[:, 1:], series.time[series.firsts[:-1]], cells)
        return np.column_stack(
            [segments.gene[rows], rises, series.time[segments.stop[rows]], profiles[:, 0], losses]
        )

    def _noise(self, values: np.ndarray) -> Arrays:
        if self.cost == "nb" and self.theta is None:
            arrays = self.screen.find(values)
            return {name: arrays[name] for name in ("status", "kappa")}
        arrays = {"status": np.zeros((len(values), 1))}
        if self.cost in ("nb", "poisson"):
            arrays["kappa"] = np.full((len(values), 1), np.log(self.theta or _POISSON_THETA))
        return arrays

    def _thetas(self, arrays: Arrays) -> np.ndarray:
        if self.cost != "nb":
            return np.full(len(arrays["status"]), _POISSON_THETA)
        return np.exp(np.nan_to_num(arrays["kappa"][:, 0]))

    def _views(self, judge: Judge, values: np.ndarray) -> list[_View]:
        """The judge looks at means, so a cost that sees spread has that turned into a mean."""
        views = [_view(judge, values, () if self.module else _STEPLESS)]
        if self.cost in SPREAD_COSTS:
            adjusted = views[0].found.adjusted
            residuals = np.nan_to_num(adjusted - judge.screen.run(adjusted, thorough=True)["link"])
            # An exact fit leaves nothing but rounding.
            residuals[residuals.std(axis=1) <= 1e-6 * adjusted.std(axis=1)] = 0
            # The root of a normal's size is close to normal.
            views.append(_view(judge, np.sqrt(np.abs(residuals)), ()))
        return views

    def _components(self, values: np.ndarray, thetas: np.ndarray) -> np.ndarray:
        """The leading principal components, whose choice favours no order of observations."""
        series = self.series
        if series.has_counts:
            scaled = values * np.exp(series.offset.mean() - series.offset)
            values = FAMILIES[series.family].stabilised(scaled, np.log(thetas)[:, None])
        noise = values = values - values.mean(axis=1, keepdims=True)
        if self.cost == "linear":
            time = series.time - series.time.mean()
            noise = values - np.outer(values @ time / (time @ time), time)
        directions, sizes, _ = np.linalg.svd(noise, full_matrices=False)
        count = np.clip(np.count_nonzero(sizes > 1e-6 * sizes[0]), 1, _MODULE_COMPONENTS)
        return directions[:, :count].T @ values

    def _test(self, views: list[_View], alpha: float) -> tuple[Arrays, np.ndarray]:
        """For any change in any view, with an entry per gene or one for the module."""
        logs, verdicts = (np.array([view[part] for view in views]) for part in (0, 1))
        gain, changes = (
            views[0].found.screened["gain"][:, 0],
            np.vstack([view.changes for view in views]),
        )
        if self.module:
            logs, verdicts, gain = (
                logs.reshape(-1, 1),
                verdicts.reshape(-1, 1),
                np.fmax.reduce(gain, keepdims=True),
            )
            changes[:, 0] = 0
        log_p = logs[0]
        if len(logs) > 1:
            log_p = core.log_any_of(np.fmin.reduce(logs), len(logs))
            changes = self._pooled(changes)
        is_significant = log_p < np.log(alpha)
        verdict = np.where((verdicts == Verdict.STEP).any(axis=0), Verdict.STEP, verdicts[0])
        tested = {
            "log_pvalue": log_p,
            "gain": gain,
            "verdict": np.where(is_significant, verdict, Verdict.FLAT),
        }
        return tested, changes[is_significant[changes[:, 0].astype(int)]]

    def _pooled(self, changes: np.ndarray) -> np.ndarray:
        """Each gene's changes, without any that an earlier view has, give or take its error."""
        firsts, reach = self.series.firsts, self.screen.min_size
        kept: dict[int, list[int]] = {}
        for gene, place, low, high in changes.astype(int):
            own = kept.setdefault(gene, [])
            positions = firsts[np.abs(own).astype(int)]
            if not ((firsts[low] - reach < positions) & (positions < firsts[high] + reach)).any():
                own.append(place)
        # Among several changes, a jump is placed by the cost like the rest.
        pairs = [
            (gene, abs(place) if len(own) > 1 else place)
            for gene, own in kept.items()
            for place in own
        ]
        return np.reshape(sorted(pairs), (-1, 2))

    def _call(self, kernel: Any, values: np.ndarray, *extra: Any) -> Any:
        cost, rule = getattr(core.Cost, self.cost), getattr(core.Rule, self.rule)
        request = core.Request(
            cost, rule, self.value, self.screen.binseg, self.module, self.cells is not None
        )
        series = self.series
        offset = series.offset if series.has_counts else np.empty(0)
        return kernel(self.screen.timeline(), offset, request, values.T, series.positions, *extra)


def components_screen(screen: StepScreen) -> StepScreen:
    """For a module's components, which are Gaussian."""
    return replace(
        screen, series=replace(screen.series, family="gaussian"), prior=DispersionPrior()
    )


def _room(series: Series, min_size: int, enough: int) -> int:
    """The most changes that fit, counted no further than `enough`."""
    position, n = 0, len(series.time)
    for count in range(enough):
        position = series.firsts[np.searchsorted(series.firsts, position + min_size)]
        if position > n - min_size:
            return count
    return enough


def _levels_at_ends(
    segments: Segments, part: Series, whole: Series, places: np.ndarray
) -> np.ndarray:
    """Of segments that are lines, once they end at these places in the whole series."""
    stop = whole.firsts[places]
    ends = whole.time[np.column_stack([np.roll(stop, 1) % len(whole.time), stop - 1])]
    return segments.levels(part.time, np.arange(len(stop))[:, None].repeat(2, axis=1), ends)


def _view(judge: Judge, values: np.ndarray, drawn: tuple[Verdict, ...]) -> _View:
    found = judge.examine(values, with_bends=False)
    verdict = np.full(len(values), Verdict.FLAT)
    rows = np.flatnonzero(found.step_log_p < np.log(judge.alpha))
    ruling = judge.rule(found, rows, drawn)
    verdict[rows], changes = ruling.verdict, ruling.changes(found)
    return _View(
        found.step_log_p,
        verdict,
        changes[verdict[changes[:, 0].astype(int)] == Verdict.STEP],
        found,
        ruling,
    )
