"""The same call gives the same bits, whatever the threads, and wherever its arrays lie."""

import os
import subprocess
import sys
from functools import cache

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve import _native
from genecurve._native import _cpu
from genecurve.data import blocks

N_GENES = 21


@cache
def data(kind):
    """Odd sizes, so that neighbouring genes start at different places in a register."""
    if kind == "cells":
        return gc.simulate.lineages(151, N_GENES, n_donors=4)
    if kind == "bulk":
        return gc.simulate.groups(5, N_GENES)
    if kind == "course":
        return gc.simulate.timecourse(range(7), 3, 2 * N_GENES, rho=0.4)
    return gc.simulate.breaks(31, 4 * N_GENES, family="nb")


def values_of(kind, family):
    """Fractions, because whole numbers add up exactly in any order."""
    counts = data(kind).to_df().to_numpy(float)
    return np.log1p(counts) if family == "gaussian" else 1.1 * counts


def lineages(values, **options):
    return gc.fit_lineages(
        values, "pseudotime", "weight", k=4, **{"donor": False} | options
    ).test_association()


def donors(values, **options):
    return lineages(values, donor="donor", **options)


def branches(values, **options):
    fit = gc.fit_branches(values, "pseudotime", "lineage", 0.3, df=2, **{"donor": False} | options)
    return fit.test_divergence()


def timecourse(values, **options):
    return gc.fit_timecourse(values, "time", k=4, **{"subject": False} | options).test_time()


def subjects(values, **options):
    return timecourse(values, subject="subject", **options)


def groups(values, **options):
    return gc.fit_groups(values, "~ condition", **options).test()


def steps(values, **options):
    return gc.changepoints(values, "time", **options).segments


def bends(values, **options):
    return gc.fit_segmented(values, "time", **options).genes


def shapes(values, **options):
    return gc.compare_shapes(values, "time", **options).genes


MODELS = {
    lineages: "cells",
    donors: "cells",
    branches: "cells",
    timecourse: "course",
    subjects: "course",
    groups: "bulk",
    steps: "series",
    bends: "series",
    shapes: "series",
}


def moved(values, offset):
    """A copy, gene by gene, that starts this many bytes past a multiple of 64."""
    room = np.empty(values.nbytes + 128, np.uint8)
    start = -room.ctypes.data % 64 + offset
    copy = np.ndarray(values.shape, values.dtype, room, start, order="F")
    copy[:] = values
    return copy


@pytest.mark.parametrize("family", ["nb", "gaussian"])
@pytest.mark.parametrize("model", MODELS)
def test_blocks_threads_and_addresses_change_nothing(model, family, monkeypatch):
    values = values_of(MODELS[model], family)
    options = {"obs": data(MODELS[model]).obs, "family": family}
    expected = model(moved(values, 0), n_jobs=1, **options)
    monkeypatch.setattr("genecurve.engines.series.problem._FEWEST_GENES_PER_BLOCK", 1)
    for genes_per_block, offset in [(1, 8), (2, 16), (5, 40), (N_GENES, 3)]:

        def split(_scheduler, size, _most, step=genes_per_block):
            return blocks.slices(size, step)

        monkeypatch.setattr(blocks.Scheduler, "split", split)
        found = model(moved(values, offset), n_jobs=2, **options)
        pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_repeated_calls_agree():
    """Working memory lands somewhere else for each block, so there are many small ones."""
    series = gc.simulate.breaks(30, 200, family="nb")
    expected = bends(series, n_jobs=1)
    for n_jobs in (2, 2, 4, 4, 8, 8):
        pd.testing.assert_frame_equal(bends(series, n_jobs=n_jobs), expected, check_exact=True)


@pytest.mark.skipif(not os.environ.get("GENECURVE_REQUIRE_VARIANTS"), reason="one build will do")
def test_every_instruction_set_is_built():
    """Or the tests that go through them would skip themselves."""
    assert _native.available == _cpu.instruction_sets()


@pytest.mark.parametrize("name", [n for n in _native.available if n != _native.instruction_set])
def test_the_other_instruction_sets(name):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    run = subprocess.run(
        [*command, "-k", "not other_instruction_sets"],
        env=os.environ | {"GENECURVE_ISA": name},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout
