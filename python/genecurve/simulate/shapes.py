"""Random changes, on times from 0 to 1."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

# Each takes times and a number from 0 to 1 that varies the shape, and spans about 0 to 1.
SHAPES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "linear": lambda t, place: t + 0 * place,
    "switch": lambda t, place: expit((t - 0.25 - 0.5 * place) / 0.07),
    "transient": lambda t, place: np.exp(-(((t - 0.25 - 0.5 * place) / 0.15) ** 2) / 2),
    "wave": lambda t, place: 0.5 + 0.5 * np.sin(2 * np.pi * (t + place)),
}


def random_curves(
    times: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Times by genes, each rising or falling by its size, and the name of each gene's shape."""
    names = rng.choice(list(SHAPES), len(sizes))
    places, signs = rng.random(len(sizes)), rng.choice([-1, 1], len(sizes))
    curves = np.zeros((len(times), len(sizes)))
    for name, shape in SHAPES.items():
        genes = (names == name) & (sizes != 0)
        curves[:, genes] = (shape(times[:, None], places[genes]) - 0.5) * (signs * sizes)[genes]
    return curves, np.where(sizes != 0, names, "flat")


def effect_sizes(
    var: pd.DataFrame, name: str, share: float, effect: float, rng: np.random.Generator
) -> np.ndarray:
    """Sizes around `effect` for a share of the genes, marked in `var`, and 0 for the rest."""
    var[name] = rng.permutation(len(var)) < round(share * len(var))
    return var[name].to_numpy() * effect * rng.uniform(0.3, 1.7, len(var))


def add_response(
    link: np.ndarray,
    times: np.ndarray,
    rows: np.ndarray,
    var: pd.DataFrame,
    share: float,
    effect: float,
    rng: np.random.Generator,
) -> None:
    """Changes the level, or else the shape, of a share of the genes in these rows."""
    changes = effect_sizes(var, "responsive", share, effect, rng)
    in_level = rng.random(len(var)) < 0.5
    var["response"] = np.where(changes == 0, "none", np.where(in_level, "level", "shape"))
    link[rows] += random_curves(times[rows], changes * ~in_level, rng)[0]
    link[rows] += changes * in_level * rng.choice([-1, 1], len(var))
