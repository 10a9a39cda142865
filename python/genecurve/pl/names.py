"""Names beside points, none of which covers another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.text import Annotation
from matplotlib.transforms import IdentityTransform

from .style import thinned

# In points: how far from its dot a name may stand, and from where on a line joins the two.
_DISTANCES, _JOINED = np.array([3, 8, 14, 22, 32, 44, 58, 74, 92, 112]), 7
_ANGLES = np.deg2rad([90, 0, 180, 270, 45, 135, 315, 225, 20, 160, 340, 200, 70, 110, 290, 250])
_PADDING = 1.0
# A name moves this many points further to avoid one dot, and to avoid one other name's line.
_COST_OF_DOT, _COST_OF_LINE, _MOST_DOTS_COUNTED = 12, 25, 4
_MOST_DOTS = 2000


def name_points(
    ax: Axes,
    points: np.ndarray,
    names: Sequence[str],
    others: np.ndarray,
    colours: Sequence[Any] | None = None,
) -> None:
    """Earlier names get the better places, away from the `others` dots if they can."""
    texts = [
        ax.annotate(
            name,
            tuple(point),
            (0, 0),
            textcoords="offset points",
            ha="center",
            va="center",
            size=7,
            color=colour,
            in_layout=False,
        )
        for name, point, colour in zip(names, points, colours or ["0.1"] * len(names), strict=True)
    ]
    others = others[np.isfinite(others).all(axis=1)]
    ax.add_artist(_Placer(texts, np.vstack([points, others[thinned(len(others), _MOST_DOTS)]])))


class _Placer(Artist):
    """Moves the names just before they are drawn, since only then is the axes' size settled."""

    def __init__(self, texts: list[Annotation], dots: np.ndarray) -> None:
        super().__init__()
        self._texts, self._dots = texts, dots
        self.set(zorder=2.5, in_layout=False)

    def draw(self, renderer: RendererBase) -> None:
        ax: Any = self.axes
        unit = ax.figure.dpi / 72
        dots, frame = ax.transData.transform(self._dots), ax.bbox.get_points()
        directions = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
        distances = np.repeat(_DISTANCES, len(directions))
        directions = np.tile(directions, (len(_DISTANCES), 1))
        boxes, lines = np.empty((0, 4)), np.empty((0, 2, 2))
        for text, dot in zip(self._texts, dots, strict=False):
            text.set_visible(True)
            half = np.divide(text.get_window_extent(renderer).size, 2) + _PADDING * unit
            ends = dot + directions * distances[:, None] * unit
            centres = ends + np.clip(2 * directions, -1, 1) * half
            own = np.hstack([centres - half, centres + half])
            is_free = (own[:, :2] >= frame[0]).all(axis=1) & (own[:, 2:] <= frame[1]).all(axis=1)
            is_free &= ~_overlaps(own, boxes).any(axis=1)
            if not is_free.any():
                text.set_visible(False)
                continue
            paths = np.stack([np.broadcast_to(dot, ends.shape), ends], axis=1)
            covered = _overlaps(own, np.hstack([dots - 2 * unit, dots + 2 * unit])).sum(axis=1)
            crossed = _crossings(own, lines).sum(axis=1) + _crossings(boxes, paths).sum(axis=0)
            costs = distances + _COST_OF_LINE * crossed
            costs += _COST_OF_DOT * np.minimum(covered, _MOST_DOTS_COUNTED)
            best = np.where(is_free, costs, np.inf).argmin()
            text.xyann = tuple((centres[best] - dot) / unit)
            boxes = np.vstack([boxes, own[best]])
            if distances[best] > _JOINED:
                lines = np.concatenate([lines, paths[[best]]])
        joins = LineCollection(list(lines), color="0.45", lw=0.5, transform=IdentityTransform())
        joins.set_figure(ax.figure)
        joins.draw(renderer)


def _overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Boxes by others. Each is its left, bottom, right and top."""
    left, bottom, right, top = boxes.T[:, :, None]
    across = (left < others[:, 2]) & (others[:, 0] < right)
    return across & (bottom < others[:, 3]) & (others[:, 1] < top)


def _crossings(boxes: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Boxes by lines, judged at some points along each."""
    steps = np.linspace(0, 1, 12)[:, None]
    points = (lines[:, :1] + steps * (lines[:, 1:] - lines[:, :1])).reshape(-1, 2)
    inside = _overlaps(boxes, np.hstack([points, points]))
    return inside.reshape(len(boxes), len(lines), len(steps)).max(axis=2)
