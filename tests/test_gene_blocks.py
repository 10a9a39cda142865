"""Answers that are worked out a block of genes at a time are those of all genes at once."""

import genecurve as gc
import pandas as pd
import pytest


@pytest.mark.parametrize("question", ["predict", "derivative", "difference", "describe"])
def test_blocks_change_no_answer(question, monkeypatch):
    fit = gc.fit_lineages(gc.simulate.lineages(300, 20, rng=0))
    genes = list(fit.genes.index[::-1])
    whole = getattr(fit, question)(genes=genes)
    monkeypatch.setattr("genecurve.fits.gene_blocks._FEWEST_GENES", 3)
    monkeypatch.setattr("genecurve.fits.gene_blocks._VALUES_PER_BLOCK", 1)
    pd.testing.assert_frame_equal(getattr(fit, question)(genes=genes), whole, rtol=1e-9)
