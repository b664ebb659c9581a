"""Continuous years: the level of each, and whole days chained so that each follows from the last."""
