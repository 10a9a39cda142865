"""Each observation's depth, on the natural-log scale: the one recipe of every model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..families import FAMILIES
from ..messages import listing
from .composition import (
    FEWEST_REFERENCE_GENES,
    depth_of_cells,
    depth_of_samples,
    shift_between_donors,
)
from .dataset import Dataset
from .layout import Layout
from .libraries import Library, full_library
from .matrix import Matrix
from .normalise import MANY_OBSERVATIONS, median_of_ratios, tmm_correction
from .observations import describe, numbers, refuse

NORMALISATIONS = ("tmm", "ratio", "poscounts")
LARGEST_LOG_OFFSET = 50
_FEWEST_COMPLETE_GENES = 50
# Sums over the observations round by their order, which searches for breaks would magnify.
_DECIMALS = 10
# Fewer genes than this were chosen one by one, mostly because they change.
SMALL_PANEL = 500
# Between replicates. It keeps one abundant control from outweighing the rest.
_CONTROL_DISPERSION = 0.1
# A cell's own share of controls is weighed against its neighbours' as if these were counts.
_NEIGHBOUR_COUNTS = 20
# A report knows by these words in a fit's notes how its depth was set.
FULL_DEPTH = "the depth over all genes was taken from"
NO_STEADY_GENES = "No steady set of genes was found"


def is_automatic(offset: Any) -> bool:
    return isinstance(offset, str) and offset == "auto"


def formula_offset(terms: Sequence[Any], offset: Any) -> Any:
    """The sum of a formula's offset() terms or, if it has none, the option."""
    if terms and not is_automatic(offset):
        raise ValueError("Give the offset in the formula or as offset=, not both.")
    return np.sum(terms, axis=0, dtype=float) if terms else offset


@dataclass(frozen=True)
class DepthRecipe:
    """What is settled about the depth before the design is known.

    Attributes
    ----------
    method
        "steady", "controls", "library", "panel" (the library of a few genes), one of
        NORMALISATIONS, "given" or "none".
    full
        The totals over all genes, if the matrix was cut and the depth starts from them.
    given
        The user's own natural logs.
    """

    dataset: Dataset
    are_counts: bool
    method: str
    full: Library | None = None
    controls: np.ndarray | None = None
    given: Any = None

    @classmethod
    def choose(
        cls, dataset: Dataset, family: str, offset: Any, controls: np.ndarray | None, automatic: str
    ) -> "DepthRecipe":
        """`automatic` is the method that "auto" stands for, given enough genes."""
        are_counts, n_genes = FAMILIES[family].has_counts, dataset.matrix.n_genes
        recipe = cls(dataset, are_counts, "none")
        if dataset.scored is not None:
            return recipe  # The scores allow for it already, even if the formula has an offset.
        if controls is not None:
            if not is_automatic(offset):
                raise ValueError("controls= sets the depth, so it takes no other offset.")
            full = full_library(dataset) if are_counts else None
            return replace(recipe, method="controls", full=full, controls=controls)
        if offset is None or (is_automatic(offset) and not are_counts):
            return recipe
        if is_automatic(offset):
            full = full_library(dataset)
            if full and n_genes < SMALL_PANEL:
                return replace(recipe, method="library", full=full)
            if n_genes < FEWEST_REFERENCE_GENES:
                return replace(recipe, method="panel" if n_genes > 1 else "none")
            return replace(recipe, method=automatic, full=full if automatic == "steady" else None)
        if isinstance(offset, str) and offset in ("library", *NORMALISATIONS):
            fewest = 2 if offset == "library" else FEWEST_REFERENCE_GENES
            if not are_counts or n_genes < fewest:
                raise ValueError(f"offset={offset!r} needs the counts of {fewest} or more genes.")
            return replace(recipe, method=offset)
        if np.isscalar(offset) and not isinstance(offset, str):
            offset = np.full(dataset.matrix.n_cells, offset)
        return replace(recipe, method="given", given=dataset.observations.column("offset", offset))

    def of_rows(self, dataset: Dataset, rows: np.ndarray) -> "DepthRecipe":
        """The same recipe for some observations, which `dataset` holds."""
        return replace(
            self,
            dataset=dataset,
            full=self.full and Library(self.full.totals[rows], self.full.source),
            given=None if self.given is None else self.given.iloc[rows],
        )

    @property
    def has_depth(self) -> np.ndarray:
        """False for an observation with no counts to measure its depth by."""
        if self.dataset.scored is not None:
            return self.dataset.scored.used
        if self.method in ("none", "given") or not self.are_counts:
            return np.ones(self.dataset.matrix.n_cells, dtype=bool)
        return self._library > 0

    def measure(self, layout: Layout, are_cells: bool, notes: list[str]) -> np.ndarray:
        """The log depths. They mean nothing for observations that the layout does not use."""
        matrix = self.dataset.matrix
        if self.method == "none":
            return np.broadcast_to(0.0, matrix.n_cells)
        if self.method == "given":
            return self._given(layout.used)
        if self.controls is not None:
            return self._of_controls(self.controls, layout, are_cells, notes)
        if self.full:
            notes.append(
                f"The matrix holds {matrix.survey.cell_totals.sum() / self.full.totals.sum():.0%} "
                f"of the counts, so {FULL_DEPTH} {self.full.source}."
            )
        if self.method == "steady":
            return self._of_steady_genes(layout, are_cells, notes)
        if self.method == "panel":
            notes.append(_relative_to_panel(f"Depth was measured on only {matrix.n_genes} genes"))
        with np.errstate(divide="ignore"):
            depth = np.log(self._library)
        if self.method in NORMALISATIONS and are_cells:
            notes.append(
                f"offset={self.method!r} is biased in cells with many zeros, so that a change of "
                "depth can pass for a change of expression. The default offset is not."
            )
        if self.method == "tmm":
            return np.round(depth + tmm_correction(matrix), _DECIMALS)
        if self.method in NORMALISATIONS:
            return depth[self.has_depth].mean() + self._size_factors(are_cells, notes)
        return depth

    @property
    def _library(self) -> np.ndarray:
        return self.full.totals if self.full else self.dataset.matrix.survey.cell_totals

    def _of_steady_genes(self, layout: Layout, are_cells: bool, notes: list[str]) -> np.ndarray:
        matrix, library = self.dataset.matrix, self._library
        if are_cells:
            steady = depth_of_cells(matrix, library, layout.used, layout.times, *layout.factors)
            if layout.samples is not None and not (steady.found or self.full):
                places = replace(layout, factors=layout.factors[:-1]).bins()
                shift = shift_between_donors(
                    matrix, steady.log, places, layout.samples, layout.factors[-1]
                )
                steady = steady._replace(log=steady.log + shift)
        else:
            steady = depth_of_samples(matrix, library, layout.columns(), layout.n_main_effects)
        if not (steady.found or self.full):
            notes.append(_relative_to_panel(NO_STEADY_GENES))
        return np.round(steady.log, _DECIMALS)

    def _of_controls(
        self, controls: np.ndarray, layout: Layout, are_cells: bool, notes: list[str]
    ) -> np.ndarray:
        matrix, used = self.dataset.matrix, layout.used
        notes.append(f"The depth was set by {len(controls)} control genes.")
        weights = np.zeros(matrix.n_genes)
        if not self.are_counts:
            return self._level_of_controls(controls, used)
        means = matrix.survey.gene_totals[controls] / matrix.n_cells
        weights[controls] = 1 / (1 + _CONTROL_DISPERSION * means)
        sums, library = matrix.sum_genes(weights)[used], self._library[used]
        if are_cells:
            bins = layout.bins()[used]
            shares = (np.bincount(bins, sums) / np.bincount(bins, library))[bins]
            with np.errstate(divide="ignore"):
                sums = library * (sums + _NEIGHBOUR_COUNTS) / (library + _NEIGHBOUR_COUNTS / shares)
        if (sums == 0).any():
            first = self.dataset.observations.obs.index[used][np.argmax(sums == 0)]
            raise ValueError(
                f"The controls have no counts in {(sums == 0).sum()} observations, such as "
                f"{str(first)!r}. Name more of them."
            )
        depth = np.zeros(matrix.n_cells)
        # On the scale of a library size, as every other depth is.
        depth[used] = np.log(sums) + np.log(library / sums).mean()
        return depth

    def _level_of_controls(self, controls: np.ndarray, used: np.ndarray) -> np.ndarray:
        """Their mean departure from their own means, so that a missing one does not move it."""
        matrix, missing = self.dataset.matrix, self.dataset.missing
        sums = matrix.sum_genes(np.isin(np.arange(matrix.n_genes), controls))
        n_seen = np.full(len(sums), len(controls))
        if missing is not None:
            n_seen -= missing[:, controls].sum(axis=1)
        if len(blind := self.dataset.observations.obs.index[used & (n_seen == 0)]):
            raise ValueError(f"Every control is missing in {listing(blind)}. Leave those out.")
        levels = (sums - sums.mean()) / np.maximum(n_seen, 1)
        return levels - levels[used].mean()

    def _size_factors(self, are_cells: bool, notes: list[str]) -> np.ndarray:
        matrix: Matrix = self.dataset.matrix
        if (are_cells and matrix.n_cells > MANY_OBSERVATIONS) or not self.has_depth.all():
            raise ValueError(
                f"offset={self.method!r} is for samples that all have counts, or for up to "
                f"{MANY_OBSERVATIONS:,} such cells. For cells leave offset= out, or pass "
                "offset='tmm'."
            )
        complete = int((matrix.survey.gene_detections == matrix.n_cells).sum())
        too_few = complete < min(_FEWEST_COMPLETE_GENES, matrix.n_genes / 2)
        if too_few and self.method == "ratio":
            notes.append(
                f"Only {complete} genes have no zero, so size factors use positive counts."
            )
        return median_of_ratios(matrix, too_few or self.method == "poscounts")

    def _given(self, used: np.ndarray) -> np.ndarray:
        column = self.given
        values = numbers("offset", column.to_frame())[:, 0]
        refuse("offset", column, used & ~np.isfinite(values), "is not finite")
        if self.are_counts:
            too_large = used & (np.abs(values) > LARGEST_LOG_OFFSET)
            refuse("offset", column, too_large, "is too large for a natural log; pass its log")
            if _are_size_factors(values[used], self._library[used]):
                raise ValueError(
                    f"The {describe('offset', column)} holds size factors, whose logs follow the "
                    "log library sizes. An offset is a natural log, so pass their logs."
                )
        return values


def _relative_to_panel(reason: str) -> str:
    return (
        f"{reason}, so effects are relative to this panel of genes. Give all genes and choose with "
        "genes=, put their totals in obs['total_counts'], or name controls=."
    )


def _are_size_factors(values: np.ndarray, totals: np.ndarray) -> bool:
    if len(values) < 6 or min(values.min(), totals.min()) <= 0:
        return False
    depths = np.log(totals)
    return 2 * np.std(np.log(values) - depths) < min(np.std(values - depths), np.std(depths))
