"""A site's missing hours from neighbouring stations. No JAX."""
