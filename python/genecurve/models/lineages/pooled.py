"""One answer from fits to several estimates of pseudotime."""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd

from ...aliases import Band, Genes, Levels, Times
from ...families import FAMILIES
from ...fits.collection import FitCollection
from ...fits.questions import Question
from ...fits.ranking import check_rows, ranked_table
from ...messages import check_choice, listing
from ...stats.pooling import pool_estimates, pool_tables
from ...stats.results import benjamini_hochberg, with_shrunk_effect
from ...stats.support import VAGUE_SE
from .fit import LineageFit


class PooledFit(FitCollection[LineageFit]):
    """Has every `test_...` method of a `LineageFit`, with the same options.

    `fitted` and `residuals` are means over the fits. Shapes and clusters are the first fit's.
    """

    def __init__(self, fits: Sequence[LineageFit]) -> None:
        self.fits, self.settings = list(fits), {}

    @property
    def genes(self) -> pd.DataFrame:
        """Each gene's `status`: "ok", or that of the first fit in which it is not."""
        statuses = np.array([fit.genes["status"] for fit in self.fits])
        first = (statuses != "ok").argmax(axis=0)
        status = statuses[first, np.arange(len(first))]
        return self.fits[0].genes.filter(["symbol"]).assign(status=status)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for fit in self.fits for note in fit.notes))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for name in dir(LineageFit) if name.startswith("test_"))]

    def __getattr__(self, name: str) -> Callable[..., pd.DataFrame]:
        if not (name.startswith("test_") and hasattr(LineageFit, name)):
            raise AttributeError(f"A PooledFit has no {name!r}; its `fits` may.")

        @wraps(getattr(self.fits[0], name))
        def pooled(*arguments: Any, shrink: bool = False, **options: Any) -> pd.DataFrame:
            tables = [getattr(fit, name)(*arguments, **options) for fit in self.fits]
            level, are_ranges = options.get("level", 0.95), name == "test_association"
            table = pool_tables(tables, self.effect_name, level, are_ranges)
            return with_shrunk_effect(table) if shrink else table

        return pooled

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
        """As `Fit.predict`, with the spread between the fits added to the SE.

        By default the curves are pooled at equal fractions of their spans, and `time` is the mean.
        """
        check_choice("band, for a pooled fit,", band, ("pointwise",))
        where: dict[str, Any] = {
            "lineages": lineages,
            "conditions": conditions,
            "n_points": n_points,
        }
        tables = [fit.predict(times, genes, newdata, level=level, **where) for fit in self.fits]
        time, links, ses, uppers = (
            np.array([each[name] for each in tables]) for name in ("time", "link", "se", "upper")
        )
        link, se, margin = pool_estimates(links, ses, level)
        family = FAMILIES[self.family]
        columns = family.mean(np.array([link, link - margin, link + margin]))
        if family.has_counts:
            # Where a gene is off, the SE says nothing, and each fit's own bound is from its counts.
            columns[2] = np.where(
                se > VAGUE_SE, np.minimum(columns[2], uppers.max(axis=0)), columns[2]
            )
        offset = np.mean([fit.typical_offset for fit in self.fits], axis=0)[self.find_genes(genes)]
        typical = family.shifted(columns, -np.repeat(offset, len(link) // len(offset)))
        names = "mean", "lower", "upper", "count", "count_lower", "count_upper"
        time = time.mean(axis=0) if times is None and newdata is None else time[0]
        return tables[0].assign(
            time=time, link=link, se=se, **dict(zip(names, [*columns, *typical], strict=True))
        )

    def _ranked(self, tests: Mapping[str, pd.DataFrame] | None = None) -> pd.DataFrame:
        check_rows(tests or {}, self._gene_index)
        n_curves = len(self.fits[0].design.curves)
        rows = pool_tables([fit._table_rows() for fit in self.fits], self.effect_name, 0.95, True)
        rows = with_shrunk_effect(rows.drop(columns=f"shrunk_{self.effect_name}"))
        rows["padj"] = rows.groupby("comparison")["pvalue"].transform(
            lambda own: benjamini_hochberg(own.to_numpy())
        )
        owners = np.arange(len(rows)) // n_curves
        tests = tests or self.standard_tests()
        table, sets = ranked_table(self.fits[0]._presented(rows), owners, tests, True), self._sets
        return sets.beside(table) if sets else table

    def _standard_questions(self) -> dict[str, Question]:
        return self.fits[0]._standard_questions()

    def _join_observations(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        if all(table.index.equals(tables[0].index) for table in tables):
            return sum(tables[1:], tables[0]) / len(tables)
        return pd.concat(tables).groupby(level=0, sort=False).mean()


def pool_fits(fits: Sequence[LineageFit]) -> PooledFit:
    """Pool fits of the same genes and lineages, each to another estimate of pseudotime.

    Returns
    -------
    A `PooledFit`, whose tests and bands allow for the spread between the fits (Rubin's rules).

    Examples
    --------
    >>> pooled = gc.pool_fits([gc.fit_lineages(cells, time) for time in resampled_times])
    >>> pooled.test_association()
    """
    fits = list(fits)
    if len(fits) < 2 or not all(isinstance(fit, LineageFit) for fit in fits):
        raise ValueError("pool_fits needs a list of two or more results of fit_lineages.")
    labels = [[curve.label for curve in fit.design.curves] for fit in fits]
    for number, (fit, own) in enumerate(zip(fits, labels, strict=True), start=1):
        if not fit.genes.index.equals(fits[0].genes.index) or fit.family != fits[0].family:
            raise ValueError(f"Fit {number} does not have the genes and family of the first.")
        if own != labels[0]:
            raise ValueError(
                f"Fit {number} has the curves {listing(own)}, not {listing(labels[0])}."
            )
    return PooledFit(fits)
