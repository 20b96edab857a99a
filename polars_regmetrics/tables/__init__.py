"""Functions that take data and return a table with a row per segment."""
