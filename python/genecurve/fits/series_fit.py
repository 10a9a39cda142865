"""What the fits of steps, bends and shapes share."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..aliases import Band, Data, Genes
from ..data.gather import Arrays
from ..engines.series.adjust import covariate_shifts
from ..engines.series.judge import Verdict
from ..engines.series.problem import SeriesProblem
from ..engines.series.series import Series
from ..quality.labelling import Labelling
from ..stats.bands import critical_values
from ..stats.dispersion_prior import DispersionPrior
from ..stats.effects import Effect, Side, clipped, floored
from ..stats.results import with_shrunk_effect
from ..stats.stretches import Stretches
from ..stats.summaries import describe_curves
from ..status import Status
from .fit import Fit, Links, Residual, Where
from .questions import Question
from .study import Study

RANGE_COMPARISON = "highest vs lowest"
_DESCRIBED_POINTS = 100
# The mean of a gene that is off, in reads: zero to any reader, but with a finite log.
_NO_READS = 1e-12


class Headline(NamedTuple):
    """Each gene's main step, bend or change, which is its row of `table`."""

    effect: Effect
    comparison: str
    time: np.ndarray  # Of the step or bend, if there is one.
    is_moving: np.ndarray


class Envelope(Links):
    """Links whose band also covers those of `rivals`: other curves that the data allow."""

    rivals: Iterator[Links]


def study_of(problem: SeriesProblem) -> Study:
    return Study(problem.dataset, problem.genes, problem.series.family, problem.notes)


class SeriesFit(Fit):
    """One curve in time for each gene.

    Methods take `genes`, some rows of the fit, and `times`, which has a row for each of those
    genes or one row for all.
    """

    _ranks_by_tests = False
    _time_columns = ("time", "first_time", "last_time", "breakpoint", "peak_time", "change_time")

    def __init__(self, study: Study, series: Series, arrays: Arrays) -> None:
        self.series, self._arrays = series, arrays
        status = arrays["status"][:, 0].astype(int)
        kappa = arrays["kappa"][:, 0] if "kappa" in arrays else np.full(len(status), np.nan)
        super().__init__(study, status, kappa, series.offset, series.typical_offset)
        self._inflation = (
            arrays["inflation"][:, 0] if "inflation" in arrays else np.ones(len(status))
        )

    # What a model supplies.

    @abstractmethod
    def _link(self, genes: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The curve alone, at offset 0."""

    @abstractmethod
    def _curve(self, genes: np.ndarray, times: np.ndarray) -> Side:
        """The curve with its SEs and leverages."""

    @abstractmethod
    def _critical(self, genes: np.ndarray, level: float, band: Band) -> np.ndarray:
        """Per gene, the multiple of the SE that gives the band."""

    @abstractmethod
    def _extreme_times(self, genes: np.ndarray) -> np.ndarray:
        """Genes by two: when the curve is lowest, and when it is highest."""

    def _rivals(self, genes: np.ndarray, times: np.ndarray) -> Iterator[Side]:
        """Other curves that the data allow, with NaN where they do not."""
        return iter(())

    # What users call.

    def residuals(
        self, genes: Genes | None = None, kind: Residual = "pearson", *, data: Data | None = None
    ) -> pd.DataFrame:
        table = super().residuals(genes, kind, data=data)
        return table if kind == "response" else table.mul(np.sqrt(self.series.weights), axis=0)

    residuals.__doc__ = Fit.residuals.__doc__

    def table(self, tests: Mapping[str, pd.DataFrame] | None = None) -> pd.DataFrame:
        """The supplementary table of a paper, ranked so that clear, large changes come first.

        Parameters
        ----------
        tests
            Results of this fit by name, in place of the model's standard tests.

        Returns
        -------
        A row per gene. `comparison` names its effect: the clearest step, the clearest bend, or the
        range of the best shape. The effect's `se`, `lower` and `upper` follow, then the shrunken
        effect and any p-values. `shape`, `direction`, `peak_time` and `peak_count` describe the
        curve, and `change_time` is the time of that step or bend. `mean` is the gene's count at
        the typical depth.

        Examples
        --------
        >>> fit.table().to_csv("supplement.tsv", sep="\\t", index=False)
        """
        return self._ranked(tests).reset_index(drop=True)

    def _ranked(self, tests: Mapping[str, pd.DataFrame] | None = None) -> pd.DataFrame:
        # Without p-values, the ranking alone would leave failed genes among the flat ones.
        table = super()._ranked(tests)
        return table.sort_values(self.effect_name, key=pd.isna, kind="stable")

    def _labelling(self) -> Labelling:
        series = self.series
        labels = pd.DataFrame({series.time_name: series.time})
        labelling = Labelling(series.order, labels, series.offset, time=series.time_name)
        # A series keeps only codes of its subjects, and a saved one not even those.
        name, obs = self.settings.get("subject"), self.dataset.observations.obs
        if isinstance(name, str) and name in obs:
            return labelling.with_subject(name, obs[name].array[series.order])
        if series.subjects is not None:
            return labelling.with_subject("subject", series.subjects + 1)
        return labelling

    # Curves and bands.

    def _predict(
        self, genes: np.ndarray, where: Where, level: float, band: Band
    ) -> tuple[pd.DataFrame, Links]:
        times, (first, last) = self._times_of(where), self.series.time[[0, -1]]
        inside = np.where((first <= times) & (times <= last), times, first)[None]
        is_inside = (self._spans[genes, :1] <= times) & (times <= self._spans[genes, 1:])
        level_variance = (
            self._arrays["level_variance"][genes] if "level_variance" in self._arrays else None
        )
        critical = self._critical(genes, level, band)[:, None]

        def links(curve: Side) -> Links:
            link = np.where(is_inside, curve.link, np.nan)
            se = curve.se if level_variance is None else np.sqrt(curve.se**2 + level_variance)
            return Links(link, se, critical, curve.leverages)

        envelope = Envelope(*links(self._curve(genes, inside)))
        envelope.rivals = map(links, self._rivals(genes, inside))
        return pd.DataFrame({"time": times}), envelope

    def _times_of(self, where: Where) -> np.ndarray:
        if where.lineages is not None or where.conditions is not None:
            raise ValueError(
                "Steps, bends and shapes have one curve for each gene, so they take no lineages= "
                "or conditions=. Fit with condition= to give each condition its own."
            )
        if where.newdata is not None:
            if list(where.newdata) != [name := self.series.time_name]:
                raise ValueError(f"Give times=, or newdata= with the one column {name!r}.")
            return self._as_times(where.newdata[name])
        return self._even_times(where.n_points) if where.times is None else where.times

    def _even_times(self, n_points: int) -> np.ndarray:
        return np.linspace(self.series.time[0], self.series.time[-1], n_points)

    def _band_columns(self, genes: np.ndarray, links: Links) -> dict[str, np.ndarray]:
        assert isinstance(links, Envelope)
        columns = super()._band_columns(genes, links)
        widen = {"lower": np.fmin, "count_lower": np.fmin, "upper": np.fmax, "count_upper": np.fmax}
        for rival in links.rivals:
            theirs = super()._band_columns(genes, rival)
            columns |= {name: outer(columns[name], theirs[name]) for name, outer in widen.items()}
        if (support := self._support_of(genes)) is not None:
            # A straight line through a step overshoots, and its SE does not show that.
            highest = support.ceiling + links.critical / np.sqrt(1 + support.total[:, None])
            for name, offset in (("upper", 0), ("count_upper", self.typical_offset[genes, None])):
                columns[name] = np.minimum(columns[name], self._family.mean(highest + offset))
        return columns

    def _band_critical(
        self, n_parameters: np.ndarray, df: np.ndarray, level: float, band: Band
    ) -> np.ndarray:
        """Levels, lines and polynomials turn by at most pi for each parameter after the first."""
        length = np.pi * (n_parameters - 1) if band == "simultaneous" else None
        return critical_values(level, df, length)

    def _residual_df(self, genes: np.ndarray, n_parameters: np.ndarray) -> np.ndarray:
        count = self.series.noise_count(DispersionPrior()) - self.series.covariates.shape[1]
        return np.maximum(count - self._n_missing[genes] - n_parameters, 1)

    def _finite(self, link: np.ndarray) -> np.ndarray:
        if not self._family.has_counts:
            return link
        return np.maximum(link, np.log(_NO_READS) - self.series.typical_offset)

    @cached_property
    def _whole_stretches(self) -> Stretches:
        return Stretches(self.series.time, self.series.weights, self._family.mean(self.offset))

    def _stretches(self, genes: np.ndarray) -> Stretches:
        if self._seen is None:
            return self._whole_stretches
        return Stretches(self.series.time, self.series.weights * self._seen[genes], self.offset)

    def _level_variances(
        self, genes: np.ndarray, link: np.ndarray, start: np.ndarray, stop: np.ndarray
    ) -> np.ndarray:
        """Of a link that is the level of the observations from `start` up to `stop`."""
        dispersion = self._family.dispersion(self._kappa[genes, None])
        if not self._family.has_counts:
            return dispersion * self._stretches(genes).leverages(start, stop)
        mean = self._family.mean(self._finite(link))
        return self._stretches(genes).log_variances(start, stop, mean, dispersion)

    def _inverse_gram(self) -> np.ndarray:
        """None is shared: each gene's leverages follow its own segments."""
        return np.empty((0, 0))

    # Observations.

    @property
    def _shown_observations(self) -> np.ndarray:
        return self.series.order

    @cached_property
    def _seen(self) -> np.ndarray | None:
        """Genes by observations, if any value is missing."""
        missing = self.dataset.missing
        return None if missing is None else ~missing[np.ix_(self.series.order, self.positions)].T

    @cached_property
    def _n_missing(self) -> np.ndarray:
        return np.zeros(len(self._status), int) if self._seen is None else (~self._seen).sum(axis=1)

    @cached_property
    def _spans(self) -> np.ndarray:
        """Genes by two: the first and last times at which each has a value."""
        time = self.series.time
        if self._seen is None:
            return np.broadcast_to(time[[0, -1]], (len(self._status), 2))
        spans = np.column_stack(
            [time[self._seen.argmax(axis=1)], time[::-1][self._seen[:, ::-1].argmax(axis=1)]]
        )
        return np.where(spans[:, :1] < spans[:, 1:], spans, time[[0, -1]])

    def _shifts(self, genes: np.ndarray) -> np.ndarray:
        shifts = super()._shifts(genes)
        if self.series.covariates.size == 0:
            return shifts
        link = self._link(genes, self.series.time[None]).T + self.offset[:, None]
        return shifts + covariate_shifts(self.series, self._values(genes), link, self._kappa[genes])

    def _typical_means(self, genes: np.ndarray) -> np.ndarray:
        link = self._link(genes, self.series.time[None]).T
        return self._family.mean(link + self.typical_offset[genes])

    def _means(self, genes: np.ndarray) -> np.ndarray:
        return self._family.shifted(self._typical_means(genes), -self._shifts(genes))

    # Effects and tables.

    def _raised(self, genes: np.ndarray, side: Side) -> Side:
        """A mean below half a read becomes half a read, with the SE that goes with that."""
        if (support := self._support_of(genes)) is None:
            return side
        link = np.minimum(np.maximum(side.link, support.floor(side.leverages)), support.ceiling)
        at_half_a_read = np.sqrt(2 + support.dispersion[:, None] * side.leverages)
        return Side(link, np.where(link > side.link, at_half_a_read, side.se), side.leverages)

    def _difference(
        self, genes: np.ndarray, plus: Side, minus: Side, level: float, independent: bool
    ) -> Effect:
        """Between two means of each of these genes, whose arrays have one column."""
        first, second = self._raised(genes, plus), self._raised(genes, minus)
        # The sum of two SEs bounds that of the difference, whatever their correlation.
        se = np.hypot(first.se, second.se) if independent else first.se + second.se
        critical = self._critical(genes, level, "pointwise")
        effect = Effect.wald(first.link - second.link, se, critical[:, None])
        if (support := self._support_of(genes)) is not None:
            # The interval is centred on what the counts allow, so a few reads never look clear.
            effect = Effect.wald(clipped(effect, support).value, se, critical[:, None])
            effect = floored(clipped(effect, support), plus, minus, None, support, critical)
        return Effect(*effect.as_array()[..., 0])

    def _range(self, genes: np.ndarray) -> Effect:
        """From each curve's lowest point to its highest. It is never negative."""
        lowest, highest = (self._curve(genes, own[:, None]) for own in self._extreme_times(genes).T)
        change = self._difference(genes, highest, lowest, 0.95, independent=False).as_array()
        return Effect(*np.where(self._status[genes] == Status.OK, np.maximum(change, 0), np.nan))

    def _no_change(self, se: np.ndarray, gain: np.ndarray | float, level: float) -> Effect:
        """For all genes, the effect of a step or bend that was not fitted.

        It is zero, but its interval allows for the deviance that fitting one would have gained.
        """
        critical = self._critical(np.arange(len(se)), level, "pointwise")
        effect = Effect.wald(0 * se, with_unfitted(se, gain), critical)
        return clipped(effect, self._support)

    def _main_changes(
        self,
        owners: np.ndarray,
        effects: Effect,
        times: np.ndarray,
        otherwise: Effect,
        is_contrary: np.ndarray | bool = False,
    ) -> tuple[Effect, np.ndarray]:
        """Each gene's change whose interval is furthest from zero, and its time.

        A contrary change is chosen only if the gene has no other.
        """
        least = np.maximum(effects.lower, -effects.upper)
        order = np.lexsort((np.where(is_contrary, np.inf, -least), owners))
        genes, first = np.unique(owners[order], return_index=True)
        main, time = otherwise.as_array(), np.full(len(self._status), np.nan)
        main[:, genes], time[genes] = effects.as_array()[:, order[first]], times[order[first]]
        return Effect(*np.where(self._status == Status.OK, main, np.nan)), time

    def _headline_rows(self, headline: Headline) -> pd.DataFrame:
        """The rows of `table`."""
        rows = pd.DataFrame({"gene": self._gene_index, "comparison": headline.comparison})
        totals = self.dataset.matrix.gene_totals[self._study.positions]
        if "total" in self._arrays:  # Of these observations alone.
            totals = self._arrays["total"][:, 0]
        if self._family.has_counts:
            rows["mean"] = (
                totals / self._family.mean(self.offset - self.series.typical_offset).sum()
            )
        rows = with_shrunk_effect(rows.assign(**headline.effect.columns(self._family)))
        tested = [name for name in ("pvalue", "log10_pvalue", "padj") if name in self.genes]
        return rows.assign(
            **{name: self.genes[name].to_numpy() for name in tested},
            **self._described(headline.is_moving),
            change_time=headline.time,
            status=self.genes["status"].to_numpy(),
        )

    def _described(self, is_moving: np.ndarray) -> dict[str, np.ndarray]:
        genes = np.arange(len(self._status))
        # An even grid alone could miss a short pulse.
        extremes = self._extreme_times(genes)
        grid = np.tile(self._even_times(_DESCRIBED_POINTS), (len(genes), 1))
        link = self._link(genes, np.sort(np.hstack([grid, extremes])))
        if self._support is not None:
            link = np.minimum(link, self._support.ceiling)
        link[self._status != Status.OK] = np.nan
        counts = self._family.mean(link + self.typical_offset[:, None])
        words = describe_curves(np.arange(link.shape[1]), counts, is_moving)
        return {
            "shape": words["label"],
            "direction": words["direction"],
            "peak_time": np.where(is_moving & ~np.isnan(link[:, 0]), extremes[:, 1], np.nan),
            "peak_count": words["peak_count"],
        }

    def _has_verdict(self, *verdicts: Verdict) -> np.ndarray:
        """False for every gene of a fit that was not judged."""
        if "verdict" not in self._arrays:
            return np.zeros(len(self._status), bool)
        return np.isin(self._arrays["verdict"][:, 0], verdicts)

    def _noise_column(self) -> dict[str, np.ndarray]:
        return self._family.spread_columns(self._kappa) if self._family.has_counts else {}

    def _standard_questions(self) -> dict[str, Question]:
        return {}


def with_unfitted(se: np.ndarray, gain: np.ndarray | float) -> np.ndarray:
    """Adds the bias of leaving out a term that would gain this deviance: its root, in SEs."""
    return se * np.sqrt(1 + np.maximum(gain, 0))


def extreme_times(times: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Genes by two: of these times, the first with the lowest link and with the highest."""
    columns = np.column_stack([links.argmin(axis=1), links.argmax(axis=1)])
    return np.take_along_axis(np.broadcast_to(times, links.shape), columns, axis=1)


def rows_of(times: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The chosen genes' times, of which one row may stand for all."""
    return times if len(times) == 1 else times[chosen]
