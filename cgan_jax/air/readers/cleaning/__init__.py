"""Stage 3: the segments of one quantity at one station, to its hours.

`hours` is the one path, which asks `timing` when each reading began, `faults` which are no measurements, and `wind` how
directions are averaged.
"""
