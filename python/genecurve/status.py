"""Why a gene has, or lacks, its numbers."""

from enum import IntEnum

import numpy as np


class Status(IntEnum):
    """The first five are the core's own codes, in `fit/outcome.hpp`."""

    OK = 0
    ALL_ZERO = 1
    TOO_FEW_CELLS = 2
    CONSTANT = 3
    NOT_CONVERGED = 4
    # Found when groups are fitted.
    LOW_COUNTS = 5
    OUTLIER = 6
    # Found by a test.
    PARTLY_OFF = 7
    NO_OVERLAP = 8
    TOO_FEW_SAMPLES = 9
    THIN_BRANCH = 10
    LOW_MEAN = 11
    NO_SUCH_COMPARISON = 12
    STRONGEST_COMPARISON_VARIES = 13
    # What a gene turned out to be.
    FLAT = 14
    SMOOTH = 15
    NO_BREAK = 16
    STEP = 17
    UNDECIDED = 18
    NO_SHARED_CHANGE = 19

    @property
    def label(self) -> str:
        """As tables show it."""
        return self.name.lower().replace("_", " ")


def labels_of(codes: np.ndarray) -> np.ndarray:
    return np.array([status.label for status in Status], dtype=object)[codes]


def unless_failed(codes: np.ndarray, status: Status, where: np.ndarray | bool = True) -> np.ndarray:
    """Gives this status to the genes that have no other yet."""
    return np.where((codes == Status.OK) & where, status, codes)
