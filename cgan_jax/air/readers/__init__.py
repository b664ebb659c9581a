"""Files to records, in three stages. `reading` has the ways in.

1. `containers`: files, archives and workbooks to grids of text cells.
2. `shapes`: a grid of any shape to the `long_table`, which has a segment for each station and quantity.
3. `cleaning`: the segments of one quantity to its hours, in the same way whatever they came from.

`choosing` runs the first two and fills an `inventory`. A `reader` makes channels from that, and adds `covariates`.
Networks, and the words that tables use, are data: `vocabulary.toml`.
"""
