"""Runs the core's screen and searches for changes over blocks of genes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._native import core
from ..stats.searched import log_any_of, log_step_tail
from ..stats.shrinkage import DispersionPrior
from .engine import Arrays
from .series_problem import Series, SeriesProblem, stack

# The work per entry, against that of squared error.
_EFFORT = {"l2": 1, "poisson": 4, "linear": 8, "normal": 16, "l1": 16, "nb": 16, "rbf": 16}
_MODULE_COMPONENTS = 3
_NO_PROBES = np.empty(0, dtype=np.int32)


@dataclass(frozen=True)
class Places:
    """Each row's changes, end to end. A place counts the distinct times before it."""

    starts: np.ndarray
    places: np.ndarray

    @classmethod
    def joined(cls, parts: list[tuple[np.ndarray, np.ndarray]]) -> "Places":
        counts = np.concatenate([[0], *(np.diff(starts) for starts, _ in parts)])
        return cls(np.cumsum(counts), np.concatenate([places for _, places in parts]))

    def only(self, rows: np.ndarray) -> "Places":
        """With the other rows emptied."""
        counts = np.diff(self.starts)
        return Places(np.cumsum(np.append(0, counts * rows)), self.places[np.repeat(rows, counts)])

    def block(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        starts = self.starts[rows.start : rows.stop + 1]
        return starts - starts[0], self.places[starts[0] : starts[-1]]


@dataclass(frozen=True)
class ChangeModel:
    """What a worker needs besides a block's values."""

    series: Series
    cost: str
    min_size: int
    binseg: bool = False
    module: bool = False

    def screen(self, thorough: bool, probes: np.ndarray, values: Any, priors: Any) -> Any:
        options = core.ScreenOptions(
            lines=self.cost == "linear", binseg=self.binseg, thorough=thorough
        )
        views = core.Views(
            trimmed=self.cost in ("l1", "rbf"),
            spread=self.cost in ("normal", "rbf"),
            together=self.module,
            rivals=len(probes) > 0,
        )
        series, line = self.series, core.Timeline(self.series.time, self.min_size)
        return core.screen_changes(
            line, series.native(), options, views, values, series.order, priors, probes
        )

    def search(self, kernel: str, rule: str, value: float, values: Any, *extra: Any) -> Any:
        cost = getattr(core.Cost, self.cost)
        request = core.Request(cost, getattr(core.Rule, rule), value, self.binseg, self.module)
        series, line = self.series, core.Timeline(self.series.time, self.min_size)
        return getattr(core, kernel)(line, series.offset, request, values, series.order, *extra)


@dataclass(frozen=True)
class Screened:
    arrays: Arrays
    proposed: Places
    prior: DispersionPrior


@dataclass(frozen=True)
class ChangeSearch:
    problem: SeriesProblem
    model: ChangeModel

    def screen(self, thorough: bool = False, probes: np.ndarray = _NO_PROBES) -> Screened:
        """Each gene alone. If `thorough`, theta is that of its best shape, steps or not."""
        model, problem = replace(self.model, module=False), self.problem

        def run(genes: np.ndarray, prior: DispersionPrior, label: str | None, *mode: Any) -> Any:
            priors, work = problem.priors(prior, genes), partial(model.screen, *mode)
            effort = 2 * _EFFORT[model.cost]
            blocks = problem.run(work, genes, lambda block: (priors[block],), effort, label)
            arrays, places = zip(*(part for _, part in blocks), strict=True)
            return Screened(stack(list(arrays)), Places.joined(list(places)), prior)

        prior = problem.learn_prior(
            lambda genes: run(genes, DispersionPrior(), None, True, _NO_PROBES).arrays
        )
        return run(problem.genes, prior, "Testing", thorough, probes)

    def screen_module(self, thetas: np.ndarray) -> Screened:
        """The leading principal components, which the order of the observations does not affect."""
        series = self.model.series
        values = self.problem.values(self.problem.genes)[series.order]
        if series.family != "gaussian":
            scaled = values * np.exp(series.offset.mean() - series.offset)[:, None]
            values = np.sqrt(thetas) * np.arcsinh(np.sqrt(scaled / thetas))
        values = values - values.mean(axis=0)
        noise = values
        if self.model.cost == "linear":
            time = (series.time - series.time.mean())[:, None]
            noise = values - time @ np.linalg.lstsq(time, values, rcond=None)[0]
        variances, directions = np.linalg.eigh(noise.T @ noise)
        rank = max(np.count_nonzero(variances > 1e-12 * variances[-1]), 1)
        components = values @ directions[:, -min(rank, _MODULE_COMPONENTS) :]
        plain = replace(series, family="gaussian", order=np.arange(len(values), dtype=np.int32))
        arrays, places = replace(self.model, series=plain).screen(
            False, _NO_PROBES, components, np.zeros((components.shape[1], 2))
        )
        return Screened(stack([arrays]), Places.joined([places]), DispersionPrior())

    def log_pvalues(self, screened: Screened) -> np.ndarray:
        """For any change in any view: one per gene, or one for the module."""
        model, arrays, series = self.model, screened.arrays, self.model.series
        n, inner = len(series.time), series.firsts[1:-1]
        shares = inner[(inner >= model.min_size) & (inner <= n - model.min_size)] / n
        count = n if model.module else series.noise_count(screened.prior)
        views = [
            log_step_tail(
                *(arrays[view + name][:, 0] for name in ("single_gain", "gain", "n_steps")),
                count,
                shares,
                1 + (model.cost == "linear"),
            )
            for view in ("", "spread_")
            if view + "gain" in arrays
        ]
        logs = np.reshape(views, (-1, 1)) if model.module else np.array(views)
        return log_any_of(np.fmin.reduce(logs), len(logs)) if len(logs) > 1 else logs[0]

    def search(
        self, rule: str, value: float, thetas: np.ndarray, proposed: Places | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A row per gene of its cost and penalty, and a row per segment."""

        def extra(block: slice) -> tuple[Any, ...]:
            return thetas[block], *(proposed.block(block) if proposed else (_NO_PROBES, _NO_PROBES))

        parts = self._run(partial(self.model.search, "search_changes", rule, value), extra)
        totals = np.concatenate([own for _, (own, _) in parts])
        return totals, _renumbered([(block, rows) for block, (_, rows) in parts])

    def path(self, lowest: float, highest: float, thetas: np.ndarray) -> tuple[np.ndarray, Places]:
        """A row per optimum, and its changes."""
        work = partial(self.model.search, "penalty_path", "penalty", 0.0)
        parts = self._run(work, lambda block: (thetas[block], lowest, highest))
        places = Places.joined([own for _, (_, own) in parts])
        return _renumbered([(block, rows) for block, (rows, _) in parts]), places

    def _run(self, work: Any, extra: Any) -> list[tuple[slice, Any]]:
        effort = 0 if self.model.module else _EFFORT[self.model.cost]
        return list(self.problem.run(work, self.problem.genes, extra, effort, "Searching"))


def _renumbered(parts: list[tuple[slice, np.ndarray]]) -> np.ndarray:
    """Joins tables whose first column counts genes from the start of their block."""
    for block, rows in parts:
        rows[:, 0] += block.start
    return np.concatenate([rows for _, rows in parts]) if len(parts) > 1 else parts[0][1]
