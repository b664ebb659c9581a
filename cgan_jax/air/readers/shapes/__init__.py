"""Stage 2: a grid of any shape, to a segment for each station and quantity.

- Find: `sheets` has where the tables are, with each one's header and time.
- Decide: `plan` gives every column its role, and `labels` reads what headings, titles and footers say.
- Apply: `selecting` drops the unwanted rows, and `melting` parses the rest, with `stamps` and `numbers`.
"""
