"""Files to records, in three stages. `reading` is the way in.

1. `containers`: files, archives and workbooks to grids of text cells.
2. `shapes`: a grid of any shape to the long table of `parts`, one for each station and quantity.
3. `cleaning`: the parts of one quantity to its hours, in the same way whatever they came from.

`scanning` runs the first two for a `request`, and fills an `inventory`. `choosing` picks from it, for one station in
`reading`, for many in `holdings`, and for weather in `covariates`. `accounting` names what was given and not used.
Networks, and the words that tables use, are data: `vocabulary.toml`.
"""
