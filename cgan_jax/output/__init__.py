"""What every result is written with: the rule for replacing files, tables, and the style of pages and figures."""
