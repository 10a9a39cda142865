"""Quality control of the samples behind a fit."""
