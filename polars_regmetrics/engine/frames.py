"""Small pieces of queries that the tables share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

import polars as pl

type Step = Callable[[pl.LazyFrame], pl.LazyFrame]

MODEL = "model index"
MAX_SEGMENTS_BY_BINS = 20_000_000
_FEW_ROWS = 125_000


def unchanged(frame: pl.LazyFrame) -> pl.LazyFrame:
    return frame


def reduce_by(frame: pl.LazyFrame, keys: Sequence[str], values: Iterable[pl.Expr]) -> pl.LazyFrame:
    return frame.group_by(keys).agg(values) if keys else frame.select(values)


def within(expression: pl.Expr, keys: Sequence[str | pl.Expr]) -> pl.Expr:
    return expression.over(keys) if keys else expression


def join_on(
    left: pl.LazyFrame,
    right: pl.LazyFrame,
    keys: Sequence[str],
    how: Literal["left", "inner"] = "left",
) -> pl.LazyFrame:
    """Add to each row of `left` the row of `right` for its segment. A null key is a segment."""
    if not keys:
        return left.join(right, how="cross")
    # Left to choose, Polars holds millions of rows while it samples both sides.
    return left.join(right, on=keys, how=how, nulls_equal=True, build_side="force_right")


def sort_by(frame: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    return frame.sort(keys, nulls_last=True) if keys else frame


def by_model(
    wide: pl.LazyFrame, keep: Sequence[str], models: Sequence[Mapping[str, pl.Expr]]
) -> pl.LazyFrame:
    """A row per row and model, numbered in `MODEL`. Each mapping gives one model's columns."""
    if len(models) == 1:
        return wide.with_columns(**models[0], **{MODEL: pl.lit(0, pl.Int32)}).select(
            *keep, *models[0], MODEL
        )
    arrays = {name: pl.concat_arr([model[name] for model in models]) for name in models[0]}
    numbers = pl.lit(list(range(len(models))), pl.Array(pl.Int32, len(models))).alias(MODEL)
    return wide.select(*keep, **arrays).with_columns(numbers).explode(MODEL, *arrays)


def each_with_each(segments: pl.LazyFrame, bins: pl.Series, what: str) -> pl.LazyFrame:
    """Every segment with every bin, unless that makes too large a table."""

    def checked(frame: pl.DataFrame) -> pl.DataFrame:
        if frame.height * len(bins) > MAX_SEGMENTS_BY_BINS:
            raise ValueError(
                f"{frame.height:,} segments and models with {len(bins):,} {what} each are past the"
                f" limit of {MAX_SEGMENTS_BY_BINS:,} rows; ask for fewer {what} or segments"
            )
        return frame

    return segments.map_batches(checked).join(bins.to_frame().lazy(), how="cross")


def folded(
    empty: pl.DataFrame,
    parts: Iterable[pl.DataFrame],
    combine: Callable[[list[pl.DataFrame]], pl.DataFrame],
) -> pl.DataFrame:
    """Combine a stream of parts. Waiting until they outnumber the result keeps the work linear."""
    held = [empty]
    for part in parts:
        held.append(part)
        if sum(map(len, held)) > 2 * len(held[0]) + _FEW_ROWS:
            held = [combine(held)]
    return combine(held)
