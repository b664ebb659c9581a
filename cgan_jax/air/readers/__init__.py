"""Files to channels, in steps that are each a function of the one before. `reading.read_files` is the way in.

1. `files` and `grids`: paths, archives, workbooks and DataFrames to grids of cells.
2. `header` and `body`: a grid to its tables.
3. `plan`, with `labels` and `titles`: what each column and each title means.
4. `selecting`: the rows that were asked for, before anything in them is converted.
5. `melting`, with `times`, `numbers` and `steps`: those rows to the `long_table`. `scanning` runs all this.
6. `stations`: which of its segments belong together.
7. `hours`, with `clocks`, `faults` and `wind`: the segments of one quantity at one station to its hours.

Networks, and the words that tables use, are data: `vocabulary.toml`.
"""
