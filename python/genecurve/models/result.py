"""What the result of every model can do."""

from typing import Any, Self

import pandas as pd


class NoCountsError(ValueError):
    """A loaded fit was asked for something that needs its counts."""


class Result:
    genes: pd.DataFrame

    def with_data(self, data: Any) -> Self:
        """This fit with its counts, which a loaded fit lacks. For None, the fit as it is."""
        if data is None:
            return self
        raise NotImplementedError
