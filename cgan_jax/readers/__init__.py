"""Files to records. `reading` is the way in, and each step has its modules.

1. Containers to text cells: `files`, `formats`, `delimited`, `madrid`.
2. Cells to tables: `sheets`, `header`, `time_columns`, `value_columns`, `labels`.
3. Tables of any shape to one long table of `parts`: `selecting` drops rows early, and `melting` parses the rest.
4. One cleaning: `timing`, `faults`, `cleaning`.

Networks, and the words that tables use, are data: `vocabulary.toml`.
"""
