"""The missing hours of a network, a station or a short campaign, drawn together. No JAX."""
