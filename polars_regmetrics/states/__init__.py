"""Statistics that are stored and merged: their format, its migration, and the tables from them."""
