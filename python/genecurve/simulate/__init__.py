"""Simulated data with known truth, for trying the package and for testing it."""

from .lineages import lineages
from .timecourse import timecourse

__all__ = ["lineages", "timecourse"]
