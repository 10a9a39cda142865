"""Simulated data with known truth, for trying the package and for testing it."""

from .branches import branches
from .groups import groups
from .lineages import lineages
from .timecourse import timecourse

__all__ = ["branches", "groups", "lineages", "timecourse"]
