"""What every fit of curves can say about them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Generic, Literal, TypeVar, get_args

import numpy as np
import pandas as pd

from ..aliases import Band, Genes, Levels, Times
from ..data.trajectory import find_levels
from ..design.comparisons import Aligner
from ..design.contrast import Contrast
from ..design.curve import Curve
from ..design.seen import seen_span
from ..engines.estimates import Estimates
from ..messages import check_choice, check_fraction, check_whole, listing
from ..stats.clusters import cluster_profiles
from ..stats.effects import Effect
from ..stats.posterior import RaggedPosterior
from ..stats.results import ALPHA, benjamini_hochberg, long_table, side_by_side, with_shrunk_effect
from ..stats.statistic import Statistic
from ..stats.summaries import describe_curves
from ..stats.support import inverse_gram
from ..stats.testing import contrast_statistic, pointwise_effects
from ..status import Status, labels_of, unless_failed
from .comparing import Respect, between, pairs
from .fit import Fit, Links, Where
from .gene_blocks import Arrays, in_gene_blocks
from .questions import presented
from .ranking import row_columns
from .smoothed import Block, RaggedSmoothed, Smoothed, used_columns
from .study import Study

Align = Literal["extended", "absolute", "relative"]
Own = TypeVar("Own", bound=Curve)
# Points along a whole curve: for the path that a simultaneous band covers, for its shape in words,
# and for clustering.
PATH_POINTS, _SHAPE_POINTS, _PROFILE_POINTS = 60, 101, 25
_CLUSTERS = 6


class CurveFit(Fit, Generic[Own]):
    """A model that gives every gene one or more curves over time."""

    # What tables call the time, and whether contrasts weigh wiggles nearly as much as trends.
    time_name = "time"
    _has_broad_contrasts = False
    _lineage_alignment: Align = "absolute"

    def __init__(
        self, study: Study, estimates: Estimates, offset: np.ndarray, typical_offset: Any
    ) -> None:
        super().__init__(study, estimates.status, estimates.kappa, offset, typical_offset)
        self._estimates, self._arrays = estimates, estimates.arrays
        self._smoothed, self._evidence = estimates.shown, estimates.tested
        self._evidence_for_bands = estimates.tested  # It gives their degrees of freedom.
        self._change_tests: dict[tuple[str, ...], Statistic] = {}
        self._own_changes: dict[str, Statistic] = {}  # With their ranges, by the curve's label.
        self._shapes: dict[str, Arrays] = {}

    # What a model supplies.

    @property
    def _curves(self) -> list[Own]:
        raise NotImplementedError

    def _test_change(self, curves: Sequence[Own]) -> Statistic:
        """Of the null that all of these curves are flat. Its effect is not used."""
        aligner = self._aligner()
        found = [aligner.against_flat(curve) for curve in curves if np.ptp(curve.span) > 0]
        if found and not any(found):
            return Statistic.untested(self._status, Status.TOO_FEW_SAMPLES)
        return self._test_contrasts([own for own in found if own], with_effect=False)

    def _tested_together(self, curve: Own) -> list[Own]:
        """The curves whose joint test says whether a gene is clustered by this one."""
        return [curve]

    def _shape_rests_on(self, curve: Own) -> list[Own]:
        """The curves whose test says whether this one is flat."""
        return [curve]

    @property
    def _is_cyclic(self) -> bool:
        return self.settings.get("period") is not None or self.settings.get("bs") == "cc"

    def _end_state(self, curve: Own) -> float:
        """The time that stands for the curve after its end."""
        return curve.span[1]

    def _are_seen(self, curve: Own, times: np.ndarray, genes: Any) -> np.ndarray:
        """Genes by times: false beyond a gene's own values, if some of those are missing."""
        if self.dataset.missing is None:
            return np.ones((1, len(times)), dtype=bool)
        first, last = self._seen_span(curve, genes)
        if self._is_cyclic:
            return np.broadcast_to((first <= last)[:, None], (len(first), len(times)))
        return (first[:, None] <= times) & (times <= last[:, None])

    def _seen_span(self, curve: Own, genes: Any) -> tuple[np.ndarray, np.ndarray]:
        assert self.dataset.missing is not None
        return seen_span(curve.times, self.dataset.missing[curve.cells][:, self.positions[genes]])

    # What users call.

    @property
    def lineages(self) -> list[str]:
        return list(dict.fromkeys(own.lineage for own in self._curves if own.lineage is not None))

    @property
    def conditions(self) -> list[str]:
        names = (own.condition for own in self._curves)
        return list(dict.fromkeys(name for name in names if name is not None))

    @property
    def curves(self) -> pd.DataFrame:
        """A row per curve: its observations, their effective number (Kish), its span and its k."""
        rows = [
            {
                **curve.keys,
                "n_cells": len(curve.cells),
                "effective_cells": curve.effective_cells,
                "start": curve.span[0],
                "end": curve.span[1],
                "k": curve.size,
            }
            for curve in self._curves
        ]
        return self._dated(pd.DataFrame(rows))

    def select_curves(
        self, lineages: Levels | None = None, conditions: Levels | None = None
    ) -> list[Own]:
        """The curves of these lineages and conditions, in the order given; by default, all."""
        wanted: list[list[Any]] = [
            [known[i] for i in find_levels(what, known, given)] or [None]
            for what, known, given in (
                ("lineage", self.lineages, lineages),
                ("condition", self.conditions, conditions),
            )
        ]
        known_curves = {(curve.lineage, curve.condition): curve for curve in self._curves}
        keys = [(lineage, condition) for lineage in wanted[0] for condition in wanted[1]]
        chosen = [known_curves[key] for key in keys if key in known_curves]
        if not chosen:
            raise ValueError(f"No cell is on lineage {listing(wanted[0])} in {listing(wanted[1])}.")
        return chosen

    @presented
    def derivative(
        self,
        times: Times | None = None,
        genes: Genes | None = None,
        *,
        lineages: Levels | None = None,
        conditions: Levels | None = None,
        n_points: int = 100,
        level: float = 0.95,
        band: Band = "pointwise",
    ) -> pd.DataFrame:
        """How fast each gene changes. The options are as in `predict`.

        Returns
        -------
        A row per gene, curve and time. `derivative` is the log2 fold change, or the change of a
        Gaussian value, per unit of time. It has its `se`, `lower` and `upper`.

        Examples
        --------
        >>> slopes = fit.derivative(genes="gene_1", band="simultaneous")
        >>> rising = slopes.query("lower > 0")
        """
        check_fraction("level", level)
        check_choice("band", band, get_args(Band))
        chosen = self.find_genes(genes)
        where = self._where(times, None, lineages, conditions, n_points)
        places, blocks = self._curve_blocks(where, slopes=True)

        def at_places(own: np.ndarray) -> tuple[pd.DataFrame, Arrays]:
            smoothed = self._smoothed_of(own)
            slopes = smoothed.evaluate(blocks, len(places), level, band)
            for block, (curve, at) in zip(blocks, self._times_by_curve(where), strict=True):
                slopes.link[:, block.members] += curve.redrawing(smoothed.posterior.mean, at, True)
                slopes.link[:, block.members] += np.where(self._are_seen(curve, at, own), 0, np.nan)
            numbers = np.array([slopes.link, slopes.se, *slopes.bounds()])
            numbers *= self._family.effect_factor
            return places, dict(zip(("derivative", "se", "lower", "upper"), numbers, strict=True))

        return long_table(self._gene_index[chosen], *in_gene_blocks(at_places, chosen))

    @presented
    def difference(
        self,
        genes: Genes | None = None,
        *,
        between: Respect | None = None,
        times: Times | None = None,
        align: Align | None = None,
        lineages: Levels | None = None,
        conditions: Levels | None = None,
        n_points: int = 100,
        level: float = 0.95,
        band: Band = "pointwise",
    ) -> pd.DataFrame:
        """When do two curves differ, and by how much?

        This is the contrast that the tests use, so it is less smooth than `predict`. A pointwise
        band excludes 0 where the test of that one point is significant.

        Parameters
        ----------
        between
            "condition" (the default, if there are any) or "lineage".
        align
            "absolute" compares equal times, and "relative" equal fractions of the spans.
            "extended", the default between lineages, goes on against the end of the shorter one.

        Returns
        -------
        A row per gene, `comparison` and time, with the effect, its `se`, `lower` and `upper`.

        Examples
        --------
        >>> fit.difference("gene_1", band="simultaneous").query("lower > 0 or upper < 0")
        """
        respect = between or ("condition" if self.conditions or not self.lineages else "lineage")
        check_choice("between", respect, get_args(Respect))
        check_choice("band", band, get_args(Band))
        check_fraction("level", level)
        align = align or (self._lineage_alignment if respect == "lineage" else "absolute")
        if align == "extended" and respect == "condition":
            raise ValueError(
                "Conditions are compared at the times that they share, not 'extended'."
            )
        if len(self._curves) == 1:
            raise ValueError("This fit has one curve for each gene, so there is no difference.")
        chosen = self.find_genes(genes)
        where = self._where(times, None, lineages, conditions, n_points)
        differences = list(self._differences(respect, align, where))
        if not differences:
            raise ValueError(
                f"No two {respect}s overlap in time, so there is no difference to give."
            )
        places = pd.concat(
            pd.DataFrame({"comparison": name, self.time_name: clock})
            for name, _, clock, _, _ in differences
        )

        def at_places(own: np.ndarray) -> tuple[pd.DataFrame, Arrays]:
            known, parts = (self._evidence[own], self._support_of(own), level, band), []
            for _, pair, clock, contrast, whole in differences:
                found = pointwise_effects(contrast, whole, *known).as_array()
                is_seen = np.all([self._are_seen(curve, clock, own) for curve in pair], axis=0)
                parts.append(np.where(is_seen, found, np.nan))
            return places, Effect(*np.concatenate(parts, axis=2)).columns(self._family)

        return long_table(self._gene_index[chosen], *in_gene_blocks(at_places, chosen))

    @presented
    def describe(self, genes: Genes | None = None, *, alpha: float = 0.05) -> pd.DataFrame:
        """Each curve in a few numbers and words.

        Parameters
        ----------
        alpha
            A curve is "flat" unless its own test of change has `padj` below this, as in `table`.

        Returns
        -------
        A row per gene and curve. `dynamic_range` is the log2 ratio of its highest point to its
        lowest. `peak_time` and `peak_count` are of the highest, and `onset` is when it first moves
        by a fifth of its range. `direction` is "up", "down", "transient", "dip" or "flat", `timing`
        is "early", "mid" or "late", and `label` joins the two. On a cycle, `direction` is
        "cyclic" or "flat", `label` is such as "late peak", and `onset` follows the trough.

        Examples
        --------
        >>> fit.describe()["label"].value_counts()
        """
        check_fraction("alpha", alpha)
        chosen, curves = self.find_genes(genes), self.select_curves()
        smoothed, status, parts = self._smoothed_of(chosen), labels_of(self._status[chosen]), []
        for curve in curves:
            if genes is None and (effect := self._change_statistic([curve], 0, 0.95).effect):
                reach = effect.value
            else:
                reach = smoothed.range(self._shown_rows(curve, curve.range_times)).effect.value
            is_usual = genes is None and alpha == ALPHA
            shape = self._usual_shape(curve) if is_usual else self._shape(curve, chosen, alpha)
            parts.append(
                {"dynamic_range": reach * self._family.effect_factor, **shape, "status": status}
            )
        return long_table(self._gene_index[chosen], _keys_of(curves), side_by_side(parts))

    @presented
    def cluster(
        self,
        n_clusters: int = _CLUSTERS,
        genes: Genes | None = None,
        *,
        lineages: Levels | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Group genes by the shape of their curves, the same way on every run.

        Returns
        -------
        A row per gene. Each `cluster` is numbered from 1, in the order of the clusters' peaks. A
        gene that failed, or whose change has `padj` of `alpha` or more, has none and a `status`.

        Examples
        --------
        >>> modules = fit.cluster(4)
        >>> gc.pl.clusters(fit, modules)
        """
        check_fraction("alpha", alpha)
        check_whole("n_clusters", n_clusters, 1, 1000)
        chosen, curves = self.find_genes(genes), self.select_curves(lineages)
        groups = [curves] if lineages is None else map(self._tested_together, curves)
        moving = np.any([self._changes(group, alpha) for group in groups], axis=0)[chosen]
        if moving.sum() < n_clusters:
            raise ValueError(f"{moving.sum()} genes change, too few for {n_clusters} clusters.")
        clusters = pd.array([None] * len(chosen), dtype="Int64")
        profiles = self.profiles(curves, chosen[moving], _PROFILE_POINTS)
        clusters[moving] = cluster_profiles(profiles, n_clusters)
        status = labels_of(unless_failed(self._status[chosen], Status.FLAT, ~moving))
        return pd.DataFrame({"cluster": clusters, "status": status}, self._gene_index[chosen])

    def profiles(self, curves: Sequence[Curve], genes: np.ndarray, n_points: int) -> np.ndarray:
        """Genes by curves by points: each gene's curves, standardised together."""
        links = np.stack([self._even_links(own, genes, n_points) for own in curves], axis=1)
        if self._family.has_counts:
            # How far below 2% of its peak a gene falls is noise.
            links = np.logaddexp(links, links.max(axis=(1, 2), keepdims=True) + np.log(0.02))
        links -= links.mean(axis=(1, 2), keepdims=True)
        return links / (links.std(axis=(1, 2), keepdims=True) + 1e-12)

    def links(self, curve: Curve, times: np.ndarray, genes: Any = slice(None)) -> np.ndarray:
        """One smoothed curve as genes by times; `genes` are rows of `fit.genes`."""
        rows = self._shown_rows(curve, times)
        columns = used_columns(rows)
        mean = self._smoothed.mean[genes]
        return mean[:, columns] @ rows[:, columns].T + curve.redrawing(mean, times)

    # Curves and bands.

    def _predict(
        self, genes: np.ndarray, where: Where, level: float, band: Band
    ) -> tuple[pd.DataFrame, Links]:
        places, blocks = self._curve_blocks(where)
        return places, self._smoothed_of(genes).evaluate(blocks, len(places), level, band)

    def _curve_blocks(self, where: Where, slopes: bool = False) -> tuple[pd.DataFrame, list[Block]]:
        tables, blocks, start, n_columns = [], [], 0, self._smoothed.mean.shape[1]
        for curve, times in self._times_by_curve(where):
            rows_at = curve.slope_rows if slopes else curve.shown_rows
            whole = rows_at(curve.grid(PATH_POINTS), n_columns)
            members, rows = start + np.arange(len(times)), rows_at(times, n_columns)
            links = self._shown_rows(curve, curve.grid(PATH_POINTS)) if slopes else whole
            blocks.append(
                Block(members, rows, whole, links if self._is_band_unsmoothed(links) else None)
            )
            tables.append(pd.DataFrame({**curve.keys, self.time_name: times}))
            start += len(times)
        return pd.concat(tables, ignore_index=True), blocks

    def _is_band_unsmoothed(self, whole: np.ndarray) -> bool:
        """Whether the curve with these rows has its simultaneous band from the unsmoothed fit."""
        return False

    def _as_tested(self, rows: np.ndarray) -> np.ndarray:
        """Rows over the smoothed fit's coefficients, as rows over those that tests use."""
        return rows

    def _times_by_curve(self, where: Where) -> Iterator[tuple[Own, np.ndarray]]:
        curves, newdata = self.select_curves(where.lineages, where.conditions), where.newdata
        if newdata is None:
            for curve in curves:
                yield curve, curve.grid(where.n_points) if where.times is None else where.times
            return
        keys = [key for key in curves[0].keys if key in newdata]
        if "time" not in newdata:
            raise ValueError("newdata needs a column 'time', and replaces times=.")
        if others := newdata.columns.difference(["time", *keys]).tolist():
            raise ValueError(
                f"newdata cannot set {listing(others)}: curves are given at average covariates."
            )
        for key in keys:
            known = self.lineages if key == "lineage" else self.conditions
            find_levels(key, known, newdata[key].unique())
        for curve in curves:
            rows = (newdata[keys].astype(str) == [curve.keys[key] for key in keys]).all(axis=1)
            if rows.any():
                yield curve, self._as_times(newdata["time"][rows.to_numpy()])

    def _smoothed_of(self, genes: slice | np.ndarray = slice(None)) -> Smoothed:
        kind = RaggedSmoothed if isinstance(self._smoothed, RaggedPosterior) else Smoothed
        evidence, support = self._evidence_for_bands[genes], self._support and self._support[genes]
        return kind(self._smoothed[genes], evidence, support, self._as_tested)

    def _shown_rows(self, curve: Curve, times: np.ndarray) -> np.ndarray:
        return curve.shown_rows(times, self._smoothed.mean.shape[1])

    def _inverse_gram(self) -> np.ndarray:
        n_tested = self._evidence.posterior.mean.shape[1]
        gram = np.zeros((n_tested, n_tested))
        for curve in self._curves:
            times, mass = curve.binned()
            rows = curve.coarse_rows(times, n_tested)
            columns = used_columns(rows)
            gram[np.ix_(columns, columns)] += rows[:, columns].T * mass @ rows[:, columns]
        return inverse_gram(gram)

    def _surplus(self, totals: np.ndarray) -> np.ndarray:
        expected = np.zeros(len(totals))
        for curve in self._curves:
            times, mass = curve.summarised()
            expected += (
                self._family.mean(self.links(curve, times) + self.typical_offset[:, None]) @ mass
            )
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.nan_to_num(np.log(totals / expected), posinf=0).clip(min=0)

    def _differences(
        self, respect: Respect, align: Align, where: Where
    ) -> Iterator[tuple[str, list[Own], np.ndarray, Contrast, np.ndarray]]:
        """For each pair: its name and curves, its times, its contrast there, and all its rows."""
        aligner = self._aligner(align)
        for pair in pairs(respect, self.select_curves(where.lineages, where.conditions)).values():
            for comparison in between(respect, pair, strict=False):
                if (overlap := aligner.overlap(comparison)) is None:
                    continue
                clock, path = (
                    pair[0].grid_over(overlap, size)
                    if align != "relative"
                    else np.linspace(*overlap, size)
                    for size in (where.n_points, PATH_POINTS)
                )
                clock = clock if where.times is None else where.times
                plus, minus = aligner.sides(comparison, clock)
                contrast = replace(Contrast.of_point("", plus[0], minus[0]), plus=plus, minus=minus)
                whole = np.subtract(*aligner.sides(comparison, path))
                yield comparison.name, pair, clock, contrast, whole

    # Tests.

    def _aligner(self, align: str = "absolute", broad: bool = False) -> Aligner:
        check_choice("align", align, get_args(Align))
        n_tested = self._evidence.posterior.mean.shape[1]
        ends: dict[Curve, float] | None = None
        if align == "extended":
            ends = {curve: self._end_state(curve) for curve in self._curves}
        return Aligner(n_tested, align == "relative", broad or self._has_broad_contrasts, ends)

    def _test_contrasts(
        self,
        contrasts: Sequence[Contrast],
        min_log2_fold_change: float = 0.0,
        level: float = 0.95,
        with_effect: bool = True,
    ) -> Statistic:
        threshold = self._link_threshold(min_log2_fold_change)
        own = self._own_test(contrasts) if contrasts else None
        if own and not (with_effect or threshold):
            return own
        fit = self._evidence, self._status, self._support
        return contrast_statistic(
            contrasts, *fit, threshold, level, with_effect, own, self._study.scheduler
        )

    def _own_test(self, contrasts: Sequence[Contrast]) -> Statistic | None:
        """If the engine has a better test than that of the estimates and their covariance."""
        return None

    def _change(self, curves: Sequence[Own]) -> Statistic:
        """Remembered, because shapes, clusters and directions all rest on it."""
        key = tuple(curve.label for curve in curves)
        if key not in self._change_tests:
            self._change_tests[key] = self._test_change(curves)
        return self._change_tests[key]

    def _changes(self, curves: Sequence[Own], alpha: float) -> np.ndarray:
        return benjamini_hochberg(np.exp(self._change(curves).log_pvalue)) < alpha

    def _with_range(
        self, statistic: Statistic, curves: Sequence[Own], min_log2_fold_change: float, level: float
    ) -> Statistic:
        rows = {curve.label: self._shown_rows(curve, curve.range_times) for curve in curves}
        threshold = self._link_threshold(min_log2_fold_change)
        return self._smoothed_of().with_largest_range(statistic, rows, threshold, level)

    def _change_statistic(
        self, curves: Sequence[Own], min_log2_fold_change: float, level: float
    ) -> Statistic:
        """Does any of these curves change? The effect is the largest range, which has no sign."""
        is_plain = (len(curves), min_log2_fold_change, level) == (1, 0, 0.95)
        if is_plain and curves[0].label in self._own_changes:
            return self._own_changes[curves[0].label]
        found = self._with_range(self._change(curves), curves, min_log2_fold_change, level)
        if is_plain:  # Tests of each curve, the ranked table and `describe` all ask for it.
            self._own_changes[curves[0].label] = found
        return found

    def _with_directions(self, statistic: Statistic, curves: Sequence[Own]) -> Statistic:
        names = ["direction"] if len(curves) == 1 else [f"direction_{own.label}" for own in curves]
        directions = map(self._direction, curves)
        return replace(statistic, columns=dict(zip(names, directions, strict=True)))

    def _direction(self, curve: Own) -> np.ndarray:
        """Most genes are flat, and need no curve to say so."""
        tested = self._shape_rests_on(curve)
        is_flat = ~self._changes(tested, ALPHA) & ~np.isnan(self._change(tested).log_pvalue)
        directions = np.full(len(is_flat), "flat", dtype=object)
        directions[~is_flat] = self._shape(curve, np.flatnonzero(~is_flat), ALPHA)["direction"]
        return directions

    # Summaries.

    def _even_links(self, curve: Curve, genes: np.ndarray, n_points: int) -> np.ndarray:
        """At evenly spaced times. A curve that has only a few is joined by straight lines."""
        times, even = curve.grid(n_points), np.linspace(*curve.span, n_points)
        shares = np.array([np.interp(even, times, unit) for unit in np.eye(len(times))])
        return self.links(curve, times, genes) @ shares

    def _shape(self, curve: Own, genes: np.ndarray, alpha: float) -> Arrays:
        """It is flat unless its own test is significant."""
        times = curve.grid(_SHAPE_POINTS)
        is_moving = self._changes(self._shape_rests_on(curve), alpha)

        def described(own: np.ndarray) -> tuple[None, Arrays]:
            links = self.links(curve, times, own)
            if support := self._support_of(own):
                links = np.minimum(links, support.ceiling)
            counts = self._family.mean(links + self.typical_offset[own, None])
            if self.dataset.missing is not None:
                counts[~self._are_seen(curve, curve.times, own).any(axis=1)] = np.nan
            return None, describe_curves(times, counts, is_moving[own], self._is_cyclic)

        return in_gene_blocks(described, genes)[1]

    def _usual_shape(self, curve: Own) -> Arrays:
        """Of all genes. Remembered, because the ranked table and `describe` both ask for it."""
        if curve.label not in self._shapes:
            self._shapes[curve.label] = self._shape(curve, self.find_genes(None), ALPHA)
        return self._shapes[curve.label]

    def _table_rows(self) -> pd.DataFrame:
        curves, parts = self.select_curves(), []
        mean = self._mean_at_typical_depth(np.unique(np.concatenate([own.cells for own in curves])))
        for curve in curves:
            change = self._change_statistic([curve], 0, 0.95)
            row = row_columns(with_shrunk_effect(self._test_table(change)), curve.label, mean)
            shape, status = self._usual_shape(curve), row.pop("status")
            peak = {name: shape[name] for name in ("direction", "peak_time", "peak_count")}
            parts.append({**row, "shape": shape["label"], **peak, "status": status})
        table = long_table(self._gene_index, _keys_of(curves), side_by_side(parts))
        clusters = pd.array([None] * len(self._status), dtype="Int64")
        if n_moving := self._changes(curves, ALPHA).sum():
            clusters = self.cluster(min(_CLUSTERS, n_moving))["cluster"].array
        table.insert(table.columns.get_loc("status"), "cluster", clusters.repeat(len(curves)))
        return table

    def _mean_at_typical_depth(self, used: np.ndarray | slice) -> np.ndarray:
        """`fit.genes` has the raw mean, which is at the mean depth of the observations used."""
        offset = self.offset[used]
        excess = self._family.link(self._family.mean(offset - offset.mean()).mean())
        return self._family.shifted(self._arrays["mean"][:, 0], excess)

    def _likelihood_columns(self, n_parameters: np.ndarray) -> dict[str, np.ndarray]:
        """The columns that `fit.genes` starts with."""
        arrays, spread = self._arrays, self._family.spread_columns(self._kappa)
        return {
            "n_detected": arrays["n_detected"][:, 0].astype(int),
            "mean": arrays["mean"][:, 0],
            **spread,
            "edf": arrays["edf"].sum(axis=1),
            "loglik": arrays["loglik"][:, 0],
            "aic": 2 * (n_parameters + len(spread) - arrays["loglik"][:, 0]),
        }

    def _design_summary(self) -> dict[str, Any]:
        return {"curves": self.clock.without_dates(self.curves).rename(index=str)}


def _keys_of(curves: Sequence[Curve]) -> pd.DataFrame:
    return pd.DataFrame([curve.keys for curve in curves], index=range(len(curves)))
