"""SciPy's distribution functions as expressions."""

import functools
from collections.abc import Sequence

import polars as pl
lazy import scipy.special


def special(name: str, *arguments: float | pl.Expr) -> pl.Expr:
    """A function of `scipy.special`, for a table's few rows. Null arguments give NaN."""
    columns = [a.cast(pl.Float64) for a in arguments if isinstance(a, pl.Expr)]
    constants = [None if isinstance(a, pl.Expr) else a for a in arguments]
    apply = functools.partial(_apply, name, constants)
    return pl.map_batches(columns, apply, pl.Float64, is_elementwise=True)


def _apply(name: str, constants: Sequence[float | None], columns: Sequence[pl.Series]) -> pl.Series:
    """The columns take the places of the constants that are None."""
    # Many segments have the same size, and these functions are slow.
    rows = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
    distinct = rows.unique()
    arrays = (column.to_numpy() for column in distinct)
    values = [next(arrays) if constant is None else constant for constant in constants]
    found = distinct.with_columns(value=getattr(scipy.special, name)(*values))
    return rows.join(found, rows.columns, "left", nulls_equal=True, maintain_order="left")["value"]


def critical_t(degrees: pl.Expr, alpha: float | pl.Expr) -> pl.Expr:
    """Student's t for a two-sided interval."""
    return -special("stdtrit", degrees, alpha / 2)
