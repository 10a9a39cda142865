"""Bars and keys around a plot. Their sizes are in inches, so they suit any size of axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation, Transform, blended_transform_factory

from .columns import Colouring

BAR, GAP = 0.13, 0.04
_ENTRY, _SCALE, _LETTER = 0.15, 0.8, 0.068
_KEY_SIZE = 8


def from_corner(ax: Axes, side: int = 1) -> Transform:
    """Inches from the top corner on the right or, for side 0, on the left."""
    corners: Any = ax.transAxes
    return ax.figure.dpi_scale_trans + ScaledTranslation(side, 1, corners)


def bar_above(ax: Axes, position: int, colours: np.ndarray, name: str) -> Axes:
    """A strip of colours as wide as the axes. The first is nearest to them."""
    place = blended_transform_factory(ax.transAxes, from_corner(ax))
    bar = ax.inset_axes((0, GAP + position * (BAR + GAP), 1, BAR), transform=place)
    left, right = ax.get_xlim()
    _fill(bar, colours[None], (left, right, 0, 1))
    bar.set_ylabel(name, rotation=0, ha="right", va="center", size=_KEY_SIZE)
    return bar


def bar_beside(ax: Axes, colours: np.ndarray) -> Axes:
    """A strip of colours as high as the axes, on their right."""
    place = blended_transform_factory(from_corner(ax), ax.transAxes)
    bar = ax.inset_axes((GAP, 0, BAR, 1), transform=place)
    bottom, top = ax.get_ylim()
    _fill(bar, colours[:, None], (0, 1, bottom, top))
    return bar


def _fill(bar: Axes, colours: np.ndarray, extent: tuple[float, float, float, float]) -> None:
    bar.imshow(colours, aspect="auto", extent=extent, interpolation="none")
    bar.set(xticks=[], yticks=[])
    bar.spines[:].set_visible(False)


def key_size(colouring: Colouring) -> tuple[float, float]:
    """The width and height that `Keys.colouring` takes."""
    names = [str(own.get_label()) for own in colouring.handles()]
    width = max([_LETTER * len(colouring.name), *(0.3 + _LETTER * len(own) for own in names), 0.6])
    return width, _SCALE + 0.35 if colouring.levels is None else _ENTRY * (len(names) + 1.8)


class Keys:
    """Legends and colour scales, one under another to the right of the axes."""

    def __init__(self, ax: Axes, left: float = 0.12) -> None:
        self._ax, self._left, self._top = ax, left, 0.0

    def colouring(self, colouring: Colouring, marker: str = "s") -> None:
        if colouring.levels is None:
            self.scale(colouring.scale, colouring.name)
        elif len(colouring.levels) > 1 or colouring.name:
            self.legend(colouring.handles(marker), colouring.name)

    def scale(self, colours: ScalarMappable, title: str) -> None:
        self._top -= _ENTRY * (title.count("\n") + 1.3) + _SCALE
        bar = self._ax.inset_axes(
            (self._left, self._top, BAR, _SCALE), transform=from_corner(self._ax)
        )
        drawn: Any = self._ax.figure.colorbar(colours, cax=bar, ticks=MaxNLocator(4))
        drawn.outline.set_visible(False)
        bar.tick_params(labelsize=_KEY_SIZE, length=2)
        bar.set_title(title, loc="left", size=_KEY_SIZE, pad=5)
        self._top -= _ENTRY

    def legend(self, handles: list[Line2D], title: str) -> None:
        if not handles:
            return
        has_lines = any(own.get_linestyle() != "None" for own in handles)
        legend = Legend(
            self._ax,
            handles,
            [str(own.get_label()) for own in handles],
            title=title or None,
            loc="upper left",
            bbox_to_anchor=(self._left, self._top),
            bbox_transform=from_corner(self._ax),
            alignment="left",
            frameon=False,
            fontsize=_KEY_SIZE,
            title_fontsize=_KEY_SIZE,
            handlelength=2.6 if has_lines else 1,
            handletextpad=0.5,
            labelspacing=0.3,
            borderpad=0,
            borderaxespad=0,
        )
        if self._ax.get_legend() is None:
            self._ax.legend_ = legend
        else:
            self._ax.add_artist(legend).set_clip_on(False)
        self._top -= _ENTRY * (len(handles) + 0.8 + bool(title))
