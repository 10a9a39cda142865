"""Rhythms of many genes at once."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from ..aliases import Levels
from ..messages import check_fraction, check_whole
from ..models.rhythms.fit import RhythmFit
from . import canvas, style

_TICKS = 6


def phases(
    fit: RhythmFit,
    *,
    conditions: Levels | None = None,
    alpha: float = 0.05,
    n_bins: int = 24,
    ax: Axes | None = None,
) -> Axes:
    """When the rhythmic genes of each condition peak, as a histogram around the clock.

    A gene counts in a condition if its rhythm there has `padj` below `alpha`. On axes that are not
    polar, the histogram is unrolled.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> gc.pl.phases(fit)
    """
    style.require(fit, RhythmFit)
    check_fraction("alpha", alpha)
    check_whole("n_bins", n_bins, 2, 360)
    drawn: Any = ax or plt.figure(figsize=(5.6, 4.2), layout="constrained").add_subplot(polar=True)
    is_polar, view = drawn.name == "polar", canvas.curve_view(fit)
    unit, edges = 2 * np.pi / fit.period if is_polar else 1, np.linspace(0, fit.period, n_bins + 1)
    for curve in fit.select_curves(None, conditions):
        table = fit.test_rhythm(conditions=curve.condition)
        peaks, line = (
            table["peak_time"][table["padj"] < alpha],
            canvas.line(view.track(curve, edges)),
        )
        drawn.bar(
            edges[:-1] * unit,
            np.histogram(peaks, edges)[0],
            width=edges[1] * unit,
            align="edge",
            color=line["color"],
            alpha=0.55,
            label=f"{line['label']}: {len(peaks):,} genes",
        )
    ticks, name = np.arange(_TICKS) * fit.period / _TICKS, style.text(fit.clock.label(fit.time))
    drawn.set_xticks(ticks * unit, [f"{tick:.3g}" for tick in ticks])
    drawn.yaxis.set_major_locator(plt.MaxNLocator(4, integer=True))
    if is_polar:
        drawn.set(
            theta_zero_location="N",
            theta_direction=-1,
            xlabel=f"{name} of the peak; rings count genes",
        )
        drawn.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(0.95, 1.1))
    else:
        drawn.set(xlabel=f"{name} of the peak", ylabel="genes")
        style.legend(drawn)
    return drawn
