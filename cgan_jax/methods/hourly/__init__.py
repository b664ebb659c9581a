"""A small network that gives the distribution of the next hour, for any number of pollutants and covariates."""
