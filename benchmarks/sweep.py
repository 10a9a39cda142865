"""Everything around the fits, on one core of Linux: python benchmarks/sweep.py [PATTERN]

Each job stands beside a library that does the same, or else beside the least that it could cost.
Times are CPU seconds, with those of any process that a job starts.
"""

from common import cpu_seconds, row

import contextlib
import io
import os
import re
import subprocess
import sys
import tempfile
from functools import cache, partial
from importlib import import_module
from pathlib import Path

import genecurve as gc
import matplotlib.pyplot as plt
import numpy as np
import scipy
from genecurve.cli.tables import write_table

CELLS, SAMPLES = 'x, "pseudotime", "weight"', 'x, "time", condition="condition"'
LINEAGES, COURSE = f"gc.fit_lineages({CELLS})", f"gc.fit_timecourse({SAMPLES})"
MANY = "lineages(30_000, 300, mean=(0.02, 1), rng=1)"
# A line has a yardstick, then the jobs that stand beside it. `x` is the input and `fit` its fit.
# A fit remembers its standard tests, so tests are asked at another level.
PASS, FIT, PLOT, START = "x.X.sum(axis=0)", "refit()", "png(plt.axes())", "start()"
IMPORTS = "imports()"
JOBS = {
    ("lineages(1000, 20_000, rng=1)", LINEAGES): f"""
        {FIT}: run("lineages --time pseudotime --weights weight_1 weight_2")
        {PASS}: {FIT}; fit.test_association(level=0.9); fit.test_start_vs_end(level=0.9)
        {PASS}: fit.test_end(level=0.9); fit.test_pattern(level=0.9)
        {PASS}: fit.test_early((0.2, 0.5)); fit.describe(); fit.to_anndata(x)
        {PASS}: gc.evaluate_k({CELLS}); fit.report("page.html")
        np.exp(np.ones((5, 4_000_000))): fit.predict(); fit.derivative(); fit.difference()
        np.log1p(x.X): fit.residuals(); gc.log_cpm(x); gc.vst(x)
        np.random.default_rng(0).binomial(x.X, 0.5): gc.split_counts(x)
        kmeans(fit): fit.cluster()
        anndata.read_h5ad("x.h5ad"): gc.read("x.h5ad")
        shutil.copy("fit", "copy"): fit.save("copy"); gc.load("fit")
        {PLOT}: png(gc.pl.curves(fit, 0)); png(gc.pl.gene_grid(fit, range(9)))
        {PLOT}: png(gc.pl.heatmap(fit)); png(gc.pl.clusters(fit, fit.cluster()))""",
    ("lineages(3000, 10, rng=1)", LINEAGES): f"""
        {START}: python("-m genecurve --help"); run("lineages --time pseudotime --weights lineage")
        {PASS}: {FIT}; fit.test_pattern(level=0.9); fit.predict(); fit.report("page.html")""",
    ("lineages(400, 2000, mean=(1e3, 1e5), rng=1)", LINEAGES): f"{PASS}: {FIT}",
    ("lineages(5000, 300, 10, soft=False, rng=1)", LINEAGES): f"""
        {PASS}: {FIT}; fit.test_pattern(pairwise=True)""",
    (
        "lineages(8000, 100, n_conditions=2, n_donors=80, rng=1)",
        f'gc.fit_lineages({CELLS}, condition="condition", donor="donor")',
    ): f"{PASS}: {FIT}; fit.test_condition(level=0.9)",
    **{
        (f"{MANY} as {form}", LINEAGES): f"""
        {PASS}: {FIT}; gc.fit_lineages({CELLS}, covariates="~ age"); gc.pseudobulk(x, "lineage")
        {PLOT}: png(gc.pl.curves(fit, 0))"""
        for form in ("csr", "csc")
    },
    ("branches(2000, 500, rng=1)", 'gc.fit_branches(x, "pseudotime", "branch", 0.4)'): f"""
        {START}: run("branches --time pseudotime --branch branch")
        {FIT}: fit.divergence_times(); fit.sensitivity(); fit.compare_models()
        {FIT}: fit.diagnostics()""",
    ("timecourse(n_genes=20_000, n_conditions=2, rng=1)", COURSE): f"""
        {START}: run("timecourse --time time --condition condition")
        {FIT}: fit.test_time(level=0.9); fit.test_condition(level=0.9); fit.summary(level=0.9)
        {FIT}: fit.check(); fit.acf()
        {FIT}: fit.predict(); fit.report("page.html"); gc.compare_models({SAMPLES})
        pandas.read_csv("x.csv", index_col=0): gc.read("x.csv")
        fit.genes.to_csv("x.tsv", sep="\\t"): write_table(fit.genes, Path("x.tsv"))""",
    (
        "timecourse(range(10), 40, 30, n_conditions=2, subject_sd=0.3, rng=1)",
        f'gc.fit_timecourse({SAMPLES}, subject="subject")',
    ): f"{PASS}: {FIT}",
    ("groups(6, 20_000, rng=1)", 'gc.fit_groups(x, "~ condition")'): f"""
        {START}: run("groups --formula ~condition")
        {START}: run("groups --formula ~condition", "x.csv --obs obs.csv")
        {FIT}: fit.test(shrink=True); fit.predict(); fit.report("page.html")
        {PLOT}: png(gc.pl.volcano(fit.test())); png(gc.pl.pca(fit))
        {PLOT}: png(gc.pl.mean_variance(fit))""",
    ("groups(3, 2000, rng=1)", 'gc.fit_groups(x, "~ condition")'): f"""
        {IMPORTS}: run("groups --formula ~condition", "x.csv --obs obs.csv")
        {IMPORTS}: run("groups --formula ~condition")""",
    ("breaks(24, 20_000, rng=1)", 'gc.fit_segmented(x, "time")'): f"""
        {START}: run("changepoints --time time"); run("segmented --time time")
        {START}: run("shapes --time time")
        {FIT}: fit.predict(); fit.report("page.html")""",
}


def python(arguments):
    subprocess.run([sys.executable, *arguments.split()], check=True, capture_output=True)


def run(command, files="x.h5ad"):
    python(f"-m genecurve {command.replace(' ', f' {files} ', 1)} --out out --force")


def start():
    """What any program pays that holds an AnnData and draws."""
    subprocess.run([sys.executable, "-c", "import anndata, matplotlib.pyplot"], check=True)


def imports():
    """What any program pays that holds a table, fits and draws."""
    libraries = (
        "pandas, scipy.linalg, scipy.optimize, scipy.sparse, scipy.special, matplotlib.pyplot"
    )
    subprocess.run([sys.executable, "-c", f"import {libraries}"], check=True)


def png(axes):
    np.ravel(axes)[0].figure.savefig(io.BytesIO())
    plt.close()


def kmeans(fit):
    moving = np.flatnonzero(fit.test_association()["padj"] < 0.05)
    points = fit.profiles(fit.design.curves, moving, 25).reshape(len(moving), -1)
    scipy.cluster.vq.kmeans2(points, 6, minit="++", rng=0)


def prepare(source, model):
    """The names that the jobs use, and the files that they read."""
    call, _, form = source.partition(" as ")
    x = eval(f"gc.simulate.{call}")
    x.obs["age"] = np.random.default_rng(0).normal(size=len(x))
    x.X = getattr(scipy.sparse, f"{form}_array")(x.X) if form else x.X
    x.write_h5ad("x.h5ad")
    x.obs.to_csv("obs.csv")
    x[:36].to_df().T.to_csv("x.csv")
    names = {name: import_module(name) for name in ("anndata", "pandas", "shutil")} | globals()
    names |= {"gc": gc, "write_table": write_table, "Path": Path, "x": x}
    names["refit"] = partial(eval, model, names)
    names["fit"] = names["refit"]()
    names["fit"].save("fit")
    return names


os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
row("input", "job", "s", "beside", "s", "ratio")
row(*["---"] * 6)
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    for (source, model), lines in JOBS.items():
        names = cache(partial(prepare, source, model))
        time = cache(lambda code, names=names: cpu_seconds(partial(eval, code, names())))
        for yardstick, jobs in (line.strip().split(": ") for line in lines.strip().splitlines()):
            for job in jobs.split("; "):
                shown = [f"`{model if code == FIT else code}`" for code in (job, yardstick)]
                if re.search("".join(sys.argv[1:]), f"{source} {shown[0]}"):
                    ours, least = time(job), time(yardstick)
                    row(source, shown[0], ours, shown[1], least, ours / least)
