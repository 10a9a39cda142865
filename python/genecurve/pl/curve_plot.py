"""The drawing behind `curves` and `gene_grid`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..aliases import Column
from ..report.curves import CurveView
from ..report.picture import TRUNK, Picture, Track
from . import canvas, margins, style
from .columns import Colouring, column_of
from .donors import own_curves
from .values_axis import Scale, check_scale, values_axis

_MOST_DONORS = 500
# Where colour is taken, curves differ by their dashes alone.
_PATTERNS: list[Any] = [
    *style.DASHES,
    (0, (7, 1.5)),
    (0, (3, 1, 1, 1, 1, 1)),
    (0, (1, 3)),
    (0, (3, 4)),
]
_INK = "0.1"


@dataclass(frozen=True)
class CurvePlot:
    """What all genes of a figure share."""

    view: CurveView
    picture: Picture
    colouring: Colouring | None
    donors: Colouring | None
    scale: Scale
    points: bool
    has_bands: bool

    @classmethod
    def of(
        cls,
        view: CurveView,
        picture: Picture,
        color: Column | None,
        donors: bool | Column,
        scale: Scale,
        points: bool,
        has_bands: bool,
    ) -> "CurvePlot":
        fit, colouring, own = view.fit, None, None
        check_scale(scale, fit)
        if color is not None:
            if picture.dots is None:
                raise ValueError("A pooled fit has no cells to colour. Draw one of its `fits`.")
            colouring = Colouring.of(column_of(fit, "color", color), fit)
            colouring = colouring.showing(
                np.where(picture.dots.track >= 0, colouring.values, np.nan)
            )
        if donors is True and (donors := fit._labelling().subject) is None:
            raise ValueError("This fit has no donors or subjects. Name their column as donors=.")
        if donors is not False and donors is not None:
            own = Colouring.of(column_of(fit, "donors", donors).astype("category"))
            if own.n_colours > _MOST_DONORS:
                raise ValueError(
                    f"donors has {own.n_colours:,} levels; the limit is {_MOST_DONORS}."
                )
        return cls(view, picture, colouring, own, scale, points, has_bands)

    @property
    def key_width(self) -> float:
        names = [track.name for track in self.picture.tracks]
        widths = [0.5 + 0.068 * max(map(len, map(style.text, names)))]
        return max(widths + ([margins.key_size(self.colouring)[0]] if self.colouring else [])) + 0.2

    def size(self, n_genes: int) -> tuple[float, float]:
        n_tracks = len(self.picture.tracks)
        if self.colouring is None and n_genes == 1:
            return 5 + self.key_width * (n_tracks > 4), 3.6
        keys = margins.key_size(self.colouring)[1] if self.colouring else 0.15 * n_genes
        return 5 + self.key_width, max(3.6, keys + 0.15 * n_tracks + 1.1)

    def draw(self, ax: Axes, mask: np.ndarray) -> None:
        fit, picture, dots = self.view.fit, self.picture, np.empty(0)
        has_points = self.points and picture.dots is not None and fit.has_data
        if has_points or self.donors:
            values = self._observed(mask)
        if has_points:
            dots = canvas.scatter(ax, picture, values, self.colouring, is_faint=bool(self.donors))
        bands = self._bands(mask)
        means, is_crowded = [bands[0]], len(picture.tracks) > 3 or bool(self.donors)
        for track, own in zip(picture.tracks, picture.by_track(bands), strict=True):
            line = self._line(track, _INK) if self.colouring else canvas.line(track)
            if self.donors:
                means += self._draw_donors(ax, track, values, line)
            canvas.band(ax, track.times, own[0], own[1], own[2], line, is_crowded)
        values_axis(ax, fit, self.scale, dots, np.concatenate(means), bands[2])
        canvas.title(ax, fit, mask)
        canvas.time_axis(ax, self.view)

    def overlay(self, ax: Axes, masks: list[np.ndarray]) -> None:
        fit, picture = self.view.fit, self.picture
        has_points = self.points and fit.has_data and style.observation_noun(fit) == "sample"
        dots, bands, handles = [np.empty(0)], [], []
        for position, mask in enumerate(masks):
            colour, name = style.colour(position), style.gene_labels(fit.genes[mask])[0]
            if has_points:
                dots.append(canvas.scatter(ax, picture, self._observed(mask), colour))
            bands.append(self._bands(mask))
            for track, own in zip(picture.tracks, picture.by_track(bands[-1]), strict=True):
                line = self._line(track, colour)
                line["label"] = f"{name}, {line['label']}" if len(picture.tracks) > 1 else name
                canvas.band(ax, track.times, own[0], own[1], own[2], line)
            status = fit.genes["status"][mask].iloc[0]
            name = name if status == "ok" else f"{name} ({status})"
            handles.append(Line2D([], [], color=colour, linewidth=2, label=name))
        means, _, uppers = np.hstack(bands)
        scale = "log" if self.scale == "auto" else self.scale
        # The weakest gene says where the axis may turn linear.
        peaks = np.fmax.reduce(np.array(bands)[:, 0], axis=1)
        values_axis(ax, fit, scale, np.concatenate(dots), means, uppers, np.fmin.reduce(peaks))
        canvas.time_axis(ax, self.view)
        keys = margins.Keys(ax)
        keys.legend(handles, "")
        keys.legend(self._track_handles(), "")

    def add_keys(self, ax: Axes) -> None:
        assert self.colouring is not None
        keys = margins.Keys(ax)
        keys.colouring(self.colouring, "o")
        keys.legend(self._track_handles(), "")

    def _bands(self, mask: np.ndarray) -> np.ndarray:
        """The mean, lower and upper bound, by the tracks' times."""
        bands = self.picture.bands(mask)[:, 0]
        return bands if self.has_bands else bands[[0, 0, 0]]

    def _observed(self, mask: np.ndarray) -> np.ndarray:
        """Those of the fit that has the picture's observations."""
        return self.view.curve_fit.observed(mask, adjusted=True).to_numpy()[:, 0]

    def _line(self, track: Track, colour: str) -> dict[str, Any]:
        """A fork's trunk is drawn like its first branch."""
        names = [own.name for own in self.picture.tracks if own.colour != TRUNK]
        position = names.index(track.name) if track.name in names else 0
        pattern = _PATTERNS[position % len(_PATTERNS)]
        return {"color": colour, "linestyle": pattern, "label": style.text(track.name)}

    def _track_handles(self) -> list[Line2D]:
        tracks = [track for track in self.picture.tracks if track.colour != TRUNK]
        return [Line2D([], [], **self._line(own, _INK)) for own in tracks if len(tracks) > 1]

    def _draw_donors(
        self, ax: Axes, track: Track, values: np.ndarray, line: dict[str, Any]
    ) -> list[np.ndarray]:
        """In their own colours if the points are coloured by them, or else in the track's."""
        assert self.donors is not None
        fit, donors, drawn = self.view.curve_fit, self.donors, []
        by_donor = self.colouring is not None and self.colouring.levels == donors.levels
        has_counts, are_cells = style.has_counts(fit), style.observation_noun(fit) == "cell"
        depths = np.exp(fit.offset - fit.offset.max()) if has_counts else np.ones(len(values))
        for code, times, means in own_curves(track, values, depths, donors.values, are_cells):
            drawn.append(np.maximum(means, 0) if has_counts else means)
            ax.plot(
                times,
                drawn[-1],
                color=self.colouring.palette[code]
                if self.colouring and by_donor
                else line["color"],
                linestyle=line["linestyle"],
                linewidth=1.2 if by_donor else 0.9,
                alpha=0.9 if by_donor else 0.7,
                label=f"_{(donors.levels or [])[code]}",
            )
        return drawn
