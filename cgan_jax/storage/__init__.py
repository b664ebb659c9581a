"""The only owner of stored paths and formats."""
