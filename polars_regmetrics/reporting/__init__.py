"""A review of models as one page."""
