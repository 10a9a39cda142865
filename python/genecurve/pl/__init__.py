"""Plots. Each takes the axes to draw on, or makes its own, and returns them."""

from .breaks import change_times, changepoints, segmented, shapes
from .curves import curves, derivative, difference, gene_grid
from .cycles import phases
from .diagnostics import aic, branch_residuals, pvalues, residuals
from .embedding import embedding
from .groups import dispersion_trend, group_means, ma, mean_variance, volcano
from .heatmap import heatmap
from .overview import clusters
from .progression import fates, progression
from .quality import depth, detected, distances, pca, quality
from .samples import acf, check, model_comparison
from .sets import gene_sets, over_representation

__all__ = [
    "acf",
    "aic",
    "branch_residuals",
    "change_times",
    "changepoints",
    "check",
    "clusters",
    "curves",
    "depth",
    "derivative",
    "detected",
    "difference",
    "dispersion_trend",
    "distances",
    "embedding",
    "fates",
    "gene_grid",
    "gene_sets",
    "group_means",
    "heatmap",
    "ma",
    "mean_variance",
    "model_comparison",
    "over_representation",
    "pca",
    "phases",
    "progression",
    "pvalues",
    "quality",
    "residuals",
    "segmented",
    "shapes",
    "volcano",
]
