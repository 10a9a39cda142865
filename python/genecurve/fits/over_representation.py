"""Which gene sets a module of genes has more of than chance would give it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import betaln

from ..messages import listing
from ..stats.results import benjamini_hochberg
from .gene_sets import are_fitted, matched_sets


def over_representation(fit: Any, sets: Any, modules: Any, min_genes: int) -> pd.DataFrame:
    """See `Outputs.over_representation`."""
    matched, _ = matched_sets(fit, sets, min_genes)
    first, universe = fit._members[0], np.flatnonzero(are_fitted(fit))
    codes, levels = pd.factorize(_labels(first, modules).iloc[universe], sort=True)
    if len(levels) == 0:
        raise ValueError("No fitted gene is in a module.")
    members = sparse.csr_array(matched.weights[:, universe] != 0)
    names = first._gene_index.astype(str).to_numpy(dtype=object)
    if first.symbols is not None:
        names = np.where(first.symbols.isna(), names, first.symbols)
    names, sizes, tables = names[universe], np.diff(members.indptr), []
    for code, level in enumerate(levels):
        own = np.flatnonzero(codes == code)
        shared = members[:, own]
        overlaps, expected = np.diff(shared.indptr), sizes * len(own) / len(universe)
        log_pvalues = _log_tails(overlaps, sizes, len(own), len(universe))
        genes = np.split(names[own[shared.indices]], shared.indptr[1:-1])
        columns = {
            "cluster": level,
            "set": matched.names,
            "size": matched.sizes,
            "n_matched": sizes,
            "cluster_size": len(own),
            "overlap": overlaps,
            "expected": expected,
            "fold_enrichment": overlaps / expected,
            "pvalue": np.exp(log_pvalues),
            "log10_pvalue": log_pvalues / np.log(10),
            "genes": [", ".join(each) for each in genes],
        }
        tables.append(pd.DataFrame(columns).sort_values("log10_pvalue", kind="stable"))
    table = pd.concat(tables, ignore_index=True)
    table.insert(table.shape[1] - 1, "padj", benjamini_hochberg(table["pvalue"].to_numpy()))
    return table


def _labels(fit: Any, modules: Any) -> pd.Series:
    """For each of the fit's genes, its module or nothing."""
    if modules is None:
        if not hasattr(fit, "cluster"):
            raise ValueError(
                "This fit has no curves to cluster. Give modules=, a Series of labels by gene."
            )
        modules = fit.cluster()
    if isinstance(modules, pd.DataFrame) and "cluster" in modules:
        modules = modules["cluster"]
    if not isinstance(modules, pd.Series):
        raise ValueError("modules must be a result of cluster(), or a Series of labels by gene.")
    genes = fit._gene_index
    if modules.index.equals(genes):
        return modules
    if len(strangers := modules.index[~modules.index.isin(genes)]):
        raise ValueError(f"The modules have genes that the fit lacks: {listing(strangers, 3)}.")
    if modules.index.has_duplicates:
        repeated = modules.index[modules.index.duplicated()].unique()
        raise ValueError(f"The modules list some genes twice: {listing(repeated, 3)}.")
    return modules.convert_dtypes().reindex(genes)


def _log_tails(overlaps: np.ndarray, sizes: np.ndarray, drawn: int, total: int) -> np.ndarray:
    """The hypergeometric chance of each overlap or a larger one. Its log does not underflow."""

    def log_choose(n: Any, k: Any) -> np.ndarray:
        return -np.log1p(n) - betaln(n - k + 1, k + 1)

    tails = np.zeros(len(overlaps))
    for size in np.unique(sizes[overlaps > 0]):
        sets = np.flatnonzero((sizes == size) & (overlaps > 0))
        counts = np.arange(overlaps[sets].min(), min(size, drawn) + 1)
        terms = log_choose(size, counts) + log_choose(total - size, drawn - counts)
        sums = np.logaddexp.accumulate(terms[::-1])[::-1]
        tails[sets] = sums[overlaps[sets] - counts[0]] - log_choose(total, drawn)
    return np.minimum(tails, 0)
