"""Stage 1: whatever the user gives, to grids of text `cells`.

`files` finds the paths and unpacks them, and `formats` tells each one's kind and splits it into cells.
"""
