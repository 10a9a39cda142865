"""Steps and bends. How often each shape is claimed is in breaks_calibration.py."""

from collections.abc import Callable
from functools import partial
from typing import Any

import anndata
import numpy as np
import pandas as pd

import genecurve as gc

from .frame import Case, Draw, Outcome

N_GENES = 1500
IS_CHANGED = np.arange(N_GENES) < N_GENES // 5
MODELS = {"steps": gc.changepoints, "bends": gc.fit_segmented, "shapes": gc.compare_shapes}
EIGHT_BY_THREE = np.repeat(np.linspace(0, 1, 8), 3)

# Each takes a column of times from 0 to 1 and the genes' places, and spans 0 to 1.
Curve = Callable[[np.ndarray, np.ndarray], np.ndarray]
CURVES: dict[str, Curve] = {
    "step": lambda t, place: 1.0 * (t > place),
    "plateau": lambda t, place: np.maximum(t - place, 0) / (1 - place),
    "sharp peak": lambda t, place: 1 - np.abs(t - place) / np.maximum(place, 1 - place),
    "smooth peak": lambda t, place: np.exp(-(((t - place) / 0.15) ** 2) / 2),
    "impulse": lambda t, place: t / (0.55 * place) * np.exp(1 - t / (0.55 * place)),
}
TESTED = {"steps": CURVES["step"], "bends": CURVES["sharp peak"]}


def drifting(rng: np.random.Generator, shape: tuple[int, ...], rho: Any) -> np.ndarray:
    """AR(1) along the first axis, with a variance of 1."""
    noise = rng.normal(size=shape)
    for step in range(1, len(noise)):
        noise[step] = rho * noise[step - 1] + np.sqrt(1 - rho**2) * noise[step]
    return noise


def as_counts(rng: np.random.Generator, values: np.ndarray) -> np.ndarray:
    """An SD of the values becomes 0.25 on the log scale."""
    return rng.poisson(np.exp(rng.uniform(2, 7, values.shape[1]) + values / 4))


def both_models(
    draw: Draw,
    noise: np.ndarray,
    obs: pd.DataFrame,
    size: float,
    counts: bool = False,
    **options: Any,
) -> dict[str, Outcome]:
    """A fifth of the genes get the change that each model looks for."""
    outcomes, time = {}, obs[["time"]].to_numpy() / obs["time"].max()
    for name, curve in TESTED.items():
        values = noise + size * IS_CHANGED * curve(time, draw.rng.uniform(0.3, 0.7, N_GENES))
        values = as_counts(draw.rng, values) if counts else values
        fit = MODELS[name](values, "time", obs=obs, offset=None, n_jobs=1, **options)
        found = any("mouse" in note for note in fit.notes) if "mouse" in obs else None
        outcomes[name] = Outcome(fit.genes, IS_CHANGED, design_found=found)
    return outcomes


def one_series(
    n: int, rho: Any, draw: Draw, white: float = 0, counts: bool = False
) -> dict[str, Outcome]:
    rho = draw.rng.uniform(*rho, N_GENES) if isinstance(rho, tuple) else rho
    noise = np.sqrt(1 - white) * drifting(draw.rng, (n, N_GENES), rho)
    noise += np.sqrt(white) * draw.rng.normal(size=noise.shape)
    return both_models(draw, noise, pd.DataFrame({"time": np.arange(n)}), 4, counts)


def lone_series(n: int, draw: Draw) -> dict[str, Outcome]:
    noise = drifting(draw.rng, (n, 150), 0.5)
    return {
        name: Outcome(pd.concat([MODELS[name](own, n_jobs=1).genes for own in noise.T]))
        for name in TESTED
    }


def followed_mice(rho: float, counts: bool, draw: Draw) -> dict[str, Outcome]:
    """Five mice with their own levels, at ten times, of which two mice miss the last four."""
    noise = drifting(draw.rng, (10, 5, N_GENES), rho) + 2 * draw.rng.normal(size=(5, N_GENES))
    time, mouse = np.divmod(np.arange(50), 5)
    kept = (time < 6) | (mouse < 3)
    obs = pd.DataFrame({"time": time[kept], "mouse": mouse[kept]})
    return both_models(draw, noise.reshape(50, -1)[kept], obs, 3, counts)


def mice_within_times(draw: Draw) -> dict[str, Outcome]:
    mouse = np.arange(72) // 3
    levels = draw.rng.lognormal(0, 0.4, N_GENES) * draw.rng.normal(size=(24, N_GENES))
    noise = levels[mouse] + draw.rng.normal(size=(72, N_GENES))
    return both_models(draw, noise, pd.DataFrame({"time": mouse // 3, "mouse": mouse}), 4)


def late_batch(replicates: int, counts: bool, draw: Draw) -> dict[str, Outcome]:
    time = np.arange(36) // replicates
    is_late = draw.rng.random(36) < np.linspace(0.1, 0.9, 36)
    noise = draw.rng.normal(size=(36, N_GENES)) + np.outer(is_late, draw.rng.normal(0, 3, N_GENES))
    obs = pd.DataFrame({"time": time, "batch": np.where(is_late, "b", "a")})
    return both_models(draw, noise, obs, 4, counts, covariates="batch")


def missing_values(draw: Draw) -> dict[str, Outcome]:
    noise = draw.rng.normal(size=(24, N_GENES))
    gaps = draw.rng.random((24, 100)) < 0.2
    noise[np.tile(gaps, N_GENES // 100)] = np.nan
    return both_models(draw, noise, pd.DataFrame({"time": EIGHT_BY_THREE}), 4)


def bands(curve: str, size: float, time: np.ndarray, draw: Draw) -> dict[str, Outcome]:
    places, outcomes = draw.rng.uniform(0.3, 0.7, 400), {}
    links = 4 + size / 4 * CURVES[curve](time[:, None], places)
    counts, times = (
        draw.rng.poisson(np.exp(links) * draw.rng.gamma(20, 1 / 20, links.shape)),
        np.unique(time),
    )
    truth = np.exp(4 + size / 4 * CURVES[curve](times[:, None], places)).T.ravel()
    for name in ("steps" if curve == "step" else "bends", "shapes"):
        fit = MODELS[name](counts, time, offset=None, n_jobs=1)
        table = fit.genes if "pvalue" in fit.genes else fit.bends.genes
        for band in ("pointwise", "simultaneous"):
            own = fit.predict(times, band=band)
            covered = ((own["lower"] <= truth) & (truth <= own["upper"])).to_numpy()
            if band == "simultaneous":
                covered = covered.reshape(len(places), -1).all(axis=1)
            outcomes[f"{name}, {band}"] = Outcome(table, None, is_covered=covered)
    return outcomes


def timing(name: str, size: float, time: np.ndarray, draw: Draw) -> dict[str, Outcome]:
    """The second condition is higher, and changes by more, in every gene."""
    places, delays = draw.rng.uniform(0.3, 0.5, N_GENES), 0.2 * IS_CHANGED
    first, second = (TESTED[name](time[:, None], places + own) for own in (0, delays))
    values = size * np.vstack([first, 1 + 1.3 * second]) + draw.rng.normal(
        size=(2 * len(time), N_GENES)
    )
    obs = pd.DataFrame({"time": np.tile(time, 2), "diet": np.repeat(["a", "b"], len(time))})
    table = MODELS[name](
        as_counts(draw.rng, values), "time", obs=obs, condition="diet", offset=None, n_jobs=1
    ).test_timing()
    covered, is_tested = (
        (table["lower"] <= delays) & (delays <= table["upper"]),
        table["pvalue"].notna().to_numpy(),
    )
    return {
        "timing": Outcome(
            table[is_tested], IS_CHANGED[is_tested], is_covered=covered[is_tested].to_numpy()
        )
    }


def thinned(name: str, draw: Draw) -> dict[str, Outcome]:
    """Samples are shuffled. A fifth of the genes then fall eightfold, by a step or after a bend."""
    data, outcomes = draw.public(name), {}
    genes = draw.rng.permutation(np.flatnonzero(data.X.mean(axis=0) >= 10))[:1000]
    obs = data.obs.iloc[draw.rng.permutation(len(data))].set_axis(data.obs_names)
    time, is_changed = obs["time"].to_numpy() / obs["time"].max(), draw.rng.random(len(genes)) < 0.2
    for model, fall in (
        ("steps", time > np.median(time)),
        ("bends", np.minimum(time / np.median(time), 1)),
    ):
        counts = data.X[:, genes].astype(int)
        counts[:, is_changed] = draw.rng.binomial(counts[:, is_changed], 0.125 ** fall[:, None])
        outcomes[model] = Outcome(
            MODELS[model](anndata.AnnData(counts, obs), "time", n_jobs=1).genes, is_changed
        )
    return outcomes


EVEN = np.linspace(0, 1, 36)
_case = partial(Case, may_be_conservative=True)
CASES = [
    _case("24 independent times", partial(one_series, 24, 0), is_quick=True),
    _case("24 times, rho 0.5", partial(one_series, 24, 0.5), is_quick=True),
    _case("100 times, rho 0.5", partial(one_series, 100, 0.5)),
    _case("60 counts, rho 0.5", partial(one_series, 60, 0.5, counts=True)),
    _case("60 times, rho from 0 to 0.8", partial(one_series, 60, (0, 0.8))),
    _case("60 times, slow drift and white noise", partial(one_series, 60, 0.9, white=0.5)),
    *(_case(f"a lone series of {n}, rho 0.5", partial(lone_series, n)) for n in (30, 100)),
    _case("5 mice followed", partial(followed_mice, 0, False), is_quick=True),
    _case("5 mice followed, counts, rho 0.6", partial(followed_mice, 0.6, True)),
    _case("3 samples of 3 mice at each time", mice_within_times),
    _case("a late batch, 12 x 3 counts", partial(late_batch, 3, True)),
    _case("a late batch, 36 times", partial(late_batch, 1, False)),
    _case("a fifth missing", missing_values),
    _case("weak step", partial(bands, "step", 1.5, EVEN)),
    _case("weak bend", partial(bands, "plateau", 3, EVEN)),
    _case("faint peak", partial(bands, "smooth peak", 1.5, EVEN)),
    _case("sharp peak, 8 x 3", partial(bands, "sharp peak", 8, EIGHT_BY_THREE)),
    _case("impulse, 8 x 3", partial(bands, "impulse", 8, EIGHT_BY_THREE)),
    _case("delayed steps", partial(timing, "steps", 3, EVEN)),
    _case("delayed bends", partial(timing, "bends", 8, EVEN)),
    _case("delayed bends, 8 x 3", partial(timing, "bends", 8, EIGHT_BY_THREE)),
    *(
        _case(f"{name}, thinned", partial(thinned, name), 40, is_real=True)
        for name in ("cll", "fission")
    ),
]
