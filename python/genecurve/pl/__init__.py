"""Plots. Each takes the axes to draw on, or makes its own, and returns them."""

from .branches import branch_residuals
from .curves import curves, difference, gene_grid
from .diagnostics import aic, pvalues, residuals
from .embedding import embedding
from .overview import clusters, heatmap
from .samples import acf, check, model_comparison

__all__ = [
    "acf",
    "aic",
    "branch_residuals",
    "check",
    "clusters",
    "curves",
    "difference",
    "embedding",
    "gene_grid",
    "heatmap",
    "model_comparison",
    "pvalues",
    "residuals",
]
