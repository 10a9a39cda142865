"""What can be done with any result, whether it is one fit or a collection of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import pandas as pd

from .. import saving
from ..aliases import AnnDataLike, Data, GeneSets, Path
from ..data.matrix import NoCountsError
from ..families import FAMILIES
from ..memory import explaining_memory
from ..messages import NothingToCompareError, check_whole
from ..quality.assessment import Quality, assess
from ..quality.labelling import Labelling
from ..report import summary, view_of, write_report
from .annotate import write_to_anndata
from .gene_sets import fit_sets
from .over_representation import over_representation
from .questions import Question


class Outputs(ABC):
    """
    Attributes
    ----------
    genes
        A row per gene. A missing number has its reason in `status`.
    settings
        The options that the model was called with. An array or a long list is "(given)".
    """

    genes: pd.DataFrame
    settings: dict[str, Any]

    @abstractmethod
    def _standard_questions(self) -> dict[str, Question]:
        """The tests that reports, `table` and saved files hold, by name. The first leads."""

    @abstractmethod
    def _with_data(self, data: Data) -> Self: ...

    @abstractmethod
    def _labelling(self) -> Labelling:
        """What the design says of each observation, for quality control and plots."""

    @property
    def _members(self) -> list[Any]:
        """The single fits that this is made of."""
        return [self]

    def _fitted_together(self) -> list[list[Any]]:
        """The members, by the call of the model that would make them again."""
        return [[own] for own in self._members]

    def _with_members(self, members: list[Any]) -> Self:
        return members[0]

    def _one_row_per_gene(self, table: pd.DataFrame) -> pd.DataFrame:
        return table

    def _design_summary(self) -> dict[str, Any]:
        """What `to_anndata` keeps of the design."""
        return {}

    @property
    def row_noun(self) -> str:
        """What each row of `genes` is: "gene" or "set"."""
        return "gene" if self._members[0]._sets is None else "set"

    def with_data(self, data: Data | None) -> Self:
        """This fit with its counts, which a loaded fit lacks. For None, the fit as it is."""
        return self if data is None else self._with_data(data)

    def standard_tests(self) -> dict[str, pd.DataFrame]:
        """The model's standard tests, as far as this design can answer them.

        Returns
        -------
        A table with a row per gene for each test, by its name. The first is the main one.
        """
        return self._ask(
            {name: own for name, own in self._standard_questions().items() if own.is_listed}
        )

    @explaining_memory()
    def quality(self, *, n_genes: int = 500, data: Data | None = None) -> Quality:
        """Check the samples: their depth, their likeness, outliers and swapped labels.

        Cells are summed by donor and condition or, without donors, by stretches of each lineage.
        All genes of the data are used, whichever were fitted.

        Parameters
        ----------
        n_genes
            How many of the most variable genes give the components and the distances.
        data
            The counts, which a loaded fit lacks.

        Returns
        -------
        A `Quality`, with the tables `samples` and `distances`, and `notes` that name each flagged
        sample. `gc.pl.quality` draws it.

        Examples
        --------
        >>> print(fit.quality())
        """
        check_whole("n_genes", n_genes, 2, 10**6)
        return self.with_data(data)._quality(n_genes)

    def _quality(self, n_genes: int) -> Quality:
        first = self._members[0]
        return assess(first.dataset, self._labelling(), FAMILIES[first.family].has_counts, n_genes)

    @explaining_memory()
    def gene_sets(
        self,
        sets: GeneSets,
        *,
        min_genes: int = 3,
        data: Data | None = None,
        obs: pd.DataFrame | None = None,
        **options: Any,
    ) -> Self:
        """Score each set in each observation, and fit the scores with this fit's design.

        Parameters
        ----------
        sets
            A GMT file, `{name: genes}`, `{name: {gene: weight}}`, or a table or its file with the
            columns `source`, `target` and perhaps `weight`. Genes are matched by id or symbol, in
            any letter case. One with a negative weight counts against its set.
        min_genes
            Sets with fewer fitted genes are left out.
        data, obs
            For a loaded fit, the counts and any columns that they lack.
        options
            Of the model's function, to replace this fit's or to give again an array that a saved
            fit does not hold.

        Returns
        -------
        A fit of the same kind with a set in place of each gene. Its effect, `difference`, is about
        the mean log2 fold change of the set's genes. `genes` and `table()` gain each set's `size`,
        `n_matched` and `leading_genes`, and `set_genes` lists the genes.

        Examples
        --------
        >>> pathways = fit.gene_sets({"early": ["gene_1", "gene_2", "gene_3"]})
        >>> pathways.table()
        """
        return fit_sets(self, sets, min_genes, data, obs, options)

    @explaining_memory()
    def over_representation(
        self,
        sets: GeneSets,
        modules: pd.DataFrame | pd.Series | None = None,
        *,
        min_genes: int = 3,
    ) -> pd.DataFrame:
        """Name modules of genes by the sets that they hold more of than the fitted genes do.

        The p-value is hypergeometric. It takes genes as independent, so it describes a module and
        is no evidence that a set changes; `gene_sets` tests that.

        Parameters
        ----------
        modules
            A result of `cluster`, or labels by gene. By default, `cluster()`.

        Returns
        -------
        A row per `cluster` and `set`, with the `overlap`, the number `expected`, their ratio, the
        shared `genes`, and `padj` over all rows.

        Examples
        --------
        >>> fit.over_representation({"early": ["gene_1", "gene_2", "gene_3"]}, fit.cluster(4))
        """
        return over_representation(self, sets, modules, min_genes)

    def _answer_standard_questions(self) -> None:
        self._ask(self._standard_questions())

    def _ask(self, questions: Mapping[str, Question]) -> dict[str, pd.DataFrame]:
        tables = {}
        for name, question in questions.items():
            with suppress(NothingToCompareError, NoCountsError):
                tables[name] = question.ask(self)
        return tables

    @explaining_memory()
    def to_anndata(
        self,
        adata: AnnDataLike,
        key: str = "genecurve",
        *,
        tables: Mapping[str, pd.DataFrame] | None = None,
        n_points: int = 50,
    ) -> Any:
        """Write the results into `adata`, in a form that h5ad saves.

        Parameters
        ----------
        key
            What the names of all that is written start with.
        tables
            More tables with a row per gene, by name.
        n_points
            Along each curve.

        Returns
        -------
        `adata`. Its `var` gains `{key}_status` and the main test's `{key}_pvalue` and `{key}_padj`.
        `varm` gains `{key}_genes`, a table for the main test and for each of `tables`, and
        `{key}_curves`: the fitted means at the places that `uns[key]["points"]` lists.

        Examples
        --------
        >>> fit.to_anndata(adata).write_h5ad("annotated.h5ad")
        """
        write_to_anndata(self, adata, key, tables or {}, n_points)
        return adata

    def save(self, path: Path) -> None:
        """Write the fit, without its counts, for `gc.load`. It appears whole or not at all.

        Examples
        --------
        >>> fit.save("fit.genecurve")
        >>> gc.load("fit.genecurve").table()
        """
        self._answer_standard_questions()
        saving.save(self, path)

    @explaining_memory()
    def report(
        self,
        path: Path = "report.html",
        tests: Mapping[str, pd.DataFrame] | None = None,
        *,
        gene_sets: "GeneSets | Outputs | None" = None,
        data: Data | None = None,
    ) -> None:
        """Write one offline page with the ranked table, every curve, quality and the methods.

        Parameters
        ----------
        tests
            Results of this fit by name, in place of the model's standard tests.
        gene_sets
            Sets to test and show beside the genes, or a result of `gene_sets`.
        data
            The counts, without which a loaded fit's page has no observations.

        Examples
        --------
        >>> fit.report("report.html")
        """
        fit = self.with_data(data)
        if gene_sets is not None and not isinstance(gene_sets, Outputs):
            gene_sets = fit.gene_sets(gene_sets)
        elif gene_sets is not None and gene_sets.row_noun != "set":
            raise ValueError("gene_sets must be sets, or the fit that gene_sets() gave for them.")
        write_report(fit, path, tests, gene_sets)

    def _next_steps(self) -> list[str]:
        """What a summary suggests calling."""
        lacks_conditions = hasattr(self, "test_condition") and not getattr(self, "conditions", True)
        idle = ["test_condition"] if lacks_conditions else []
        known = [name for name in dir(self) if name not in idle]
        tests = [name for name in known if name.split("_")[0] in ("test", "summary")]
        tables = [f".{name}" for name in ("genes", "changes", "breaks") if name in known]
        tables += [".set_genes"] if self.row_noun == "set" else []
        return [
            *tables,
            *(f".{name}()" for name in ("table", *tests, "quality", "predict", "report", "save")),
        ]

    def __repr__(self) -> str:
        return summary.as_text(view_of(self), self._next_steps())

    def _repr_html_(self) -> str:
        return summary.as_html(view_of(self), self._next_steps())
