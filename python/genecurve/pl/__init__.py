"""Plots. Each takes the axes to draw on, or makes its own, and returns them."""

from .breaks import change_times, changepoints, segmented, shapes
from .curves import curves, derivative, difference, gene_grid
from .cycles import phases
from .diagnostics import aic, branch_residuals, pvalues, residuals
from .embedding import embedding
from .groups import dispersion_trend, group_means, ma, mean_variance, pca, volcano
from .overview import clusters, heatmap
from .progression import fates, progression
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
    "derivative",
    "difference",
    "dispersion_trend",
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
    "residuals",
    "segmented",
    "shapes",
    "volcano",
]
