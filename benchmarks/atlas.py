"""Large sparse data sets, made without ever being dense."""

from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import optimize, sparse


def simulate(
    n_cells: int,
    n_genes: int,
    density: float,
    dynamic: float = 0.3,
    seed: int = 0,
    n_donors: int = 0,
) -> anndata.AnnData:
    """NB counts in CSR, with log-normal gene means. Some genes have a wave or a switch.

    With `n_donors`, each has a run of the cells, one condition, and its own level in every gene.
    """
    rng = np.random.default_rng(seed)
    time, depth = rng.random(n_cells), rng.lognormal(0, 0.4, n_cells)
    means, thetas = rng.lognormal(0, 1.5, n_genes), np.exp(rng.uniform(0, np.log(10), n_genes))

    def excess(scale: float) -> float:
        return 1 - np.mean((1 + np.outer(depth[:200], scale * means / thetas)) ** -thetas) - density

    means *= optimize.brentq(excess, 1e-6, 10)
    columns, donor = [], np.arange(n_cells) * n_donors // n_cells
    for mean, theta in zip(means, thetas, strict=True):
        rate = depth
        if rng.random() < dynamic:
            wave, switch = (
                np.sin(rng.uniform(2, 8) * (time + 1)),
                np.tanh(15 * (time - rng.random())),
            )
            trend = np.exp(rng.normal() * (wave if rng.random() < 0.5 else switch))
            rate = depth * trend / trend.mean() * 1.05
        if n_donors:
            rate = rate * rng.lognormal(0, 0.3, n_donors)[donor]
        # An NB count is a Poisson number of logarithmic ones, which costs a draw per non-zero.
        odds = rate * (mean / theta)
        ends = np.cumsum(theta * np.log1p(odds))
        cells = np.searchsorted(ends, np.sort(rng.random(rng.poisson(ends[-1]))) * ends[-1])
        counts = rng.logseries(odds[cells] / (1 + odds[cells])).astype(np.float32)
        columns.append(sparse.csc_matrix((counts, cells, [0, len(cells)]), (n_cells, 1)))
    values = sparse.hstack(columns, format="csc")
    values.sum_duplicates()
    obs = pd.DataFrame(
        {"time": time, "log_depth": np.log(depth), "score": rng.normal(size=n_cells)}
    )
    for name, levels in (
        ("lineage", 2),
        ("fate", 10),
        ("condition", 2),
        ("batch", 70),
        ("donor", 8),
    ):
        obs[name] = pd.Categorical(rng.integers(levels, size=n_cells).astype(str))
    if n_donors:
        obs["donor"], obs["condition"] = (
            pd.Categorical(own.astype(str)) for own in (donor, donor % 2)
        )
    return anndata.AnnData(values.tocsr(), obs=obs.rename(index=str))


def soft_weights(obs: pd.DataFrame) -> np.ndarray:
    """Equal on the trunk, and sure of the lineage from the time 0.6."""
    sure = np.clip((obs["time"].to_numpy()[:, None] - 0.3) / 0.3, 0, 1)
    return sure * pd.get_dummies(obs["lineage"]).to_numpy() + (1 - sure) / 2


def write_repeated(
    base: anndata.AnnData, n_cells: int, n_genes: int, path: Path, **options: str
) -> None:
    """An h5ad file that repeats the base's genes, and its cells with their times jittered."""
    rows = np.arange(n_cells) % base.n_obs
    obs = base.obs.iloc[rows].reset_index(drop=True).rename(index=str)
    obs["time"] += np.random.default_rng(0).normal(0, 0.02, n_cells)
    anndata.AnnData(obs=obs, var=pd.DataFrame(index=map(str, range(n_genes)))).write_h5ad(path)
    n_copies, sizes = n_genes // base.n_vars, np.diff(base.X.indptr)[rows]
    starts = np.r_[0, np.cumsum(n_copies * sizes, dtype=np.int64)]
    with h5py.File(path, "r+") as file:
        group = file.create_group("X")
        group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0"})
        group.attrs["shape"] = n_cells, n_genes
        group["indptr"] = starts
        for name in ("data", "indices"):
            kind = getattr(base.X, name).dtype
            group.create_dataset(name, (starts[-1],), kind, chunks=2**18, **options)
        for first in range(0, n_cells, 20_000):
            wide = sparse.hstack([base.X[rows[first : first + 20_000]]] * n_copies, format="csr")
            for name in ("data", "indices"):
                group[name][starts[first] : starts[first] + wide.nnz] = getattr(wide, name)
