"""Statistics from rows, from parts, and with a part taken out."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from polars_regmetrics.engine.frames import folded, reduce_by
from polars_regmetrics.engine.kinds import Comoment, Count, Statistic, Sum, own
from polars_regmetrics.expressions.aggregates import streaming_covariance

type Named = Mapping[str, Statistic]

_PART = "part"
_BLOCK_ROWS = 8192
_BATCH_ROWS = 500_000
_EVEN = 256


def are_even(weights: pl.Series) -> bool:
    """Whether the weights are near enough to each other for an accurate streaming variance."""
    least: Any = weights.min()
    if least is not None and least <= 0:
        least = weights.filter(weights > 0).min()
    greatest: Any = weights.max()
    return least is not None and bool(greatest <= _EVEN * least)


def from_rows(
    rows: pl.LazyFrame,
    keys: Sequence[str],
    statistics: Named,
    uneven: pl.Expr | None = None,
    *,
    also: Sequence[pl.Expr] = (),
    in_memory: bool = False,
) -> pl.LazyFrame:
    """The statistics of each segment, in one pass and flat memory.

    A streaming weighted variance loses its digits when a few rows hold nearly all the weight. So
    rows with `uneven` weights are first reduced in parts for which it is accurate, and the parts
    are merged. Only without those can the pass `also` compute other aggregations.
    """
    comoments = {name: s for name, s in statistics.items() if isinstance(s, Comoment)}
    simple = [s.of_rows(in_memory).alias(n) for n, s in statistics.items() if n not in comoments]
    if uneven is None:
        return _streamed(rows, keys, [*simple, *also], comoments, in_memory)
    if keys:
        # The leading bits of the exponent: 1/16 up to 16 is one class, 16 up to 4,096 the next.
        bits = (uneven / 8).abs().reinterpret(dtype=pl.UInt64)
        weight_class = (bits // 2**55).cast(pl.UInt16).alias(_PART)
        parts = _streamed(
            rows.with_columns(weight_class), [*keys, _PART], simple, comoments, in_memory
        )
    else:  # far quicker than a hash table with a single key
        block = (pl.col(_PART) // _BLOCK_ROWS).set_sorted()
        exact = [s.of_rows(in_memory).alias(name) for name, s in comoments.items()]
        parts = rows.with_row_index(_PART).with_columns(block).group_by(_PART).agg(*simple, *exact)
    return merged(parts, keys, statistics)


def in_batches(
    rows: pl.LazyFrame, keys: Sequence[str], statistics: Named, uneven: pl.Expr | None
) -> pl.LazyFrame:
    """`from_rows` for many segments, a batch at a time.

    Given more groups than its table for frequent ones holds, Polars may keep most of the rows.
    """
    terms = [*statistic.terms for statistic in statistics.values()]
    terms += [] if uneven is None else [uneven]
    read = {*term.meta.root_names() for term in terms}
    rows = rows.select(*keys, *sorted(read))

    def reduced(batch: pl.DataFrame) -> pl.DataFrame:
        part = from_rows(batch.lazy(), keys, statistics, uneven, in_memory=True)
        return part.select(*keys, *statistics).collect()

    def combined(parts: list[pl.DataFrame]) -> pl.DataFrame:
        return merged(pl.concat(parts).lazy(), keys, statistics).collect()

    def compute() -> pl.DataFrame:
        return folded(empty, map(reduced, rows.collect_batches(chunk_size=_BATCH_ROWS)), combined)

    empty = reduced(pl.DataFrame(schema=rows.collect_schema()))
    return pl.defer(compute, schema=empty.schema)


def merged(parts: pl.LazyFrame, keys: Sequence[str], statistics: Named) -> pl.LazyFrame:
    """The statistics of each segment from those of its parts."""
    return reduce_by(parts, keys, (s.merged(name).alias(name) for name, s in statistics.items()))


def paired(a: pl.DataFrame, b: pl.DataFrame, statistics: Named) -> pl.DataFrame:
    """`merged` for two parts that lie in the same row of two frames. A row of nulls is no part."""
    both = a.hstack(b.rename(own)).lazy()
    return both.select(s.paired(name).alias(name) for name, s in statistics.items()).collect()


def removable(statistics: Named) -> dict[str, Sum]:
    """Those from which a part can be taken out."""
    return {name: s for name, s in statistics.items() if isinstance(s, Sum)}


def of_each_row(statistics: Named) -> dict[str, pl.Expr]:
    """The `removable` statistics of every row as a part of its own."""
    return {name: s.of_each_row() for name, s in removable(statistics).items()}


def _streamed(
    rows: pl.LazyFrame,
    keys: Sequence[str],
    simple: list[pl.Expr],
    comoments: Named,
    in_memory: bool,
) -> pl.LazyFrame:
    aggregations, finished, scratch = [*simple], [], []
    for name, statistic in comoments.items():
        a, b, *weight = statistic.terms
        total, sum_a, _ = map(pl.col, statistic.centre)
        if weight:
            product, correction = streaming_covariance(a, b, weight[0])
            scratch += [adjustment := f"{name} correction", count := f"{name} rows"]
            aggregations += [
                product.alias(name),
                correction.alias(adjustment),
                Count((weight[0].is_not_null(),)).of_rows(in_memory).alias(count),
            ]
            value = (pl.col(name) - sum_a / total * pl.col(adjustment)) * pl.col(count)
        else:
            aggregations.append(
                (a.var(ddof=0) if a.meta.eq(b) else pl.cov(a, b, ddof=0)).alias(name)
            )
            value = pl.col(name) * total
        finished.append(pl.when(total != 0).then(value).otherwise(0.0).alias(name))
    reduced = reduce_by(rows, keys, aggregations)
    return reduced.with_columns(finished).drop(scratch) if comoments else reduced
