"""Turning what a user passes for a column into a Float64 expression."""

import numbers
from collections.abc import Iterable
from decimal import Decimal
from typing import TypeAlias

import polars as pl

IntoColumn: TypeAlias = str | float | pl.Expr
"""A column name, a constant or an expression."""

# Polars quotes the expression that fails, so its message shows this advice beside the column.
_ZERO = pl.lit("not a number: cast it first").is_null().cast(pl.Float64)


def to_expr(value: object, role: str) -> pl.Expr:
    if isinstance(value, pl.Expr):
        return value.meta.as_expression()
    if isinstance(value, str):
        return pl.col(value)
    if isinstance(value, numbers.Real | Decimal):
        return pl.lit(float(value), pl.Float64)
    raise TypeError(
        f"{role} must be a column name, a number or an expression, not {type(value).__name__};"
        " for several columns use pl.col('a', 'b')"
    )


def is_numeric(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)


def is_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def refusing_non_numeric(result: pl.Expr, inputs: Iterable[pl.Expr]) -> pl.Expr:
    """Make `result` fail when it is planned, unless every input is numeric.

    A cast would parse text and reinterpret dates. The probe's arithmetic is defined for numbers
    alone, and since only its dtype is asked for, it never runs.
    """
    probes = [
        pl.struct(((column + _ZERO) / _ZERO).log()).is_null().alias(str(position))
        for position, column in enumerate(inputs)
    ]
    checked = pl.dtype_of(pl.struct(probes).is_null())
    return pl.when(pl.lit(True).cast(checked)).then(result)
