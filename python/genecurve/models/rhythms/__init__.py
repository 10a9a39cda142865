"""Rhythms of a known or estimated period."""
