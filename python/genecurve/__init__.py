"""How each gene changes between groups, over time, along pseudotime or at a fork."""

from typing import Any

import lazy_loader

from .versions import version_of

# The names in __init__.pyi load on first use, so that the command line starts at once.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    return version_of(__name__) if name == "__version__" else _load(name)
