"""Stage 3: the parts of one quantity at one station, to its record.

`hours` is the one path, which asks `timing` when each reading began and `faults` which are no measurements. `making`
adds what is known of the record's origin.
"""
