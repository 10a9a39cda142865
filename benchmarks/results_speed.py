"""The sizes of a saved fit and a report of 20,000 genes, and how soon they open."""

from common import cpu_seconds, row

import sys
import tempfile
from functools import partial
from pathlib import Path

import genecurve as gc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from browser import Browser

GENES = 20_000
FITS = {
    "2 lineages, 1,000 cells": lambda: gc.fit_lineages(
        gc.simulate.lineages(1000, GENES), "pseudotime", "weight"
    ),
    "2 conditions, 36 samples": lambda: gc.fit_timecourse(
        gc.simulate.timecourse(n_genes=GENES, n_conditions=2), "time", condition="condition"
    ),
    "groups, 6 against 6": lambda: gc.fit_groups(gc.simulate.groups(6, GENES), "~ condition"),
}


def opening(browser, page):
    """The CPU time of the page's own thread."""
    browser.send("Performance.enable", timeDomain="threadTicks")
    browser.open(page)
    metrics = browser.send("Performance.getMetrics")["metrics"]
    browser.send("Performance.disable")
    return next(own["value"] for own in metrics if own["name"] == "TaskDuration")


row("fit", "save, s", "load, s", "saved, MB", "page, MB", "opening it, s")
with tempfile.TemporaryDirectory() as folder:
    saved, page = Path(folder, "fit.genecurve"), Path(folder, "report.html")
    browser = Browser(Path(folder, "profile"))
    try:
        for name, make in FITS.items():
            fit = make()
            times = cpu_seconds(partial(fit.save, saved)), cpu_seconds(partial(gc.load, saved))
            fit.report(page)
            sizes = (path.stat().st_size / 1e6 for path in (saved, page))
            row(name, *times, *sizes, min(opening(browser, page) for _ in range(3)))
    finally:
        browser.close()
