"""Checked arguments, and the statistics per segment from which every table is derived."""
