"""Tests, shrinkage and false discovery rates."""
