"""Time, memory and null rates of every model as the donors grow tenfold (Linux).

Arguments: the numbers of donors, --genes, and --only with a pattern for the models' names.
"""

import argparse
import multiprocessing
import re
import time
from collections.abc import Callable
from pathlib import Path

from common import gc, rates, row

import anndata
import numpy as np
import pandas as pd

CHANGED = 0.2  # These genes all rise, so a library size would make the others fall.
CELLS_PER_DONOR = 20


def cohort(n_donors: int, n_genes: int, are_cells: bool) -> anndata.AnnData:
    """Each donor has ten samples in time, or some cells. Donors differ in level and in slope.

    `status` is between donors and `treated` within. Changed genes rise with time and with both.
    """
    rng, size = np.random.default_rng(0), CELLS_PER_DONOR if are_cells else 10
    donor, n = np.repeat(np.arange(n_donors), size), n_donors * size
    times = rng.random(n) if are_cells else np.arange(n) % size / size
    treated, fate = rng.random((2, n)) < 0.5
    obs = pd.DataFrame({"donor": donor, "status": donor % 2, "treated": treated, "fate": fate})
    obs = obs.astype(str).astype("category").assign(time=times).rename(index=str)
    is_changed = np.arange(n_genes) < CHANGED * n_genes
    change = 0.3 * (np.sin(2 * np.pi * times) + times + donor % 2 + treated + fate * times)
    depth, counts = rng.normal(0, 0.3, n), np.empty((n, n_genes), np.float32)
    for gene in range(n_genes):
        level, slope = rng.normal(0, [[0.3], [0.15]], (2, n_donors)) * rng.lognormal(0, 0.3)
        mean = rng.uniform(*np.log((0.5, 20) if are_cells else (10, 10_000)))
        links = mean + depth + level[donor] + slope[donor] * (times - 0.5) * (gene % 2)
        counts[:, gene] = rng.poisson(rng.gamma(10, np.exp(links + is_changed[gene] * change) / 10))
    var = pd.DataFrame({"changed": is_changed}).rename(index=str)
    return anndata.AnnData(counts, obs=obs, var=var)


def sets_of(data: anndata.AnnData) -> dict[str, list[str]]:
    """Runs of three genes, each under the name of its first."""
    names = list(data.var_names)
    return {names[i]: names[i : i + 3] for i in range(0, len(names) - 2, 3)}


def groups(data: anndata.AnnData, formula: str) -> gc.GroupFit:
    return gc.fit_groups(data, formula, n_jobs=1)


BY_DONOR = {"subject": "donor", "n_jobs": 1}
OF_SAMPLES: dict[str, Callable[[anndata.AnnData], pd.DataFrame]] = {
    "groups, random donors": lambda data: groups(data, "~ treated + status + (1 | donor)").test(),
    "groups, fixed donors": lambda data: groups(data, "~ donor + treated").test(),
    "gene sets": lambda data: groups(data, "~ status").gene_sets(sets_of(data)).test(),
    "time course": lambda data: gc.fit_timecourse(
        data, "time", condition="status", **BY_DONOR
    ).test_condition(),
    "additive model": lambda data: (
        gc.fit_gam(data, "~ treated + s(time, k=5) + (time | donor)", n_jobs=1)
        .summary()
        .query("term == 's(time)'")
    ),
    "rhythms": lambda data: gc.fit_rhythms(data, "time", period=0.5, **BY_DONOR).test_rhythm(),
    "changepoints": lambda data: gc.changepoints(data, "time", **BY_DONOR).table(),
    "broken lines": lambda data: gc.fit_segmented(data, "time", **BY_DONOR).test_break(),
}
OF_CELLS: dict[str, Callable[[anndata.AnnData], pd.DataFrame]] = {
    "pseudobulk and groups": lambda data: groups(
        gc.pseudobulk(data, ["donor", "treated"], n_jobs=1), "~ treated"
    ).test(),
    "lineages": lambda data: gc.fit_lineages(
        data, "time", condition="status", donor="donor", n_jobs=1
    ).test_condition(),
    "straight fork": lambda data: gc.fit_branches(
        data, "time", "fate", 0.4, donor="donor", df=1, n_jobs=1
    ).test_divergence(),
    "default fork": lambda data: gc.fit_branches(
        data, "time", "fate", 0.4, donor="donor", n_jobs=1
    ).test_divergence(),
    "progression": lambda data: gc.compare_progression(
        data, "time", "fate", condition="treated", donor="donor"
    ).test_progression(),
}


def megabytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1e3


def measure(name: str, n_donors: int, n_genes: int) -> None:
    work = (OF_SAMPLES | OF_CELLS)[name]
    work(cohort(12, 20, name in OF_CELLS))  # So that imports are not counted.
    data = cohort(n_donors, n_genes, name in OF_CELLS)
    before, start = megabytes("VmRSS"), time.process_time()
    table = work(data)
    taken, peak = time.process_time() - start, megabytes("VmHWM") - before
    genes = table.get("gene", table.index)
    null = table[genes.isin(data.var_names[~data.var["changed"]])]
    shown = "" if name == "progression" else rates(null)
    row(name, n_donors, data.n_obs, taken, round(peak), shown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("donors", type=int, nargs="*", default=[500, 5000])
    parser.add_argument("--genes", type=int, default=300)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    row("model", "donors", "rows", "CPU s", "added MB", "null rate")
    for name in (own for own in OF_SAMPLES | OF_CELLS if re.search(options.only, own)):
        for n_donors in options.donors:
            # A process of its own, so that its peak memory is the fit's.
            arguments = name, n_donors, options.genes
            process = multiprocessing.get_context("spawn").Process(target=measure, args=arguments)
            process.start()
            process.join()


if __name__ == "__main__":
    main()
