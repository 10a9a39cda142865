"""What all genes share: bases, covariates and penalties."""
