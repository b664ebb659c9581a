"""Files to records: containers, then table shapes, then one cleaning. No JAX."""
