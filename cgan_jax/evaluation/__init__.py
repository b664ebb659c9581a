"""Metrics, one scoring path, the verdict, and the training report."""
