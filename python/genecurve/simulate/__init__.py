"""Simulated data with known truth, for trying the package and for testing it."""

from .lineages import lineages

__all__ = ["lineages"]
