"""CSV and its kin. Workbooks and JSON are written out as CSV, so that one set of rules applies."""
