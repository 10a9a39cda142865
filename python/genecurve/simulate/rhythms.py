"""Bulk samples around the clock."""

from collections.abc import Sequence

import anndata
import numpy as np
import pandas as pd

from ..aliases import Seed

_CHANGES = ("gained", "lost", "damped", "shifted")


def rhythms(
    times: Sequence[float] = (0, 4, 8, 12, 16, 20),
    n_replicates: int = 3,
    n_genes: int = 2000,
    *,
    period: float = 24.0,
    n_conditions: int = 1,
    rhythmic: float = 0.3,
    responsive: float = 0.4,
    amplitude: float = 0.8,
    mean: tuple[float, float] = (10.0, 2000.0),
    rng: Seed = 0,
) -> anndata.AnnData:
    """Independent samples of counts whose logs follow cosine waves.

    Parameters
    ----------
    rhythmic, responsive
        The share of genes with a rhythm, and the share of those whose rhythm is gained, lost,
        damped to 40% or shifted by a quarter of the period in the last condition.
    amplitude
        The typical half of a wave's range, in log2.

    Returns
    -------
    `obs` has `time`, `condition` and `log_depth`. `var` has each gene's `change`, and its
    `amplitude` and `peak_time` in the first condition and, with the suffix `_last`, in the last.

    Examples
    --------
    >>> gc.simulate.rhythms(n_conditions=2)
    """
    rng, names = np.random.default_rng(rng), [f"C{i + 1}" for i in range(n_conditions)]
    design = pd.MultiIndex.from_product([names, range(n_replicates), np.asarray(times, float)])
    obs = design.to_frame(False, ["condition", "replicate", "time"]).astype(
        {"condition": "category"}
    )
    obs.index, obs["log_depth"] = (
        [f"sample_{i + 1}" for i in obs.index],
        rng.normal(0, 0.2, len(obs)),
    )
    var = pd.DataFrame(index=[f"gene_{i + 1}" for i in range(n_genes)])
    var["mean"] = np.exp(rng.uniform(np.log(mean[0]), np.log(mean[1]), n_genes))
    var["theta"] = np.exp(rng.normal(np.log(16), 0.6, n_genes))
    var["rhythmic"] = rng.random(n_genes) < rhythmic
    responds = (rng.random(n_genes) < responsive) & (n_conditions > 1)
    change = np.where(responds, rng.choice(_CHANGES, n_genes), "same")
    var["change"] = change = np.where(var["rhythmic"], change, "arrhythmic")

    size = amplitude * rng.uniform(0.5, 1.5, n_genes) * var["rhythmic"]
    var["amplitude"], var["peak_time"] = size * (change != "gained"), period * rng.random(n_genes)
    var["amplitude_last"] = size * np.select([change == "lost", change == "damped"], [0, 0.4], 1)
    var["peak_time_last"] = (var["peak_time"] + period / 4 * (change == "shifted")) % period
    is_last = (obs["condition"] == names[-1]).to_numpy()[:, None]
    sizes, peaks = (
        np.where(is_last, var[f"{own}_last"], var[own]) for own in ("amplitude", "peak_time")
    )
    waves = sizes * np.cos(2 * np.pi * (obs[["time"]].to_numpy() - peaks) / period)
    means, theta = (
        var["mean"].to_numpy() * 2**waves * np.exp(obs[["log_depth"]].to_numpy()),
        var["theta"].to_numpy(),
    )
    return anndata.AnnData(rng.poisson(rng.gamma(theta, means / theta)), obs=obs, var=var)
