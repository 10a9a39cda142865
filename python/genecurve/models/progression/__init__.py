"""Whether a condition moves cells along lineages, or between fates."""
