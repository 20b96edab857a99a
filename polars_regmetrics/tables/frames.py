"""Small plan fragments that the tables share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import polars as pl

from polars_regmetrics.tables.request import LEVEL, MODEL


def reduce_by(frame: pl.LazyFrame, keys: Sequence[str], values: Iterable[pl.Expr]) -> pl.LazyFrame:
    return frame.group_by(keys).agg(values) if keys else frame.select(values)


def join_on(
    left: pl.LazyFrame,
    right: pl.LazyFrame,
    keys: Sequence[str],
    how: Literal["left", "inner"] = "left",
) -> pl.LazyFrame:
    """Add to each row of `left` the row of `right` for its segment. A null key is a segment."""
    if not keys:
        return left.join(right, how="cross")
    return left.join(right, on=keys, how=how, nulls_equal=True)


def sort_by(frame: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    return frame.sort(keys, nulls_last=True) if keys else frame


def stack_levels(
    levels: Sequence[pl.LazyFrame], keys: Sequence[str], then: Sequence[str] = ()
) -> pl.LazyFrame:
    """One sorted frame from those for all keys, for all but the last, and so on."""
    numbered = [
        frame.with_columns(pl.lit(len(keys) - dropped, pl.Int64).alias(LEVEL))
        for dropped, frame in enumerate(levels)
    ]
    if len(levels) == 1:
        return sort_by(numbered[0], [*keys, *then])
    # A total comes after its parts, the part with a null key included.
    order = [part for i, key in enumerate(keys) for part in (pl.col(LEVEL) <= i, pl.col(key))]
    return pl.concat(numbered, how="diagonal").sort([*order, *then], nulls_last=True)


def key_sets(keys: list[str], totals: bool) -> list[list[str]]:
    """All the keys, and with `totals` each shorter prefix of them."""
    return [keys[:length] for length in range(len(keys), -1 if totals else len(keys) - 1, -1)]


def by_model(
    wide: pl.LazyFrame, keep: Sequence[str], models: Sequence[Mapping[str, str]]
) -> pl.LazyFrame:
    """A row per row and model. Each mapping says which column holds what for its model."""
    if len(models) == 1:
        columns = (pl.col(column).alias(name) for name, column in models[0].items())
        return wide.select(*keep, *columns).with_columns(pl.lit(0, pl.Int32).alias(MODEL))
    first_name: dict[tuple[str, ...], str] = {}
    twins = {n: first_name.setdefault(tuple(m[n] for m in models), n) for n in models[0]}
    arrays = [pl.concat_arr(columns).alias(name) for columns, name in first_name.items()]
    indices = pl.lit(list(range(len(models))), pl.Array(pl.Int32, len(models))).alias(MODEL)
    return (
        wide.select(*keep, *arrays)
        .with_columns(indices)
        .explode(MODEL, *first_name.values())
        .with_columns(pl.col(twin).alias(name) for name, twin in twins.items() if twin != name)
    )
