"""Pieces that formulas in several families use."""

import math

import polars as pl

from polars_regmetrics.checks import check_whole
from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.formula.sample import Sample

LOSS = (0, math.inf)
SCORE = (-math.inf, 1)
SHARE = (0, 1)


def nonzero(denominator: pl.Expr) -> pl.Expr:
    """Null in place of 0, so that what is divided by it is undefined."""
    return denominator.replace(0.0, None)


def explained(loss: pl.Expr, reference: pl.Expr) -> pl.Expr:
    """The share of the reference loss that is removed; null if there was none to remove."""
    return 1 - loss / nonzero(reference)


def ratio(error: pl.Expr, size: pl.Expr) -> pl.Expr:
    """|error / size|, where no error is 0 even against a size of 0."""
    return pl.when(error == 0).then(0.0).otherwise((error / size).abs())


def model_size(s: Sample, n_features: IntoColumn | None) -> pl.Expr:
    """The number of features: as given, or else the prediction's own `size`."""
    if n_features is None or isinstance(n_features, str | pl.Expr):
        size = s.part("size") if n_features is None else s.column(n_features)
        s.domain(size >= 0)
        return s.constant(size)
    check_whole("n_features", n_features, 0)
    return pl.lit(float(n_features))
