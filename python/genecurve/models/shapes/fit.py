"""Five shapes for each gene, and which of them fits best."""

from collections.abc import Iterator
from copy import copy
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from ...aliases import Band, Genes, Levels, Times
from ...data.gather import Arrays
from ...engines.series.judge import Verdict
from ...engines.series.series import Series
from ...fits.series_fit import RANGE_COMPARISON, Headline, SeriesFit, rows_of
from ...fits.study import Study
from ...fits.trend import Trend
from ...messages import check_choice
from ...saving.counts import Source
from ...stats.effects import Side
from ...status import Status
from ..changepoints.fit import Changepoints
from ..segmented.fit import SegmentedFit

Shape = Literal["flat", "linear", "smooth", "bend", "step"]
SHAPES: tuple[Shape, ...] = get_args(Shape)
# The band also covers the shapes within this margin of the best, since they may be the true one.
_CLOSE_MARGIN = 6.0


class Shapes(SeriesFit):
    """Each gene's best shape, and how clearly it won.

    Attributes
    ----------
    genes
        Each gene's `shape`, its `margin` over the next best, and how far each shape's criterion
        is above the best one's. Both are twice a log Bayes factor: below 2 is a close call, and
        above 6 is clear. The shape is "undecided" if a bend or a step came close without winning.
    shape
        That column alone.
    bends, steps
        The best bend and the best steps of every gene, whether or not they won.
    """

    def __init__(
        self,
        study: Study,
        series: Series,
        arrays: Arrays,
        probe_times: np.ndarray,
        bends: SegmentedFit,
        steps: Changepoints,
    ) -> None:
        super().__init__(study, series, arrays)
        self._probe_times, self.bends, self.steps = probe_times, bends, steps
        if "evidence" in arrays:
            criteria, verdict = -2 * arrays["evidence"], arrays["verdict"][:, 0].astype(int)
        else:  # Format 1.
            criteria = np.column_stack([arrays[name] for name in SHAPES])
            verdict = np.nan_to_num(criteria).argmin(axis=1)  # A gene with nothing to fit is flat.
        ordered = np.sort(criteria, axis=1)
        columns = {
            "shape": pd.Categorical.from_codes(verdict, [*SHAPES, "undecided"]),
            "margin": ordered[:, 1] - ordered[:, 0],
            **dict(zip(SHAPES, criteria.T - ordered[:, 0], strict=True)),
        }
        self.genes = self._gene_table(columns | self._noise_column())
        # An undecided gene is drawn as the best of the shapes that claim no time.
        best = np.where(
            verdict == Verdict.UNDECIDED,
            np.nan_to_num(criteria[:, : Verdict.BEND]).argmin(axis=1),
            verdict,
        )
        self._best = best
        # The search for steps, which estimated the noise, does not fit bends.
        self._kappa = np.where(best == SHAPES.index("bend"), bends._kappa, self._kappa)
        trends = [
            Trend(study, series, arrays, probe_times, name) for name in SHAPES[: Verdict.BEND]
        ]
        self._fits: list[SeriesFit] = [*trends, bends, steps]

    def __getitem__(self, column: Any) -> Any:
        return self.genes[column]

    @property
    def shape(self) -> pd.Series:
        return self.genes["shape"]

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
        shape: Shape | None = None,
    ) -> pd.DataFrame:
        """Each gene's best shape, with a band that also covers the shapes that came close.

        Parameters
        ----------
        shape
            This shape for every gene, with the band that holds if it is the true one. The other
            options are those of every fit's `predict`.

        Returns
        -------
        A row per gene and time. `count`, `count_lower` and `count_upper` are the mean and its
        bounds at the typical depth. `mean`, `lower` and `upper` are the same at offset 0. `link` is
        the log of `mean`, or for Gaussian values `mean` itself, and `se` is its standard error.

        Examples
        --------
        >>> compared.predict(genes="gene_1", shape="step", n_points=5)
        """
        predict = super().predict
        if shape is not None:
            check_choice("shape", shape, SHAPES)
            predict = self._fits[SHAPES.index(shape)].predict
        return predict(
            times,
            genes,
            newdata,
            lineages=lineages,
            conditions=conditions,
            n_points=n_points,
            level=level,
            band=band,
        )

    def _adopt(self, source: Source) -> None:
        super()._adopt(source)
        self.bends, self.steps = copy(self.bends), copy(self.steps)
        self.bends._study = self.steps._study = self._study

    def _link(self, genes: np.ndarray, times: np.ndarray) -> np.ndarray:
        link = np.empty((len(genes), times.shape[1]))
        for fit, own in self._winners(genes):
            link[own] = fit._link(genes[own], rows_of(times, own))
        return link

    def _curve(self, genes: np.ndarray, times: np.ndarray) -> Side:
        curve = np.empty((3, len(genes), times.shape[1]))
        for fit, own in self._winners(genes):
            curve[:, own] = fit._curve(genes[own], rows_of(times, own))
        return Side(*curve)

    def _rivals(self, genes: np.ndarray, times: np.ndarray) -> Iterator[Side]:
        for fit, is_close in self._contenders(genes):
            own = genes[is_close], rows_of(times, is_close)
            for found in (fit._curve(*own), *fit._rivals(*own)):
                curve = np.full((3, len(genes), times.shape[1]), np.nan)
                curve[:, is_close] = found
                yield Side(*curve)

    def _critical(self, genes: np.ndarray, level: float, band: Band) -> np.ndarray:
        critical = np.full(len(genes), np.nan)
        for fit, own in self._contenders(genes):
            critical[own] = np.fmax(critical[own], fit._critical(genes[own], level, band))
        return critical

    def _extreme_times(self, genes: np.ndarray) -> np.ndarray:
        times = np.empty((len(genes), 2))
        for fit, own in self._winners(genes):
            times[own] = fit._extreme_times(genes[own])
        return times

    def _winners(self, genes: np.ndarray) -> Iterator[tuple[SeriesFit, np.ndarray]]:
        """Each shape's fit, with a mask of those of the genes for which it is the best."""
        for position in np.unique(self._best[genes]):
            yield self._fits[position], self._best[genes] == position

    def _contenders(self, genes: np.ndarray) -> Iterator[tuple[SeriesFit, np.ndarray]]:
        """Likewise, for the genes for which it is the best or close to it."""
        for name, fit in zip(SHAPES, self._fits, strict=True):
            is_best = self._best[genes] == SHAPES.index(name)
            yield fit, is_best | (self.genes[name].to_numpy()[genes] < _CLOSE_MARGIN)

    def _answer_standard_questions(self) -> None:
        self.bends._answer_standard_questions()

    def _table_rows(self) -> pd.DataFrame:
        genes, is_ok = np.arange(len(self._status)), self._status == Status.OK
        effect = self._range(genes)
        time = np.select(
            [self.shape == "bend", self.shape == "step"],
            [self.bends._headline().time, self.steps._headline().time],
            np.nan,
        )
        is_moving = self._best != Verdict.FLAT
        rows = self._headline_rows(Headline(effect, RANGE_COMPARISON, time, is_moving))
        rows["shape"] = self.shape.where(is_ok).array
        rows.insert(rows.columns.get_loc("shape") + 1, "margin", self.genes["margin"].to_numpy())
        return rows
