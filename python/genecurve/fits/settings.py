"""The options that a model was called with, kept for its report and to fit gene sets alike."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from ..data.observations import Observations
from ..memory import explaining_memory
from ..messages import GIVEN
from ..models import model_of, part_of

# These say where the data are and how the work is run, not what the model is.
_NOT_SETTINGS = {"obs", "n_jobs", "progress", "client", "checkpoint", "memory"}
# These say how to take the genes' values, and mean nothing for scores made from them.
OF_THE_VALUES = {
    *("layer", "genes", "symbols", "offset", "controls", "family", "observation_weights"),
    *("min_count", "min_cells", "theta"),
}
_LONGEST_SETTING = 20

Options = ParamSpec("Options")
Fitted = TypeVar("Fitted")


class Call(NamedTuple):
    """What `settings` and a saved fit leave out: options in full, and the columns they name."""

    options: dict[str, Any]
    observations: Observations


def remembers_settings(model: Callable[Options, Fitted]) -> Callable[Options, Fitted]:
    """For a model's function: its fit gets `settings`, and notices if the data are changed."""

    @wraps(model)
    @explaining_memory()
    def fit(*arguments: Options.args, **options: Options.kwargs) -> Fitted:
        result: Any = model(*arguments, **options)
        if dataset := getattr(result, "dataset", None):
            dataset.matrix.watch()
        given = settings_of(model, *arguments, **options)
        result.settings = {name: brief(own) for name, own in given.items()}
        if dataset:
            kept = {name: own for name, own in given.items() if name not in OF_THE_VALUES}
            result._call = Call(kept, _as_they_are_now(dataset.observations.as_given))
        return result

    fit.__dict__["is_model"] = True
    return fit


def settings_of(model: Callable[..., Any], /, *arguments: Any, **options: Any) -> dict[str, Any]:
    """The options of this call that say what the model is, with their defaults."""
    call = inspect.signature(model).bind(*arguments, **options)
    call.apply_defaults()
    _, *given = call.arguments.items()
    return {name: own for name, own in given if name not in _NOT_SETTINGS}


def function_of(fit: Any) -> Callable[..., Any]:
    """The one that made this fit."""
    model = next(filter(None, map(model_of, type(fit).__mro__)))
    members = vars(module := part_of(model, "function")).values()
    return next(
        own for own in members if hasattr(own, "is_model") and own.__module__ == module.__name__
    )


def _as_they_are_now(observations: Observations) -> Observations:
    """Users go on to replace columns, as with another pseudotime."""
    obs, obsm = observations.obs.copy(deep=False), dict(observations.obsm)
    return Observations(obs, obsm, observations.uns)


def brief(value: Any) -> Any:
    """As plain data, with a mark in place of an array or a long list."""
    if isinstance(value, list | tuple) and len(value) <= _LONGEST_SETTING:
        return [brief(item) for item in value]
    if isinstance(value, dict) and len(value) <= _LONGEST_SETTING:
        return {str(key): brief(item) for key, item in value.items()}
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float) else GIVEN
