"""JAX beside PyTorch. No other package imports torch."""
