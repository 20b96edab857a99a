"""The independent units of a sample."""

import polars as pl

from polars_regmetrics.checks import check_number
from polars_regmetrics.columns import as_list
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.request import Request
from polars_regmetrics.inference.distributions import special


class Units:
    """Rows or clusters of rows, and the confidence level."""

    def __init__(self, request: Request, cluster: IntoKeys, ci: float) -> None:
        check_number("ci", ci, 0, 1, closed=False)
        self.request = request
        self.alpha = 1 - ci
        self.clusters = [
            request.select(column.source, "cluster")
            for key in as_list(cluster)
            for column in request.expand(key, "cluster")
        ]

    def critical_value(self, units: pl.Expr) -> pl.Expr:
        """Student's t for a two-sided interval."""
        return special("stdtrit", units - 1, 1 - self.alpha / 2)
