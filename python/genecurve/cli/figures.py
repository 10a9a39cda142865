"""Figures as files."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.layout_engine import ConstrainedLayoutEngine

_DOTS_PER_INCH = 130
# For the clouds of points and the heatmaps within a PDF or SVG, which stay images.
_PRINTED_DOTS_PER_INCH = 300
# Text stays text, which a drawing program can edit. The salt makes every run's ids the same.
_EDITABLE: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "genecurve"}
_NO_DATE = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}


def write_figure(draw: Callable[[], Any], path: Path) -> None:
    """In the format that the path's suffix names."""
    plt.switch_backend("agg")
    with warnings.catch_warnings(), plt.rc_context(_EDITABLE):
        # The tables and the report have the names that the plots' font cannot draw.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = np.ravel(draw())[0].figure
        if len(figure.axes) == 1 and isinstance(
            figure.get_layout_engine(), ConstrainedLayoutEngine
        ):
            figure.set_layout_engine("tight")  # It measures the labels once, not twice.
        if path.suffix == ".png":
            figure.set_dpi(_DOTS_PER_INCH)
            # savefig would go through all of the figure twice.
            figure.canvas.print_png(path, pil_kwargs={"compress_level": 3})
        else:
            figure.savefig(path, dpi=_PRINTED_DOTS_PER_INCH, metadata=_NO_DATE[path.suffix])
    plt.close(figure)
