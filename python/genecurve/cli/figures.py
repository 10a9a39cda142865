"""Figures as PNG files."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

_DOTS_PER_INCH = 130


def write_figure(draw: Callable[[], Any], path: Path) -> None:
    plt.switch_backend("agg")
    with warnings.catch_warnings():
        # The tables and the report have the names that the plots' font cannot draw.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = np.ravel(draw())[0].figure
        figure.set_dpi(_DOTS_PER_INCH)
        # savefig would go through all of the figure twice.
        figure.canvas.print_png(path, pil_kwargs={"compress_level": 3})
    plt.close(figure)
