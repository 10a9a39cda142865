"""A model is a folder: its function, its fit, its report's `view.py` and its `command.py`."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

# In the order of `genecurve --help`.
MODELS = (
    "lineages",
    "timecourse",
    "additive",
    "rhythms",
    "branches",
    "progression",
    "groups",
    "changepoints",
    "segmented",
    "shapes",
)


def part_of(model: str, part: str) -> ModuleType:
    """One module of a model, such as "view". Nothing is imported until it is asked for."""
    return import_module(f"{__name__}.{model}.{part}")


def parts(part: str) -> dict[str, ModuleType]:
    """That module of every model that has one."""
    having = [model for model in MODELS if find_spec(f"{__name__}.{model}.{part}")]
    return {model: part_of(model, part) for model in having}


def model_of(kind: type) -> str | None:
    """The model whose folder defines this class."""
    return next((own for own in MODELS if kind.__module__.startswith(f"{__name__}.{own}.")), None)
