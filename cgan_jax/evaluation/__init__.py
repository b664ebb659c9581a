"""Metrics, baselines and the verdict, for a workdir's runs and for any other tool's output."""
