"""Stage 3: the parts of one quantity at one station, to its record.

`hours` is the one path, which asks `timing` when each reading began, `faults` which are no measurements, and `wind` how
directions are averaged. `making` adds what is known of the record's origin.
"""
