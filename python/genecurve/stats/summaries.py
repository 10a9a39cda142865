"""A curve in a few numbers and words."""

import numpy as np

_ONSET = 0.2  # Of the curve's range.
_RETURN = 0.5  # How far a transient must come back, as a share of the range.


def describe_curves(
    times: np.ndarray, means: np.ndarray, moving: np.ndarray, is_cyclic: bool = False
) -> dict[str, np.ndarray]:
    """`means` is genes by times. They are not logs, whose detail near zero is noise."""
    failed, peaks = np.isnan(means[:, 0]), means.argmax(axis=1)
    onset = np.full(len(means), np.nan)
    direction, timing, label = np.full((3, len(means)), [["flat"], [None], ["flat"]], dtype=object)
    onset[moving], direction[moving], timing[moving] = _course(times, means[moving], is_cyclic)
    label[moving] = timing[moving] + " " + ("peak" if is_cyclic else direction[moving])
    direction[failed] = label[failed] = None
    return {
        "peak_time": np.where(failed, np.nan, times[peaks]),
        "peak_count": means[np.arange(len(means)), peaks],
        "onset": onset,
        "direction": direction,
        "timing": timing,
        "label": label,
    }


def _course(
    times: np.ndarray, means: np.ndarray, is_cyclic: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The onset, direction and timing of genes that move."""
    spread = np.ptp(means, axis=1, keepdims=True)
    height = (means - means.min(axis=1, keepdims=True)) / np.where(spread > 0, spread, 1)
    start, end = height[:, 0], height[:, -1]
    transient, dip = np.maximum(start, end) < 1 - _RETURN, np.minimum(start, end) > _RETURN
    direction = np.select([transient, dip, end > start], ["transient", "dip", "up"], "down")

    moved = np.abs(height - height[:, :1])
    # A first move the other way is no progress toward the end.
    progress = (height - height[:, :1]) * np.sign(end - start)[:, None]
    halfway = (progress >= np.abs(end - start)[:, None] / 2).argmax(axis=1)
    moment = np.select([transient, dip], [height.argmax(axis=1), height.argmin(axis=1)], halfway)
    onset = (moved >= _ONSET).argmax(axis=1)
    if is_cyclic:  # Its start is arbitrary, so only its peak and its rise from the trough count.
        direction, moment = np.full(len(means), "cyclic"), height.argmax(axis=1)
        since_trough = (np.arange(len(times)) - height.argmin(axis=1)[:, None]) % len(times)
        onset = np.where(height >= _ONSET, since_trough, len(times)).argmin(axis=1)
    timing = np.array(["early", "mid", "late"], dtype=object)[3 * moment // len(times)]
    return times[onset], direction, timing
