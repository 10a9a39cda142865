"""How often steps and bends are claimed in simulated series, rightly and wrongly."""

from common import gc, rates, row

import numpy as np
import pandas as pd
from scipy.signal import lfilter

SEED = 2027
SHAPES = ["flat", "linear", "sigmoid", "bump", "decay", "bend", "step", "pulse"]


def simulate(n, shapes, size=0, family="gaussian", n_genes=4000):
    data = gc.simulate.breaks(n, n_genes, shapes=shapes, size=size, family=family, rng=SEED + n)
    return data, {"time": "time", "offset": "log_depth", "family": family}


def percent(values):
    return f"{100 * np.mean(values):.1f}"


def with_changes(data, options):
    return gc.changepoints(data, **options).genes["n_changes"] > 0


row("points", "family", "noise called", "worst ramp", "Davies", "score")
for family in ("gaussian", "nb"):
    for n in (12, 24, 200):
        data, options = simulate(n, ["flat"], family=family, n_genes=10_000)
        steps, bends = (
            gc.changepoints(data, **options).genes,
            gc.fit_segmented(data, **options).genes,
        )
        ramps = max(
            with_changes(*simulate(n, ["linear"], size, family, 2000)).mean()
            for size in (0.5, 1, 1.5, 2, 3, 4, 6, 10, 30)
        )
        named = (
            rates(pd.DataFrame({"pvalue": bends[f"{own}_pvalue"]})) for own in ("davies", "pscore")
        )
        called = percent(steps["n_changes"] > 0)
        row(n, family, called, percent(ramps), *named)

row("points", "size", "step, within one", "its interval", "pulse", "sigmoid", "bump", "decay")
for n in (12, 24, 200):
    for size in (2, 4, 8):
        data, options = simulate(n, ["step"], size)
        changes = gc.changepoints(data, **options).changes
        true = np.ceil(data.var["change_time"][changes["gene"]].to_numpy())
        near = data.var_names.isin(changes["gene"][np.abs(changes["index"] - true) <= 1])
        covered = (changes["lower"] <= true) & (true <= changes["upper"])
        others = (with_changes(*simulate(n, [name], size)) for name in ("pulse", *SHAPES[2:5]))
        row(n, size, percent(near), percent(covered), *map(percent, others))

row("points", "family", "size", "bend found", "its interval", "sigmoid", "bump", "decay")
for n, family in ((12, "gaussian"), (36, "gaussian"), (36, "nb"), (200, "gaussian")):
    for size in (5, 20):
        data, options = simulate(n, ["bend"], size, family, 2000)
        forced = gc.fit_segmented(data, n_breaks=1, **options).genes
        covered = data.var["change_time"].between(forced["lower"], forced["upper"])
        found = [
            gc.fit_segmented(simulate(n, [name], size, family, 500)[0], **options).genes["n_breaks"]
            > 0
            for name in ("bend", *SHAPES[2:5])
        ]
        row(n, family, size, percent(found[0]), percent(covered), *map(percent, found[1:]))

# The usual design for a response to a stimulus: 8 times x 3, with a CV of 0.19.
rng, time = np.random.default_rng(SEED), np.repeat(np.linspace(0, 1, 8), 3)
t, place = time[:, None], rng.uniform(0.3, 0.7, 1000)
x = t / rng.uniform(0.15, 0.4, 1000)
RESPONSES = {
    "smooth impulse": 2 * x * np.exp(1 - x),
    "sharp peak": -4 * np.abs(t - place),
    "plateau that turns": 4 * np.maximum(t - place, 0),
    "ramp with two bends": 2 * np.clip((t - place + 0.2) / 0.4, 0, 1),
    "zigzag with two bends": 6 * (t - 2 * np.clip(t - place + 0.17, 0, 0.34)),
}
VERDICTS = ["bend", "undecided", "smooth", "step"]
row("8 times x 3", *VERDICTS)
for name, links in RESPONSES.items():
    counts = rng.poisson(np.exp(5 + links) * rng.gamma(33, 0.03, links.shape))
    shapes = gc.compare_shapes(counts, time, offset=None).shape
    row(name, *(percent(shapes == own) for own in VERDICTS))

row("points", "size", *SHAPES)
expected = dict(
    zip(SHAPES, ["flat", "linear", *["smooth"] * 3, "bend", "step", "step"], strict=True)
)
for n, size in ((24, 8), (24, 20), (200, 8)):
    data, options = simulate(n, SHAPES, size)
    right = gc.compare_shapes(data, **options).shape == data.var["shape"].map(expected).astype(str)
    row(n, size, *(percent(right[data.var["shape"] == name]) for name in SHAPES))

# AR(1) noise with a correlation of 0.5 at 100 times, after 50 that let it settle.
flat = lfilter([np.sqrt(0.75)], [1, -0.5], rng.normal(size=(150, 2000)), axis=0)[50:]
row("flat but drifting", "p below 0.05", "given one", "alone: p below 0.05", "given one")
for model, count in ((gc.changepoints, "n_changes"), (gc.fit_segmented, "n_breaks")):
    tables = model(flat).genes, pd.concat([model(own).genes for own in flat.T[:300]])
    claims = [own for table in tables for own in (table["pvalue"] < 0.05, table[count] > 0)]
    row(model.__name__, *map(percent, claims))

time = np.arange(40.0)
measured = np.interp(time, [0, 12, 28, 39], [20, 40, 400, 380]) + rng.normal(0, 5, 40)
fit = gc.fit_segmented(measured.round().astype(int), time)
row("whole numbers that bend at 12 and 28", fit.family, fit.breaks["breakpoint"].round(1).tolist())
