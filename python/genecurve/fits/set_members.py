"""What a fit of gene sets knows of its sets' genes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.blocks import slices
from ..saving.named import Named

_MOST_LEADING = 10
_VALUES_AT_A_TIME = 2**20


@dataclass(frozen=True)
class SetMembers:
    """
    Attributes
    ----------
    summary
        A row per set: `size`, `n_matched` and `leading_genes`.
    genes
        A row per set and matched gene.
    method
        How the sets were scored, for a report.
    """

    summary: pd.DataFrame
    genes: pd.DataFrame
    method: str

    def write(self) -> Named:
        return {"summary": self.summary, "genes": self.genes, "method": self.method}

    def beside(self, table: pd.DataFrame) -> pd.DataFrame:
        """A ranked table in the words of sets, and then their summaries."""
        rows = self.summary.index.get_indexer(table["gene"])
        table = table.rename(columns={"gene": "set", "peak_count": "peak_score"})
        return table.assign(**{name: own.to_numpy()[rows] for name, own in self.summary.items()})


def contributions(coefficients: sparse.csr_array, profiles: np.ndarray) -> np.ndarray:
    """For each stored coefficient, the share of its set's fitted change that the gene makes.

    `profiles` is genes by places. A set's shares sum to 1, and a gene that moves against its set
    has a negative one.
    """
    is_known = np.isfinite(profiles)
    profiles = np.where(is_known, profiles, 0)
    means = profiles.sum(axis=1) / np.maximum(is_known.sum(axis=1), 1)
    profiles = (profiles - means[:, None]) * is_known
    of_sets, entries = coefficients @ profiles, coefficients.tocoo()
    products = np.empty(entries.nnz)
    for run in slices(entries.nnz, _VALUES_AT_A_TIME // profiles.shape[1]):
        pair = profiles[entries.col[run]], of_sets[entries.row[run]]
        products[run] = entries.data[run] * np.einsum("ij,ij->i", *pair)
    squares = (of_sets**2).sum(axis=1)[entries.row]
    return np.divide(products, squares, np.zeros(entries.nnz), where=squares > 1e-20)


def describe_members(
    summary: pd.DataFrame,
    weights: sparse.csr_array,
    shares: np.ndarray,
    ids: pd.Index,
    symbols: pd.Index | None,
    method: str,
) -> SetMembers:
    """`weights` is sets by genes, and `shares` has the contribution of each of its entries."""
    entries = weights.tocoo()
    # Rounded, so that genes that are equal but for the last digits stay in the fit's order.
    order = np.lexsort((-shares.round(9), entries.row))
    sets, genes, shares = entries.row[order], entries.col[order], shares[order]
    starts = weights.indptr[sets]
    before = np.cumsum(shares) - shares
    # The fewest genes that make half of the change.
    is_leading = (shares > 0) & (before - before[starts] < 0.5)
    columns = {"set": pd.Categorical.from_codes(sets, summary.index.rename(None))}
    columns["gene"] = ids.to_numpy()[genes]
    names = ids.astype(str).to_numpy(dtype=object)
    if symbols is not None:
        columns["symbol"] = symbols.to_numpy()[genes]
        names = np.where(symbols.isna(), names, symbols)
    columns |= {"weight": entries.data[order], "contribution": shares, "leading": is_leading}

    is_named = is_leading & (np.arange(len(sets)) - starts < _MOST_LEADING)
    ends = np.cumsum(np.bincount(sets[is_named], minlength=len(summary)))
    leading = [", ".join(own) for own in np.split(names[genes[is_named]], ends[:-1])]
    summary = summary.assign(n_matched=np.diff(weights.indptr), leading_genes=leading)
    return SetMembers(summary, pd.DataFrame(columns), method)
