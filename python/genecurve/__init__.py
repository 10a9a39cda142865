"""How each gene changes between groups, over time, along pseudotime or at a fork."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import pl as pl
    from . import simulate as simulate
    from .data.files import read as read
    from .data.normalise import log_cpm as log_cpm
    from .data.normalise import vst as vst
    from .data.pseudobulk import pseudobulk as pseudobulk
    from .data.thinning import split_counts as split_counts
    from .models.branch_fit import BranchFit as BranchFit
    from .models.branches import fit_branches as fit_branches
    from .models.changepoint_fit import Changepoints as Changepoints
    from .models.changepoints import changepoints as changepoints
    from .models.compare_models import compare_models as compare_models
    from .models.evaluate_k import evaluate_k as evaluate_k
    from .models.gam import fit_gam as fit_gam
    from .models.gam import fit_timecourse as fit_timecourse
    from .models.gam_fit import GamFit as GamFit
    from .models.group_fit import GroupFit as GroupFit
    from .models.group_split import SplitGroupFit as SplitGroupFit
    from .models.groups import fit_groups as fit_groups
    from .models.lineage_fit import LineageFit as LineageFit
    from .models.lineages import fit_lineages as fit_lineages
    from .models.pooled import PooledFit as PooledFit
    from .models.pooled import pool_fits as pool_fits
    from .models.segmented import fit_segmented as fit_segmented
    from .models.segmented_fit import SegmentedFit as SegmentedFit
    from .models.shapes import Shapes as Shapes
    from .models.shapes import compare_shapes as compare_shapes
    from .models.timecourse_fit import TimecourseFit as TimecourseFit
    from .saving import load as load

# Names load on first use, so that the command line starts at once.
_SUBMODULES = ["pl", "simulate"]
_HOMES = {
    "BranchFit": ".models.branch_fit",
    "Changepoints": ".models.changepoint_fit",
    "GamFit": ".models.gam_fit",
    "GroupFit": ".models.group_fit",
    "LineageFit": ".models.lineage_fit",
    "PooledFit": ".models.pooled",
    "SegmentedFit": ".models.segmented_fit",
    "Shapes": ".models.shapes",
    "SplitGroupFit": ".models.group_split",
    "TimecourseFit": ".models.timecourse_fit",
    "changepoints": ".models.changepoints",
    "compare_models": ".models.compare_models",
    "compare_shapes": ".models.shapes",
    "evaluate_k": ".models.evaluate_k",
    "fit_branches": ".models.branches",
    "fit_gam": ".models.gam",
    "fit_groups": ".models.groups",
    "fit_lineages": ".models.lineages",
    "fit_segmented": ".models.segmented",
    "fit_timecourse": ".models.gam",
    "load": ".saving",
    "log_cpm": ".data.normalise",
    "pool_fits": ".models.pooled",
    "pseudobulk": ".data.pseudobulk",
    "read": ".data.files",
    "split_counts": ".data.thinning",
    "vst": ".data.normalise",
}
__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    if name == "__version__":
        return import_module(".versions", __name__).version_of(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
