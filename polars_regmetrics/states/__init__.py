"""Statistics that are stored, sent and merged: the format, its migration, and Dask."""
