"""Steps and bends in public data. Needs ruptures and R's segmented.

Usage: breaks_real.py DATA, a folder with tcpd, stagnant and the count sets.
"""

from common import gc, read_set, row, run_r

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import ruptures

DATA = Path(sys.argv[1])
MARGIN = 5


def matched(marks, found):
    """How many marks have a change of their own within the margin."""
    free, count = set(found), 0
    for mark in sorted(marks):
        nearest = min(free, key=lambda own: abs(own - mark), default=np.inf)
        if abs(nearest - mark) <= MARGIN:
            free.remove(nearest)
            count += 1
    return count


def scores(annotations, changes, n):
    """F1 and covering, as van den Burg and Williams (2020) define them."""
    found, marks = {0, *changes}, [{0, *own} for own in annotations]
    precision = matched(set().union(*marks), found) / len(found)
    recall = np.mean([matched(own, found) / len(own) for own in marks])
    ours = list(pairwise([*sorted(found), n]))
    covering = [
        sum(
            (b - a) * max((min(b, d) - max(a, c)) / (max(b, d) - min(a, c)) for c, d in ours)
            for a, b in pairwise([*sorted(own), n])
        )
        for own in marks
    ]
    return 2 * precision * recall / (precision + recall), np.mean(covering) / n


def pelt(y, penalty):
    return ruptures.KernelCPD("linear", min_size=2).fit_predict(y, pen=penalty)[:-1]


def ours(y, **options):
    return gc.changepoints(y, module=True, **options).changes["index"].unique()


def steps_or_bends(y):
    """Annotators mark turning points too."""
    steps = ours(y, cost="l2")
    if len(steps) or y.shape[1] > 1:
        return steps
    return gc.fit_segmented(y).breaks["breakpoint"].round().astype(int).unique()


methods = {
    "default": lambda y: ours(y, cost="l2"),
    "its steps, or else `fit_segmented`'s breaks": steps_or_bends,
    'cost="linear"': lambda y: ours(y, cost="linear"),
    'penalty="bic"': lambda y: ours(y, cost="l2", penalty="bic"),
    "penalty 3 log n": lambda y: ours(y, cost="l2", penalty=3 * np.log(len(y))),
    "ruptures, the same BIC": lambda y: pelt(
        y, np.log(len(y)) * np.diff(y.T).var(axis=1).sum() / 2
    ),
    "ruptures, 3 log n": lambda y: pelt(y, 3 * np.log(len(y))),
    "no change at all": lambda y: [],
}
truth, results = pd.read_csv(DATA / "tcpd/truth.csv").groupby("series"), []
tcpd = pd.read_csv(DATA / "tcpd/series.csv").groupby("series")
for name, long in tcpd:
    table = long.pivot(index="index", columns="dim", values="value")
    kept = table.dropna()
    y = ((kept - kept.mean()) / kept.std()).to_numpy()
    annotations = [
        own.dropna().astype(int) for _, own in truth.get_group(name).groupby("annotator")["index"]
    ]
    for method, find in methods.items():
        changes = kept.index[list(find(y))]
        results.append((method, *scores(annotations, changes, len(table)), len(changes)))
row("tcpd", "F1", "covering", "median changes")
for method, own in pd.DataFrame(results).groupby(0, sort=False):
    row(method, own[1].mean(), own[2].mean(), own[3].median())

nile = tcpd.get_group("nile")
row("Nile", gc.changepoints(nile["value"], nile["time"].astype(int)).changes["time"].tolist())

stagnant = pd.read_csv(DATA / "stagnant/series.csv")
theirs = run_r("segmented.R", 10, y=stagnant[["y", "y"]], obs=pd.DataFrame({"time": stagnant["x"]}))
columns = ["breakpoint", "se", "rss", "davies_pvalue", "pscore_pvalue"]
row("stagnant", *columns)
for name, fit in (
    ("ours", gc.fit_segmented(stagnant["y"], stagnant["x"], n_breaks=1).genes),
    ("segmented", theirs),
):
    row(name, *(f"{value:.6g}" for value in fit[columns].iloc[0]))
row(
    "by default",
    gc.fit_segmented(stagnant["y"], stagnant["x"]).breaks["breakpoint"].round(4).tolist(),
)

row("data", "genes", "with steps", "with bends")
for name, time in (
    ("fission", "time"),
    ("cll", "time"),
    ("lps", "pseudotime_1"),
    ("paul2015", "pseudotime_1"),
):
    data = read_set(DATA, name)
    seen = (data.X > 0).sum(axis=0) >= 20 if data.n_obs > 100 else data.X.mean(axis=0) >= 10
    genes = np.flatnonzero(seen)[:2000]
    real = [
        model(data, time, genes=genes).genes.iloc[:, 1] > 0
        for model in (gc.changepoints, gc.fit_segmented)
    ]
    row(name, len(genes), *(own.sum() for own in real))

fission = read_set(DATA, "fission")
fit = gc.fit_segmented(fission[fission.obs["condition"] == "wt"].copy(), "time")
is_infinite = np.isinf(fit.predict(n_points=25)[["lower", "upper"]]).any(axis=1)
row("fission, wild type", "breaks", "intervals of zero width", "infinite points of bands")
row("", len(fit.breaks), (fit.breaks["lower"] == fit.breaks["upper"]).sum(), is_infinite.sum())
