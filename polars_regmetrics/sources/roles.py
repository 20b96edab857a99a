"""A frame of text files that remembers them, so that a call's roles still settle its types."""

from collections.abc import Callable

import polars as pl

from polars_regmetrics.columns import column_named
from polars_regmetrics.sources.wanted import Wanted

type Open = Callable[[Wanted], pl.LazyFrame]

_OPEN = "_regmetrics_open"


def remembering(open_as: Open, wanted: Wanted) -> pl.LazyFrame:
    """A frame that is derived from it forgets."""
    rows = open_as(wanted)
    setattr(rows, _OPEN, open_as)
    return rows


def in_roles(rows: pl.LazyFrame, wanted: Wanted) -> pl.LazyFrame:
    """The same columns, read again if numbers were taken for text, or keys lost their spelling."""
    if (open_as := getattr(rows, _OPEN, None)) is None:
        return rows
    schema = rows.collect_schema()

    def loses_spelling(name: str) -> bool:
        keys = open_as(Wanted(labels=[name])).select(column_named(name).unique()).collect()
        return keys.dtypes == [pl.String] and not survive(keys.to_series(), schema[name])

    numbers = [name for name in wanted.numbers if schema.get(name) == pl.String]
    labels = [
        name
        for name in wanted.labels
        if schema.get(name) in (pl.Null, pl.Boolean, pl.Int64, pl.Float64)
        if name not in wanted.numbers and loses_spelling(name)
    ]
    others = [name for name in schema if name not in (*numbers, *labels)]
    return open_as(Wanted(numbers, labels, others)) if numbers or labels else rows


def survive(keys: pl.Series, dtype: pl.DataType) -> bool:
    """Whether distinct keys, as values of this type, still read as they were written."""
    if dtype == pl.Boolean:
        truths = keys.drop_nulls().str.to_lowercase()
        return truths.is_unique().all() and truths.is_in(["true", "false"]).all()
    values = keys.cast(dtype, strict=False)
    written, read = (text.str.strip_suffix(".0") for text in (keys, values.cast(pl.String)))
    return values.is_unique().all() and written.equals(read)
