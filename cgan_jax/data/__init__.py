"""The record and its channels, the calendar, days and units. `readers/` makes records from files."""
