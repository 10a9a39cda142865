"""Fold changes shrunk toward zero, by as much as their noise warrants."""

import numpy as np

_MOST_GENES, _ROUNDS = 5000, 150


def shrink_effects(effects: np.ndarray, se: np.ndarray) -> np.ndarray:
    """Posterior means under a mixture of normals centred at zero, learnt by EM (Stephens 2017)."""
    known = np.flatnonzero(np.isfinite(effects + se) & (se > 0))
    result = np.full(len(effects), np.nan)
    if len(known) == 0:
        return result
    effect, noise = effects[known, None], se[known, None] ** 2
    least = np.quantile(noise, 0.01) / 25
    most = max(4 * (effect**2 - noise).max(), 64 * least)
    variances = np.append(0, np.geomspace(least, most, int(min(np.log2(most / least), 40))))
    totals = variances + noise
    logs = -(effect**2 / totals + np.log(totals)) / 2
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
    # Spread over the range of z, so that the sample does not depend on the genes' order.
    step = -(-len(known) // _MOST_GENES)
    sample = likelihoods[np.argsort(np.abs(effects[known] / se[known]))[step // 2 :: step]]
    shares = np.full(len(variances), 1 / len(variances))
    for _ in range(_ROUNDS):
        # A share of one gene, spread over the components, lets an unsampled large effect stay.
        shares = shares * (1 / (sample @ shares) @ sample) + 1 / len(shares)
        shares /= shares.sum()
    result[known] = (
        effects[known] * ((likelihoods * variances / totals) @ shares) / (likelihoods @ shares)
    )
    return result
