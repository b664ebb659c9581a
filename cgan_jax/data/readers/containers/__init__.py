"""Stage 1: whatever the user gives, to grids of text `cells`.

`sources` finds the paths (and `download` Madrid's), `files` unpacks them, and `formats` tells each one's kind.
`delimited` splits text, and `madrid` rewrites that city's older files as such text.
"""
