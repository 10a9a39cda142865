"""What `--gene-sets` adds to a command's results."""

from contextlib import suppress
from functools import partial
from typing import Any

from .. import pl
from ..data.genes import read_symbols
from ..data.sets.matching import match_sets
from ..data.sets.reading import SetList
from ..stats.results import EffectColumns
from .results import Results


def check_overlap(sets: SetList, data: Any, symbols: Any) -> None:
    """Refuses sets of other names before the genes are fitted."""
    match_sets(sets, data.var.index, read_symbols(data.var, symbols, []))


def set_results(of_genes: Results, sets: SetList, min_genes: int) -> Results:
    """The command's questions, asked of the sets."""
    fit = of_genes.fit.gene_sets(sets, min_genes=min_genes)
    results = of_genes.ask_again(fit)
    results.tables["members"] = fit.set_genes
    for name, test in results.tests.items():
        if test.index.is_unique and EffectColumns.of(test):
            results.figures[f"top_{name}"] = partial(pl.gene_sets, test)
    modules = None
    if hasattr(of_genes.fit, "cluster"):
        with suppress(ValueError):  # Too few genes change to be clustered.
            modules = of_genes.fit.cluster()
    if modules is not None:
        table = results.tables["modules"] = of_genes.fit.over_representation(
            sets, modules, min_genes=min_genes
        )
        results.figures["modules"] = partial(pl.over_representation, table)
    return results
