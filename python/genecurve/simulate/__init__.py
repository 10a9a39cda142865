"""Simulated data with known truth, for trying the package and for testing it."""

from .branches import branches
from .breaks import breaks
from .groups import groups
from .lineages import lineages
from .progression import progression
from .rhythms import rhythms
from .timecourse import timecourse

__all__ = ["branches", "breaks", "groups", "lineages", "progression", "rhythms", "timecourse"]
