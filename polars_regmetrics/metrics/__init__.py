"""The formulas, a file per family. Importing a family registers its metrics."""
