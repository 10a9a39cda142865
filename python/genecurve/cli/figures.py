"""Figures as PNG files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

_DOTS_PER_INCH = 130


def write_figures(figures: Mapping[Path, Callable[[], Any]]) -> None:
    """One after another, because matplotlib is not safe on several threads."""
    plt.switch_backend("agg")
    for path, draw in figures.items():
        figure = np.ravel(draw())[0].figure
        figure.set_dpi(_DOTS_PER_INCH)
        # savefig would lay the figure out and draw it twice.
        figure.canvas.print_png(path, pil_kwargs={"compress_level": 3})
        plt.close(figure)
