"""Steps and bends beside the fastest peers, on one thread.

Needs R's segmented, and `pip install ruptures ruptures-rs rustures skchange numba`.
"""

from common import gc, row, run_r, seconds

import sys

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)


def steps(n, n_series, n_changes):
    """Evenly spread changes of 2 SD, up and down, in every other series."""
    levels = 2.0 * (np.arange(n) * (n_changes + 1) // n % 2)
    return rng.normal(size=(n, n_series)) + np.outer(levels, np.arange(n_series) % 2 == 0)


def compare(job, y, peers, most=1000, **options):
    """The peers take one series at a time, so they are timed on the first few."""
    found = gc.changepoints(y, n_jobs=1, **options).changes
    ours = seconds(lambda: gc.changepoints(y, n_jobs=1, **options).changes, 7)
    options.pop("penalty")
    default = seconds(lambda: gc.changepoints(y, n_jobs=1, **options).changes)
    some, results = list(np.ascontiguousarray(y.T[:most, :, None])), []
    own = found.groupby("gene")["index"].agg(list)
    for name, peer in peers.items():
        same = np.mean([list(peer(each)) == own.get(i, []) for i, each in enumerate(some)])
        each = seconds(lambda peer=peer: [peer(each) for each in some]) / len(some)
        results.append((each * y.shape[1], name, same))
    theirs, name, same = min(results)
    row(job, 1000 * ours, name, 1000 * theirs, theirs / ours, f"{same:.1%}", 1000 * default)


def changepoints():
    import ruptures
    import ruptures_rs
    import rustures
    from skchange.detectors import FPOP

    def each_library(method, penalty, libraries=(ruptures, ruptures_rs, rustures), **options):
        return {
            f"{library.__name__} {method}": lambda y, library=library: (
                getattr(library, method)(min_size=2, jump=1, **options).fit(y).predict(pen=penalty)
            )[:-1]
            for library in libraries
        }

    row("job", "ours, ms", "fastest peer", "its ms", "ratio", "same breaks", 'ours, "auto", ms')
    for n in (24, 200):
        penalty = 2 * np.log(n)
        peers = each_library("KernelCPD", penalty, kernel="linear")
        compare(f"l2, 20,000 x {n}", steps(n, 20_000, 1), peers, cost="l2", penalty=penalty)
    for n_changes in (2, 100):
        y, penalty = steps(100_000, 1, n_changes), 2 * np.log(100_000)
        peers = {"skchange FPOP": lambda y, penalty=penalty: FPOP(penalty).fit(y).predict(y)}
        compare(f"l2, 100,000 points, {n_changes} changes", y, peers, penalty=penalty, min_size=1)
    peers = each_library("KernelCPD", 10.0, kernel="rbf")
    compare("rbf, 2,000 points", steps(2000, 1, 3), peers, cost="rbf", penalty=10.0)
    penalty, y = 2 * np.log(200), steps(200, 20_000, 1)
    peers = each_library("Binseg", penalty, (ruptures_rs, rustures), model="l2")
    compare("Binseg, 20,000 x 200", y, peers, cost="l2", search="binseg", penalty=penalty)
    # Absolute error has many exact ties, so its breaks can differ at the same cost.
    for cost in ("l1", "normal"):
        peers = each_library("Pelt", 15.0, (ruptures_rs, rustures), model=cost)
        compare(f"{cost}, 1,000 x 200", y[:, :1000], peers, 20, cost=cost, penalty=15.0)


def segmented():
    row("job", "ours, ms a gene", "segmented", "ratio", "its RSS is ours", "is lower", '"auto"')
    for n_genes in (200, 20_000):
        data = gc.simulate.breaks(36, n_genes, shapes=("flat", "bend"))
        y = pd.DataFrame(data.X[:, :200])
        theirs = run_r("segmented.R", 0, y=y, obs=data.obs[["time"]])
        rss = gc.fit_segmented(data, "time", n_breaks=1).genes["rss"].to_numpy()[:200]
        ours, default = (
            seconds(lambda d=data, k=k: gc.fit_segmented(d, "time", n_breaks=k, n_jobs=1)) / n_genes
            for k in (1, "auto")
        )
        each, excess = theirs["seconds"].mean(), theirs["rss"] / rss - 1
        same, lower = f"{(excess.abs() < 1e-5).mean():.0%}", f"{(excess < -1e-9).mean():.0%}"
        row(f"{n_genes:,} x 36", 1e3 * ours, 1e3 * each, each / ours, same, lower, 1e3 * default)


def without_peers():
    row("job", "family", "ms a gene")
    for family in ("gaussian", "nb"):
        for n, n_genes in ((24, 5000), (2000, 100)):
            data = gc.simulate.breaks(n, n_genes, family=family)
            for model in (gc.changepoints, gc.fit_segmented, gc.compare_shapes):
                taken = seconds(lambda model=model, data=data: model(data, "time", n_jobs=1), 1)
                row(f"{model.__name__}, {n:,} points", family, 1000 * taken / n_genes)


for part in (changepoints, segmented, without_peers):
    if part.__name__ in sys.argv or len(sys.argv) == 1:
        part()
