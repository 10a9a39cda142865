"""The methods that every fit has, with one signature and one meaning."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
import pandas as pd

from ..aliases import Band, Data, Genes, Levels, Times
from ..data.blocks import slices
from ..data.clock import Clock
from ..data.dataset import Dataset
from ..data.genes import find_genes
from ..data.matrix import Matrix
from ..families import FAMILIES
from ..memory import explaining_memory
from ..messages import check_choice, check_fraction, check_whole
from ..saving.counts import Source
from ..stats.results import long_table
from ..stats.statistic import Statistic
from ..stats.support import Support
from ..status import labels_of
from .gene_blocks import Arrays, in_gene_blocks
from .outputs import Outputs
from .questions import presented
from .ranking import check_rows, ranked_table
from .set_members import SetMembers
from .settings import Call
from .study import Study

Residual = Literal["pearson", "deviance", "whitened", "response"]
MOST_POINTS = 10**6
_VALUES_PER_BLOCK = 2**18
# Each block evaluates the observations' rows again.
_FEWEST_GENES_PER_BLOCK = 64


class Where(NamedTuple):
    """The options of `predict` that say where."""

    times: np.ndarray | None
    newdata: pd.DataFrame | None
    lineages: Levels | None
    conditions: Levels | None
    n_points: int


class Links(NamedTuple):
    """Genes by places, at offset 0. All but `link` may be anything that broadcasts to it."""

    link: np.ndarray
    se: np.ndarray
    critical: np.ndarray  # The multiple of the SE that gives the band.
    leverages: np.ndarray  # One over the number of observations behind each place.
    # If the band is about another estimate than the link: how far off that lies, and its SE.
    shift: np.ndarray | None = None
    band_se: np.ndarray | None = None

    def bounds(self, support: Support | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The band's lower and upper ends. It always holds the link."""
        link, se = self.link, self.se if self.band_se is None else self.band_se
        centre = link if self.shift is None else link + self.shift
        if support is None:
            lower, upper = centre - self.critical * se, centre + self.critical * se
        else:
            link, centre = np.minimum(link, support.ceiling), np.minimum(centre, support.ceiling)
            lower, upper = support.bounds(centre, se, self.critical, self.leverages)
        return np.minimum(lower, link), np.maximum(upper, link)


class Fit(Outputs):
    """A model fitted to every gene.

    Attributes
    ----------
    family
        "nb", "poisson" or "gaussian".
    offset
        Each observation's depth, on the natural-log scale.
    typical_offset
        Per gene, the log of the typical depth, at which counts are shown.
    notes
        What was decided or left out on the user's behalf.
    """

    # Whether `table` ranks genes by the standard tests, or by each row's own.
    _ranks_by_tests = True
    # The columns of this model's tables that hold times.
    _time_columns: tuple[str, ...] = ("time", "peak_time", "onset", "start", "end")
    _call: Call | None = None  # A loaded fit has only its `settings`.
    _sets: SetMembers | None = None  # If its rows are gene sets.

    def __init__(
        self,
        study: Study,
        status: np.ndarray,
        kappa: np.ndarray,
        offset: np.ndarray,
        typical_offset: np.ndarray | float,
    ) -> None:
        self._study, self._family = study, FAMILIES[study.family]
        self._status, self._kappa, self._gene_index = status, kappa, study.ids
        self.family, self.notes, self.offset = study.family, study.notes, offset
        self.typical_offset = np.broadcast_to(typical_offset, len(status))
        self.settings = {}
        self._answers: dict[str, pd.DataFrame] = {}

    # What a model supplies.

    @abstractmethod
    def _predict(
        self, genes: np.ndarray, where: Where, level: float, band: Band
    ) -> tuple[pd.DataFrame, Links]:
        """The places, and these genes' links at them."""

    @abstractmethod
    def _means(self, genes: np.ndarray) -> np.ndarray:
        """Observations by these genes; NaN for an observation that was left out."""

    @abstractmethod
    def _table_rows(self) -> pd.DataFrame:
        """For `table`: the same number of rows for each gene in turn, with its column `gene`."""

    @abstractmethod
    def _inverse_gram(self) -> np.ndarray:
        """See `Support`."""

    def _rows_of_tests(self, tests: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        """The rows of a `table` of the user's own tests."""
        return self._table_rows()

    @property
    def _shown_observations(self) -> np.ndarray | slice:
        """Those that tables of observations have, in their order."""
        return slice(None)

    def _shifts(self, genes: np.ndarray) -> np.ndarray:
        """Shown observations by genes: how far each link is from that of a typical observation."""
        return self.offset[:, None] - self.typical_offset[genes]

    def _typical_means(self, genes: np.ndarray) -> np.ndarray:
        return self._family.shifted(self._means(genes), self._shifts(genes))

    def _whitened(self, raw: np.ndarray, means: np.ndarray, genes: np.ndarray) -> np.ndarray:
        return self._pearson(raw, means, genes)

    def _surplus(self, totals: np.ndarray) -> np.ndarray:
        """See `Support`."""
        return np.zeros(len(totals))

    def _adopt(self, source: Source) -> None:
        """Puts the counts in this copy, wherever it holds them."""
        self._study = replace(self._study, dataset=source.dataset(self.dataset, self.family))

    def _relative_sds(self) -> np.ndarray | None:
        """Of the observations, if the model lets some groups be noisier than others."""
        return None

    def _options_for_scores(self, options: dict[str, Any]) -> dict[str, Any]:
        """From those that made this fit, the ones that give gene sets the same design."""
        return options

    # What users call.

    @property
    def dataset(self) -> Dataset:
        return self._study.dataset

    @property
    def has_data(self) -> bool:
        """False for a loaded fit, until `with_data` gives it its counts."""
        return isinstance(self.dataset.matrix, Matrix)

    @property
    def effect_name(self) -> str:
        """The column of effects: `log2_fold_change`, or `difference` for Gaussian values."""
        return self._family.effect_name

    @property
    def symbols(self) -> pd.Index | None:
        """Of the fit's genes, if the data had any."""
        return self._study.symbols

    @property
    def set_genes(self) -> pd.DataFrame:
        """For a fit of gene sets, a row per `set` and matched `gene`, the leading ones first.

        `contribution` is the gene's share of its set's fitted change, and the `leading` genes are
        the fewest that make half of it.
        """
        if self._sets is None:
            raise AttributeError("Only a result of gene_sets() has set_genes.")
        return self._sets.genes

    @property
    def positions(self) -> np.ndarray:
        """Of the fit's genes among those of `dataset`."""
        return self._study.positions

    @property
    def clock(self) -> Clock:
        """The unit of the fit's times and, if they were dates, their origin."""
        return self.dataset.clock

    def find_genes(self, genes: Genes | None) -> np.ndarray:
        """The rows of `fit.genes` for some ids, symbols or positions, or for a mask."""
        return find_genes(self._gene_index, genes, self.symbols)

    @presented
    def predict(
        self,
        times: Times | None = None,
        genes: Genes | None = None,
        newdata: pd.DataFrame | None = None,
        *,
        lineages: Levels | None = None,
        conditions: Levels | None = None,
        n_points: int = 100,
        level: float = 0.95,
        band: Band = "pointwise",
    ) -> pd.DataFrame:
        """The fitted curves or group means, with other variables averaged over the observations.

        Parameters
        ----------
        times
            By default, `n_points` along each curve. Times that a curve does not reach give NaN.
        newdata
            Instead of `times`, a table with a column for each variable to set.
        lineages, conditions
            Only these curves.
        band
            Whether the bounds cover each point at this `level`, or a whole curve at once.

        Returns
        -------
        A row per gene and place. `count`, `count_lower` and `count_upper` are the mean and its
        bounds at the typical depth, as plots show them. `mean`, `lower` and `upper` are the same
        at offset 0. `link` is the log of `mean`, or for Gaussian values `mean` itself, and `se` is
        its standard error.

        Examples
        --------
        >>> fit.predict(genes="gene_1", n_points=5)
        """
        check_fraction("level", level)
        check_choice("band", band, get_args(Band))
        chosen = self.find_genes(genes)
        where = self._where(times, newdata, lineages, conditions, n_points)

        def at_places(own: np.ndarray) -> tuple[pd.DataFrame, Arrays]:
            places, links = self._predict(own, where, level, band)
            return places, self._band_columns(own, links)

        return long_table(self._gene_index[chosen], *in_gene_blocks(at_places, chosen))

    def observed(
        self, genes: Genes | None = None, *, adjusted: bool = False, data: Data | None = None
    ) -> pd.DataFrame:
        """The values that were fitted.

        Parameters
        ----------
        adjusted
            At the typical depth and, for lineages, at average covariates, as plots show them.
        data
            The counts, which a loaded fit lacks.

        Returns
        -------
        Observations by genes. Steps and bends give those that they used, in order of time.

        Examples
        --------
        >>> fit.observed("gene_1", adjusted=True)
        """
        fit = self.with_data(data)

        def values(chosen: np.ndarray) -> np.ndarray:
            own = fit._values(chosen)
            if adjusted:
                return fit._family.shifted(own, fit._shifts(chosen))
            if fit.dataset.relative_offsets is None:
                return own
            # Rescaling there and back leaves whole counts a last digit off.
            given = fit._with_gene_offsets(own, chosen)
            return np.where(np.isclose(given, given.round(), 1e-14, 0), given.round(), given)

        return fit._by_observation(values, genes, in_blocks=False)

    def fitted(
        self, genes: Genes | None = None, *, adjusted: bool = False, data: Data | None = None
    ) -> pd.DataFrame:
        """Each observation's expected value, with its own depth, covariates and donor or subject.

        The options are as in `observed`.

        Returns
        -------
        Observations by genes. A cell on several lineages gets the weighted mean of their curves,
        and one that was left out gets NaN.

        Examples
        --------
        >>> fit.fitted("gene_1")
        """
        fit = self.with_data(data)

        def means(chosen: np.ndarray) -> np.ndarray:
            if adjusted:
                return fit._typical_means(chosen)
            return fit._with_gene_offsets(fit._means(chosen), chosen)

        return fit._by_observation(means, genes)

    def residuals(
        self, genes: Genes | None = None, kind: Residual = "pearson", *, data: Data | None = None
    ) -> pd.DataFrame:
        """How far each observation is from its fitted value.

        Parameters
        ----------
        kind
            "pearson" is in SDs, "deviance" is the signed root of the deviance, and "response" is
            observed minus fitted. "whitened" is Pearson's with any serial correlation taken out.

        Returns
        -------
        Observations by genes.

        Examples
        --------
        >>> fit.residuals("gene_1").describe()
        """
        check_choice("kind", kind, get_args(Residual))
        fit = self.with_data(data)

        def residuals(chosen: np.ndarray) -> np.ndarray:
            values, means = fit._values(chosen), fit._means(chosen)
            if kind == "response":
                return fit._with_gene_offsets(values, chosen) - fit._with_gene_offsets(
                    means, chosen
                )
            raw = values - means
            if kind == "deviance":
                deviance = fit._family.unit_deviance(values, means, fit._kappa[chosen])
                return np.sign(raw) * np.sqrt(np.maximum(deviance, 0))
            scaled = {"pearson": fit._pearson, "whitened": fit._whitened}
            return scaled[kind](raw, means, chosen)

        return fit._by_observation(residuals, genes)

    def table(self, tests: Mapping[str, pd.DataFrame] | None = None) -> pd.DataFrame:
        """The supplementary table of a paper, ranked so that clear, large changes come first.

        Significant genes lead, in order of the least that their effect can be by its interval.
        The rest follow by p-value. A gene's rows stay together.

        Parameters
        ----------
        tests
            Results of this fit by name, in place of the model's standard tests. For groups, each
            also gives a gene one of its rows.

        Returns
        -------
        A row per gene and curve or contrast, which `comparison` names. It has that row's effect
        with its interval, the shrunken effect, `pvalue` and `padj`. `mean` is the gene's mean count
        at the typical depth. Curves also have their `shape`, `peak_time` and the gene's `cluster`.
        Each standard test's effect and p-values follow, with its name as a suffix, as in
        `padj_pattern`, unless there is one test and the rows are its own.

        Examples
        --------
        >>> fit.table().to_csv("supplement.tsv", sep="\\t", index=False)
        """
        return self._ranked(tests).reset_index(drop=True)

    def _ranked(self, tests: Mapping[str, pd.DataFrame] | None = None) -> pd.DataFrame:
        """The same, with the position of each row's gene as the index."""
        check_rows(tests or {}, self._gene_index)
        rows = self._presented(self._rows_of_tests(tests) if tests else self._table_rows())
        owners = np.repeat(np.arange(len(self._status)), len(rows) // len(self._status))
        table = ranked_table(rows, owners, tests or self.standard_tests(), self._ranks_by_tests)
        return self._sets.beside(table) if self._sets else table

    # What they share.

    def _with_data(self, data: Data) -> Self:
        other = copy.copy(self)
        other._adopt(Source(data))
        return other

    @property
    def _all_genes(self) -> tuple[pd.Index, np.ndarray]:
        """The data's genes, and the positions among them of the fit's."""
        return self.dataset.genes, self._study.positions

    @cached_property
    def _support(self) -> Support | None:
        """None unless the values are counts."""
        if not self._family.has_counts:
            return None
        totals = self.dataset.matrix.gene_totals[self._study.positions]
        dispersion = self._family.dispersion(self._kappa)
        return Support(
            self.typical_offset, totals, dispersion, self._inverse_gram(), self._surplus(totals)
        )

    def _support_of(self, genes: np.ndarray) -> Support | None:
        return self._support and self._support[genes]

    def _leverages(self, rows: np.ndarray) -> np.ndarray:
        return self._support.leverages(rows) if self._support else np.ones(len(rows))

    def _gene_table(self, columns: dict[str, Any]) -> pd.DataFrame:
        table = pd.DataFrame({"status": labels_of(self._status), **columns}, self._gene_index)
        return self._presented(table)

    def _test_table(self, statistic: Statistic, prefixed: bool = False) -> pd.DataFrame:
        return statistic.table(self._gene_index, self._family, prefixed)

    def _link_threshold(self, min_log2_fold_change: float) -> float:
        return min_log2_fold_change / self._family.effect_factor

    def _presented(self, table: pd.DataFrame) -> pd.DataFrame:
        """With symbols beside the ids, and with dates if the user's times were dates."""
        return self._study.with_symbols(self._dated(table))

    def _dated(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.clock.origin is None:
            return table
        names = [name for name in self._time_columns if name in table]
        if "breakpoint" in table or "observation" in table:
            names += ["lower", "upper"]  # Elsewhere they bound a value, not a time.
        names = [name for name in names if table[name].dtype.kind == "f"]
        return table.assign(**{name: self.clock.shown(table[name]) for name in names})

    def _as_times(self, times: Times) -> np.ndarray:
        if isinstance(times, str) and not self.clock.unit and times in self._gene_index:
            raise ValueError(f"{times!r} is a gene, not a time. Give it as genes={times!r}.")
        values = self.clock.numbers(times)
        if np.ndim(times) > 1 or not 0 < len(values) <= MOST_POINTS:
            raise ValueError(f"times must be a list of 1 to {MOST_POINTS} numbers.")
        return values

    def _where(
        self,
        times: Times | None,
        newdata: pd.DataFrame | None,
        lineages: Levels | None,
        conditions: Levels | None,
        n_points: int,
    ) -> Where:
        check_whole("n_points", n_points, 2, MOST_POINTS)
        if newdata is not None:
            newdata = pd.DataFrame(newdata)
            if times is not None or len(newdata) == 0:
                raise ValueError("newdata replaces times=, and needs some rows.")
        numbers = None if times is None else self._as_times(times)
        return Where(numbers, newdata, lineages, conditions, n_points)

    def _band_columns(self, genes: np.ndarray, links: Links) -> dict[str, np.ndarray]:
        link, se = links.link, np.where(np.isnan(links.link), np.nan, links.se)
        if support := self._support_of(genes):
            link = np.minimum(link, support.ceiling)
        lower, upper = links.bounds(support)
        at_zero = self._family.mean(np.array([link, lower, upper]))
        typical = self._family.shifted(at_zero, -self.typical_offset[genes, None])
        names = "mean", "lower", "upper", "count", "count_lower", "count_upper"
        return {"link": link, "se": se, **dict(zip(names, [*at_zero, *typical], strict=True))}

    def _values(self, genes: np.ndarray) -> np.ndarray:
        return self.dataset.columns(self._study.positions[genes])[self._shown_observations]

    def _with_gene_offsets(self, values: np.ndarray, genes: np.ndarray) -> np.ndarray:
        """From the scale that was fitted back to that of the user's values."""
        if (relative := self.dataset.relative_offsets) is None:
            return values
        own = relative[:, self._study.positions[genes]][self._shown_observations]
        return self._family.shifted(values, -own.astype(float))

    def _pearson(self, raw: np.ndarray, means: np.ndarray, genes: np.ndarray) -> np.ndarray:
        sds = np.sqrt(self._family.variance(means, self._kappa[genes]))
        # A mean of exactly zero has only zeros, which it fits exactly.
        return np.divide(raw, sds, out=0 * raw, where=sds != 0)

    @explaining_memory()
    def _by_observation(
        self, work: Callable[[np.ndarray], np.ndarray], genes: Genes | None, in_blocks: bool = True
    ) -> pd.DataFrame:
        """A table of observations by genes. In blocks, no other array of its size is made."""
        chosen = self.find_genes(genes)
        names = self.dataset.observations.obs.index[self._shown_observations]
        size = max(_VALUES_PER_BLOCK // len(names), _FEWEST_GENES_PER_BLOCK)
        if not in_blocks or len(chosen) <= size:
            values = work(chosen)
        else:
            values = np.empty((len(names), len(chosen)))
            for block in slices(len(chosen), size):
                values[:, block] = work(chosen[block])
        return pd.DataFrame(values, names, self._gene_index[chosen], copy=False)
