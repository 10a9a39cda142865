"""How each gene changes along pseudotime, lineages and conditions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import pl as pl
    from . import simulate as simulate
    from .data.files import read as read
    from .data.thinning import split_counts as split_counts
    from .models.evaluate_k import evaluate_k as evaluate_k
    from .models.lineage_fit import LineageFit as LineageFit
    from .models.lineages import fit_lineages as fit_lineages
    from .models.pooled import PooledFit as PooledFit
    from .models.pooled import pool_fits as pool_fits

# Names load on first use, so that the command line starts at once.
_SUBMODULES = ["pl", "simulate"]
_HOMES = {
    "LineageFit": ".models.lineage_fit",
    "PooledFit": ".models.pooled",
    "evaluate_k": ".models.evaluate_k",
    "fit_lineages": ".models.lineages",
    "pool_fits": ".models.pooled",
    "read": ".data.files",
    "split_counts": ".data.thinning",
}
__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
