"""Statistics from rows, from parts, and with a part taken out."""

import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl

from polars_regmetrics.engine.frames import folded, reduce_by
from polars_regmetrics.engine.statistics import Statistic
from polars_regmetrics.expressions.aggregates import count_true, streaming_covariance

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
    comoments = {name: s for name, s in statistics.items() if s.kind == "comoment"}
    simple = [_of_rows(s, in_memory).alias(n) for n, s in statistics.items() if n not in comoments]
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
        exact = [_comoment_of_rows(*s.terms).alias(name) for name, s in comoments.items()]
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

    def merge(name: str, statistic: Statistic) -> pl.Expr:
        if statistic.kind != "comoment":
            return _reduce(statistic, pl.col(name))
        weight, sum_a, sum_b = map(pl.col, statistic.centre)
        weight = pl.when(weight != 0).then(weight.cast(pl.Float64))
        means = (sum_a / weight, sum_b / weight)
        a, b = (_beyond_rounding(mean - mean.max_by(weight), mean) for mean in means)
        return pl.col(name).sum() + _comoment(a, b, weight)

    return reduce_by(parts, keys, (merge(name, s).alias(name) for name, s in statistics.items()))


def paired(a: pl.DataFrame, b: pl.DataFrame, statistics: Named) -> pl.DataFrame:
    """`merged` for two parts that lie in the same row of two frames. A row of nulls is no part."""

    def merge(name: str, statistic: Statistic) -> pl.Expr:
        left, right = pl.col(name), pl.col(own(name))
        if statistic.kind in ("min", "max"):
            is_kept = left < right if statistic.kind == "min" else left > right
            # Polars holds NaN for the greatest number.
            return (
                pl.when(left.is_nan() | right.is_null() | (is_kept & ~right.is_nan()))
                .then(left)
                .otherwise(right)
            )
        total = left.fill_null(0) + right.fill_null(0)
        if statistic.kind != "comoment":
            return total
        (here, there), *sums = (
            (pl.col(column), pl.col(own(column))) for column in statistic.centre
        )
        here, there = here.cast(pl.Float64), there.cast(pl.Float64)
        gap_a, gap_b = (_beyond_rounding(y / there - x / here, y / there) for x, y in sums)
        between = here * (there / (here + there)) * gap_a * gap_b
        return total + pl.when((here != 0) & (there != 0)).then(between).otherwise(0.0)

    both = a.hstack(b.rename(own)).lazy()
    return both.select(merge(name, s).alias(name) for name, s in statistics.items()).collect()


def of_each_row(statistics: Named) -> dict[str, pl.Expr]:
    """The statistics of every row as a part of its own."""
    return {
        name: pl.lit(0.0) if s.kind == "comoment" else s.terms[0].fill_null(strategy="zero")
        for name, s in statistics.items()
        if s.kind in ("count", "sum", "comoment")
    }


def own(name: str) -> str:
    """The column that holds a part's statistic beside that of its whole segment."""
    return f"own {name}"


def without(statistics: Named, names: Collection[str]) -> list[pl.Expr]:
    """The statistics of a segment, less the `own` of one part. Extrema stay as they are."""
    part = {name: pl.col(own(name)) for name in names}

    def rest(name: str, statistic: Statistic) -> pl.Expr:
        total = pl.col(name)
        if statistic.kind != "comoment":
            return total - part[name]
        weight, *sums = statistic.centre
        taken, whole = part[weight].cast(pl.Float64), pl.col(weight)
        gap_a, gap_b = (part[column] / taken - pl.col(column) / whole for column in sums)
        product = gap_a**2 if sums[0] == sums[1] else gap_a * gap_b
        left = total - part[name] - taken * (whole / (whole - taken)) * product
        # What is left when the other parts are constant is rounding alone.
        left = pl.when(left.abs() <= 1e-13 * total.abs()).then(0.0).otherwise(left)
        return pl.when(taken != 0).then(left).otherwise(total)

    return [rest(name, statistics[name]).alias(name) for name in part]


def _of_rows(statistic: Statistic, in_memory: bool) -> pl.Expr:
    (term,) = statistic.terms
    if statistic.kind != "count":
        return _reduce(statistic, term)
    # A frame in memory is too short to overflow Polars' own count, which is nearly free.
    return pl.when(term).then(term).count().cast(pl.Int64) if in_memory else count_true(term)


def _reduce(statistic: Statistic, values: pl.Expr) -> pl.Expr:
    match statistic.kind:
        case "min":
            return values.nan_min()
        case "max":
            return values.nan_max()
    return values.sum()


def _beyond_rounding(gap: pl.Expr, mean: pl.Expr) -> pl.Expr:
    """Under a huge weight, the rounding of two equal means must not pass for a spread."""
    return gap * (gap.abs() > 2 * sys.float_info.epsilon * mean.abs())


def _comoment_of_rows(a: pl.Expr, b: pl.Expr, weight: pl.Expr) -> pl.Expr:
    return _comoment(a - a.max_by(weight), b - b.max_by(weight), weight)


def _comoment(a: pl.Expr, b: pl.Expr, weight: pl.Expr) -> pl.Expr:
    """Σw(a − ā)(b − b̄) for gaps from the heaviest row, which keep the cancellation small."""
    total = weight.sum()
    if a.meta.eq(b):  # Polars would compute each mention of the gap anew
        value = (weight * a**2).sum() - ((weight * a).sum() / total.sqrt()) ** 2
    else:
        value = (weight * a * b).sum() - (weight * a).sum() / total * (weight * b).sum()
    return pl.when(total != 0).then(value).otherwise(0.0)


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
                _of_rows(Statistic("count", (weight[0].is_not_null(),)), in_memory).alias(count),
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
