"""What the air adds to the engine's evaluation: scores of series and of covariates, and sections of the report."""
