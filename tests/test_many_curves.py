"""Many curves: what is stored of independent ones, and tests that take them bundle by bundle."""

import genecurve as gc
import numpy as np
import pytest
from genecurve.design.lineages import LineageDesign
from genecurve.stats import testing
from genecurve.stats.joint_test import Bundle
from pandas.testing import assert_frame_equal

DESIGNS = {
    "independent": ({"soft": False}, {"donor": False}, 9),
    "shared cells": ({}, {"donor": False}, 3),
    "nested donors": ({"soft": False, "n_donors": 9}, {}, 3),
    "paired donors": ({"soft": False, "n_donors": 4, "paired": True}, {}, 1),
    "a covariate": ({"soft": False}, {"donor": False, "covariates": "log_depth"}, 1),
}


def one_bundle(contrasts, used):
    return [
        Bundle(np.arange(len(contrasts)), np.flatnonzero(used), [c.on(used) for c in contrasts])
    ]


@pytest.mark.parametrize("name", DESIGNS)
def test_answers_are_those_of_dense_algebra(name, monkeypatch):
    design, options, n_islands = DESIGNS[name]
    cells = gc.simulate.lineages(1500, 20, 3, n_conditions=3, diverging=0.3, **design)
    if not design.get("soft", True):
        options = options | {"time": "pseudotime", "weights": "lineage"}

    def answers():
        fit = gc.fit_lineages(cells, condition="condition", **options)
        tests = fit.test_pattern(), fit.test_end(), fit.test_condition(), fit.test_start_vs_end()
        return fit, [*tests, fit.predict(n_points=3)]

    fit, tables = answers()
    assert len(set(fit.design.islands())) == n_islands
    monkeypatch.setattr(LineageDesign, "islands", lambda self: np.zeros(len(self.curves), int))
    monkeypatch.setattr(testing, "bundles_of", one_bundle)
    dense, expected = answers()
    assert fit._smoothed.packed.size <= 1.15 * dense._smoothed.packed.size / n_islands
    for table, own in zip(tables, expected, strict=True):
        assert_frame_equal(table, own, rtol=0.03 if n_islands == 1 else 1e-6, atol=1e-6)
