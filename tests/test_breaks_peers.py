"""Steps and bends against ruptures and R's segmented."""

from pathlib import Path

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from slow_breaks import segment_cost, total

FIXTURES = Path(__file__).parent / "fixtures"
SERIES = pd.read_csv(FIXTURES / "breaks_series.csv")
Y = SERIES.filter(like="gene_")


@pytest.mark.parametrize("cost", ["l2", "l1", "normal", "linear", "rbf"])
def test_the_breaks_are_those_of_ruptures_or_cost_no_more(cost):
    theirs = pd.read_csv(FIXTURES / "ruptures.csv", dtype={"ends": str}).query("cost == @cost")
    time, same = SERIES["time"].to_numpy(), []
    for case in theirs.itertuples():
        y, counted = Y[[case.gene]].to_numpy(), case.search == "count"
        rule = {"n_changes": 2} if counted else {"penalty": case.penalty, "search": case.search}
        ours = gc.changepoints(y, time, cost=cost, min_size=3, **rule).changes["index"].tolist()
        peer = [int(end) for end in case.ends.split()[:-1]]
        slow = segment_cost(cost, y, time, np.zeros(len(y)))
        own, other = (total(slow, each, len(y)) + case.penalty * len(each) for each in (ours, peer))
        # Absolute error has many exact ties, and a greedy search may part ways at one.
        assert own <= other + 1e-9 or (cost, case.search) == ("l1", "binseg")
        same.append(ours == peer)
    assert np.mean(same) >= (0.75 if cost == "l1" else 0.95)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("plain", {}),
        ("replicated", {"time": SERIES["time"] // 1.5}),
        ("covariate", {"covariates": "~ z"}),
        ("weighted", {"covariates": "~ z", "weights": "weight"}),
    ],
)
def test_one_break_fits_at_least_as_well_as_segmented_and_the_tests_agree(model, options):
    options = {"time": SERIES["time"], **options}
    theirs = pd.read_csv(FIXTURES / "segmented.csv").query("model == @model").set_axis(Y.columns)
    ours = gc.fit_segmented(Y, obs=SERIES, n_breaks=1, **options).genes
    assert (ours["rss"] <= theirs["rss"] * (1 + 1e-9)).all()
    # With weights, segmented's score test differs from its own unweighted one even if all are 1.
    for name in ["davies_pvalue"] + ["pscore_pvalue"] * (model != "weighted"):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-6)
    # On a time, the standard error depends on which side the break is taken to be.
    between = (
        np.abs(ours["breakpoint"].to_numpy()[:, None] - options["time"].to_numpy()).min(1) > 0.01
    )
    alike = between & np.isclose(ours["rss"], theirs["rss"], rtol=1e-7)
    assert alike.sum() >= 5
    for name in ("breakpoint", "se"):
        np.testing.assert_allclose(ours[name][alike], theirs[name][alike], rtol=2e-3)
