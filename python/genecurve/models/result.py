"""What the result of every model can do."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, Self, TypeVar

import numpy as np
import pandas as pd

# These say where the data are and how the work is run, not what the model is.
_NOT_SETTINGS = {"obs", "n_jobs", "progress", "client", "checkpoint", "memory"}
_LONGEST_SETTING = 20
GIVEN = "(given)"


class NoCountsError(ValueError):
    """A loaded fit was asked for something that needs its counts."""


class Result:
    """
    Attributes
    ----------
    settings
        The options that the model was called with. An array or a long list is "(given)".
    """

    genes: pd.DataFrame
    settings: dict[str, Any]

    def with_data(self, data: Any) -> Self:
        """This fit with its counts, which a loaded fit lacks. For None, the fit as it is."""
        if data is None:
            return self
        raise NotImplementedError


Options = ParamSpec("Options")
Fitted = TypeVar("Fitted", bound=Result)


def remembers_settings(model: Callable[Options, Fitted]) -> Callable[Options, Fitted]:
    """Gives the model's result its `settings`, from which a report writes its methods."""

    @wraps(model)
    def fit(*arguments: Options.args, **options: Options.kwargs) -> Fitted:
        result = model(*arguments, **options)
        call = inspect.signature(model).bind(*arguments, **options)
        call.apply_defaults()
        _, *given = call.arguments.items()
        result.settings = {name: _brief(own) for name, own in given if name not in _NOT_SETTINGS}
        return result

    return fit


def _brief(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) <= _LONGEST_SETTING:
        return [_brief(item) for item in value]
    if isinstance(value, dict) and len(value) <= _LONGEST_SETTING:
        return {str(key): _brief(item) for key, item in value.items()}
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float) else GIVEN
