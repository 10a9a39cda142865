"""Serial correlation within a series."""

from dataclasses import dataclass
from typing import Any

from .._native import core


@dataclass(frozen=True)
class Serial:
    """AR(1) errors, and the shares of the counting noise and the other noise that follow them."""

    rho: float = 0.0
    counting_share: float = 1.0
    other_share: float = 1.0
    # 1 measures gaps in time, and 0 in samples. Uneven times often follow the pace of change.
    gap_power: float = 1.0

    def describe(self) -> str:
        if self.rho == 0:
            return "The genes show no serial correlation within a series."
        step = "from one sample to the next" if self.gap_power == 0 else "across the median gap"
        return f"Errors within a series are AR(1): rho = {self.rho:.2f} {step}, pooled over genes."

    def native(self) -> Any:
        return core.Serial(self.rho, self.counting_share, self.other_share, self.gap_power)
