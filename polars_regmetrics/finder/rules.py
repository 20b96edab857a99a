"""Conditions as SQL that Polars and DuckDB both run."""

import datetime

import polars as pl

_EPOCH = datetime.datetime(1970, 1, 1)
_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def as_number(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Dates in days, and other times in seconds."""
    if isinstance(dtype, pl.Datetime | pl.Duration) or dtype == pl.Time:
        digits = {"ms": 3, "us": 6, "ns": 9}[getattr(dtype, "time_unit", "ns")]
        return column.to_physical().floordiv(10**digits).cast(pl.Float64)
    if dtype == pl.Date:
        column = column.to_physical()
    return column if dtype == pl.Float32 else column.cast(pl.Float64)


def comparison(name: str, dtype: pl.DataType, operator: str, number: float) -> str:
    """`number` is on the scale of `as_number`."""
    column = quoted(name)
    if not dtype.is_temporal():
        literal = str(int(number)) if number.is_integer() and abs(number) < 1e18 else repr(number)
    elif dtype == pl.Date:
        literal = f"DATE '{(_EPOCH + datetime.timedelta(days=number)).date()}'"
    elif dtype == pl.Duration:
        unit, size = next(u for u in _UNITS if number % u[1] == 0)
        literal = f"INTERVAL '{number / size:.0f} {unit}'"
    elif dtype == pl.Time:
        moment = _EPOCH + datetime.timedelta(seconds=number)
        column, literal = f"CAST({column} AS TIME)", f"TIME '{moment.time()}'"
    else:
        literal = f"TIMESTAMP '{_EPOCH + datetime.timedelta(seconds=number)}'"
        if getattr(dtype, "time_zone", None):  # Polars' SQL has no literal with a zone
            column, literal = (f"DATE_PART('epoch', {side})" for side in (column, literal))
    return f"{column} {operator} {literal}"


def membership(name: str, levels: list[object]) -> str:
    literals = [
        "'" + level.replace("'", "''") + "'" if isinstance(level, str) else str(level).upper()
        for level in levels
    ]
    return f"{quoted(name)} " + (
        f"IN ({', '.join(literals)})" if levels[1:] else f"= {literals[0]}"
    )
