"""Refusing columns that are not numbers, in an expression that has not seen its data yet."""

from collections.abc import Iterable

import polars as pl

# Polars quotes the expression that fails, so its message shows this advice beside the column.
_ZERO = pl.lit("not a number: cast it first").is_null().cast(pl.Float64)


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
