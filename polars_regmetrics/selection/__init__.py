"""Variable selection for linear models, from one pass over the rows."""
