"""The package as a guest in someone else's process."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import genecurve as gc
import pandas as pd
import pytest


def jobs():
    """One small fit of each kind, itself on two threads."""
    cells = gc.simulate.lineages(300, 40)
    fork = gc.simulate.branches(300, 40, certainty=1)
    course = gc.simulate.timecourse(range(8), n_genes=40)
    series = gc.simulate.breaks(30, 40, family="nb")
    fits = [
        partial(gc.fit_lineages, cells, "pseudotime", "weight"),
        partial(gc.fit_branches, fork, "pseudotime", "branch", 0.4),
        partial(gc.fit_timecourse, course, "time"),
        partial(gc.fit_groups, gc.simulate.groups(3, 200), "~ condition"),
        partial(gc.changepoints, series, "time"),
        partial(gc.fit_segmented, series, "time"),
    ]
    return [partial(fit, n_jobs=2) for fit in fits]


def in_a_new_process(script, folder):
    """Its first import of genecurve is the script's."""
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    command, environment = [sys.executable, "-c", script], os.environ | {"PYTHONPATH": paths}
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, timeout=300)
    assert run.returncode == 0, run.stderr.decode()


def test_threads_give_the_results_of_one():
    work = jobs()
    expected = [job().genes for job in work]
    with ThreadPoolExecutor(6) as pool:
        found = pool.map(lambda job: job().genes, [job for job in work for _ in range(3)])
        for position, genes in enumerate(found):
            pd.testing.assert_frame_equal(genes, expected[position // 3], check_exact=True)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_fits_after_its_parent(tmp_path):
    script = """
import os, signal
from test_embedding import jobs
work = jobs()
expected = [job().genes for job in work]
if os.fork() == 0:
    signal.alarm(200)
    os._exit(not all(job().genes.equals(genes) for job, genes in zip(work, expected)))
assert os.wait()[1] == 0
"""
    in_a_new_process(script, tmp_path)


def test_no_global_state_changes(tmp_path):
    script = """
import locale, logging, os, pickle, random, signal, sys, threading, warnings
# What the dependencies do as they load is their own affair.
import anndata, formulaic, matplotlib.pyplot, numpy, pandas, pytest, scipy.signal, scipy.stats
from threadpoolctl import threadpool_info

def state():
    return {
        "process": (dict(os.environ), os.getcwd(), locale.setlocale(locale.LC_ALL)),
        "python": (sys.getrecursionlimit(), sys.excepthook, signal.getsignal(signal.SIGINT)),
        "threads": (threading.enumerate(), [pool["num_threads"] for pool in threadpool_info()]),
        "messages": (list(warnings.filters), list(logging.root.handlers), logging.root.level),
        "random": (random.getstate(), pickle.dumps(numpy.random.get_state())),
        "numpy": (numpy.geterr(), numpy.get_printoptions(), numpy.float64(1e-310) / 2 > 0),
        "pandas": pandas.describe_option("", _print_desc=False),
        "matplotlib": dict(matplotlib.rcParams),
    }

matplotlib.use("agg")
before = state()
import genecurve as gc
from test_embedding import jobs
for job in jobs():
    job().save("fit.genecurve")
    gc.load("fit.genecurve").report("report.html")
gc.pl.curves(jobs()[0](), "gene_1")
pandas.DataFrame({"a": [1, 2], "b": [3, 4]}, ["x", "y"]).to_csv("counts.csv")
gc.read("counts.csv")
changed = [name for name, value in state().items() if value != before[name]]
assert not changed, changed
"""
    in_a_new_process(script, tmp_path)
