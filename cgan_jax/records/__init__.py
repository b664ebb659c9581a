"""The domain's types: records, the calendar, labelled days, names and units. No files and no JAX."""
