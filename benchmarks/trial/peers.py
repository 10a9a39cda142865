"""edgeR and limma on the genes that we tested."""

import numpy as np
import pandas as pd

from common import run_r

from .frame import Draw


def linear_peers(
    draw: Draw, table: pd.DataFrame, counts: np.ndarray, obs: pd.DataFrame, *arguments: str
) -> dict[str, np.ndarray]:
    """The arguments are a formula, that of its null, and perhaps the column of blocks."""
    if not draw.with_peers:
        return {}
    kept = table["pvalue"].notna().to_numpy()
    found = run_r("linear_models.R", *arguments, counts=pd.DataFrame(counts.T[kept]), samples=obs)
    found = found.set_axis(np.flatnonzero(kept)).reindex(range(len(kept)))
    return {name: own.to_numpy() for name, own in found.items()}
