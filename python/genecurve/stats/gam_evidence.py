"""From each gene's unpenalised fit to the covariance that its tests use."""

import numpy as np

from ..design.unpenalised import UnpenalisedDesign
from .evidence import DonorVariances, Evidence
from .posterior import Posterior
from .shrinkage import moderate


def moderated_evidence(
    design: UnpenalisedDesign,
    unscaled: Posterior,
    residual_squares: np.ndarray,
    informative_share: np.ndarray,
    abundance: np.ndarray,
    reference: np.ndarray,
    crossover: np.ndarray | None,
) -> tuple[Evidence, np.ndarray]:
    """Also returns each gene's moderated scale. With no `reference` genes, nothing is shared."""
    dfs = design.residual_df * np.maximum(informative_share, 1 / design.residual_df)
    scale, dfs = moderate(residual_squares / dfs, dfs, abundance, reference)
    if crossover is not None:
        # A sparse gene has too few counts to show that it varies less than Poisson's law says.
        scale = np.where(abundance < np.log(5), np.maximum(scale, 1), scale)
    if not design.random:
        return Evidence(unscaled, scale, dfs, None, crossover), scale

    packed, totals, total_dfs = unscaled.packed * scale[:, None], [], []
    lower = np.tril_indices(design.x.shape[1])
    for part in design.random:
        # These contrasts vary as the subjects do, plus the noise with which a subject is measured.
        observed = (unscaled.mean[:, part.columns] ** 2).mean(axis=1)
        noise = packed[:, part.columns * (part.columns + 3) // 2].mean(axis=1)
        own_df = np.full(len(scale), float(len(part.columns)))
        total, total_df = moderate(observed, own_df, np.log(noise), reference)
        packed += np.maximum(total - noise, 0)[:, None] * part.spread[lower]
        totals.append(total)
        total_dfs.append(total_df)
    spreads = np.array([part.spread for part in design.random])
    subjects = DonorVariances(
        spreads, np.transpose(totals), np.transpose(total_dfs), np.zeros((len(scale), len(totals)))
    )
    return Evidence(
        Posterior(unscaled.mean, packed), np.ones(len(scale)), dfs, subjects, crossover
    ), scale
