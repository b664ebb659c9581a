"""Stage 2: a grid of any shape, to a part for each station and quantity.

- Where the tables are: `sheets`, and each one's `header`.
- What the columns hold: `time_columns`, `value_columns`, their `labels` (also from `header_rows`) and `flags`.
- What titles and footers add: `conventions`.
- The rows: `selecting` drops the unwanted ones, and `melting` parses the rest, with `column_cells`, `stamps` and
  `numbers`.
"""
