"""Curves along a cycle."""

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from helpers import draw

PERIOD = 2 * np.pi
PEAKS = np.array([0.1, 3.0, 5.0, 6.2])


@pytest.fixture(scope="module")
def study():
    """Three waves, one sharp peak across the join, and flat genes. Phases run from -pi to pi."""
    phase = np.random.default_rng(0).uniform(-np.pi, np.pi, 1500)
    waves = np.cos(phase[:, None] - PEAKS)
    links = np.column_stack(
        [waves[:, :3], 3 * np.exp(25 * (waves[:, 3] - 1)), np.zeros((1500, 500))]
    )
    return draw(np.exp(links)), phase


@pytest.fixture(scope="module")
def cycle(study):
    return gc.fit_lineages(*study, period=PERIOD, offset=None)


def test_curves_cover_the_period_and_join_smoothly(cycle):
    assert cycle.curves[["start", "end"]].to_numpy().tolist() == [[0, PERIOD]]
    assert cycle.genes["k"][3] > 8
    for ask, column in ((cycle.predict, "link"), (cycle.derivative, "derivative")):
        values = ask([1e-9, PERIOD - 1e-9, -1, PERIOD - 1], range(4))[column].to_numpy()
        np.testing.assert_allclose(values[::2], values[1::2], atol=1e-6)


def test_peaks_are_described_wherever_they_lie(cycle):
    found = cycle.describe(range(4))
    assert np.abs(np.angle(np.exp(1j * (found["peak_time"] - PEAKS)))).max() < 0.35
    assert set(found["direction"]) == {"cyclic"}
    assert found["label"][1:3].tolist() == ["mid peak", "late peak"]
    assert 0.8 < found["onset"][1] < 2  # A fifth of the way up from the trough at -0.14.
    flat = cycle.test_association()["pvalue"][4:]
    assert 0.03 < (flat < 0.05).mean() < 0.07


def test_a_cycle_is_saved_drawn_and_reported(cycle, tmp_path):
    cycle.save(tmp_path / "fit.genecurve")
    loaded = gc.load(tmp_path / "fit.genecurve")
    pd.testing.assert_frame_equal(loaded.describe(), cycle.describe())
    assert list(loaded.standard_tests()) == ["association"]
    assert gc.pl.curves(cycle, 3).get_xlabel() == "phase"
    cycle.report(tmp_path / "report.html")
    assert "cyclic cubic spline of phase" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_conditions_and_donors_are_compared_round_a_cycle(study):
    donor = np.arange(1500) % 6
    links = np.outer(np.cos(study[1] - donor % 2), np.arange(40) == 0)
    options = {"condition": (donor % 2).astype(str), "donor": donor, "offset": None}
    fit = gc.fit_lineages(draw(3 * np.exp(links)), study[1], period=PERIOD, **options)
    assert np.flatnonzero(fit.test_condition()["padj"] < 0.01).tolist() == [0]


def test_what_a_cycle_cannot_do_is_said(study, cycle):
    with pytest.raises(ValueError, match="no start or end"):
        cycle.test_start_vs_end()
    assert cycle.test_start_vs_end((0, 3))["padj"][0] < 1e-6
    for options, message in [
        ({"period": 0}, "positive number"),
        ({"period": 24}, "half of it empty"),
        ({"period": PERIOD, "k": 3}, "four or more knots"),
        ({"period": PERIOD, "knots": [1, 2, 9]}, "from 0 to the period"),
    ]:
        with pytest.raises(ValueError, match=message):
            gc.fit_lineages(*study, **options)


def test_a_cyclic_time_course_has_peaks_too():
    hours = np.repeat(np.arange(0, 24, 3), 3)
    counts = draw(200 * np.exp(np.cos((hours[:, None] - [2, 19]) * np.pi / 12)), 50)
    fit = gc.fit_timecourse(counts, hours, bs="cc", period=24, offset=None)
    assert fit.describe()["label"].tolist() == ["early peak", "late peak"]


def test_a_cycle_of_few_times_has_one_number_of_knots():
    hours = np.arange(120) % 6 * 4
    fit = gc.fit_lineages(np.random.default_rng(0).poisson(20, (120, 12)), hours, period=24)
    assert "k is capped at 6, the number of distinct times." in fit.notes
    assert fit.curves["k"].tolist() == [6]
