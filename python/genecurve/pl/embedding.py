"""Expression on a map of the cells."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from ..aliases import Columns, Data, Gene
from ..data.observations import numbers
from ..fits.curve_fit import CurveFit
from . import style

_MOST_CELLS = 30_000
_FROM_GREY = LinearSegmentedColormap.from_list("counts", ["0.85", "#F4A259", "#C1292E", "#3D0C3F"])


def embedding(
    fit: CurveFit,
    gene: Gene,
    *,
    basis: Columns = "X_umap",
    smoothed: bool = False,
    data: Data | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Cells coloured by their own count of a gene, at the typical depth.

    Parameters
    ----------
    basis
        An `obsm` key, two columns or an array.
    smoothed
        Colour each cell by the fitted curve at its time, even if it has no count of the gene.
    data
        The counts and `obsm`, which a loaded fit lacks.

    Returns
    -------
    The axes. Cells with no count are grey, and those that were left out are paler still.

    Examples
    --------
    >>> gc.pl.embedding(fit, "gene_1", basis="X_umap")
    """
    style.require(fit, CurveFit)
    fit = fit.with_data(data)
    places = numbers("basis", fit.dataset.observations.table("basis", basis))
    if places.shape[1] < 2:
        raise ValueError("basis must have two coordinates per cell.")
    mask = style.one_gene(fit, gene)
    values = (fit.fitted if smoothed else fit.observed)(mask, adjusted=True).to_numpy()[:, 0]
    label, colours = style.value_name(fit), colormaps["viridis"]
    if style.has_counts(fit):
        label, values, colours = "log(1 + count at typical depth)", np.log1p(values), _FROM_GREY

    ax, shown = style.own_axes(ax, (5, 4)), style.thinned(len(values), _MOST_CELLS)
    dots: dict[str, Any] = style.dots(len(shown)) | {"alpha": 1}
    known = shown[~np.isnan(values[shown])]
    ax.scatter(*places[np.setdiff1d(shown, known), :2].T, color="0.94", **dots)
    if len(known):
        # Cells with no count go underneath. The rest keep an order that favours none.
        known = known[np.argsort(values[known] != 0, kind="stable")]
        seen = values[known][values[known] != 0]
        dots["vmax"] = np.quantile(seen, 0.99) if len(seen) else 1
        dots["vmin"] = 0 if style.has_counts(fit) else None
        x, y = places[known, :2].T
        points = ax.scatter(x, y, c=values[known], cmap=colours, **dots)
        kind = "fitted" if smoothed else "observed"
        ax.figure.colorbar(points, ax=ax, shrink=0.7, label=f"{kind}\n{label}")
    ax.set_title(style.gene_title(fit, gene))
    ax.set_axis_off()
    return ax
