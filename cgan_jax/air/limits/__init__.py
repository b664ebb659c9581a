"""Limit values, and how measured and generated years stand against them. No JAX."""
