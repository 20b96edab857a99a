"""A formula as one Polars aggregation. The workarounds for Polars live here."""
