"""The rows of several files, one below the other."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from polars_regmetrics.columns import column_named, is_numeric, is_text
from polars_regmetrics.sources.wanted import Wanted, folded

_EXACT_IN_A_FLOAT = 2**53


class Part(NamedTuple):
    file: str
    rows: pl.LazyFrame


def stacked(parts: Sequence[Part], wanted: Wanted) -> pl.LazyFrame:
    if len(parts) == 1:
        return parts[0].rows
    if wanted.rest:  # names match as they do when a call gives them
        first = parts[0].rows.collect_schema()
        parts = [part._replace(rows=part.rows.rename(_spellings(part, first))) for part in parts]
    schemas = [part.rows.collect_schema() for part in parts]
    common = common_schema(parts, schemas, wanted)
    return pl.concat(
        part.rows if schema == common else conformed(part, common)
        for part, schema in zip(parts, schemas, strict=True)
    )


def _spellings(part: Part, first: pl.Schema) -> dict[str, str]:
    own = part.rows.collect_schema()
    lacking = {folded(name): name for name in first if name not in own}
    return {n: lacking.pop(folded(n)) for n in own if n not in first and folded(n) in lacking}


def common_schema(parts: Sequence[Part], schemas: Sequence[pl.Schema], wanted: Wanted) -> pl.Schema:
    """For each column, a type that holds the values of every file without loss."""
    common = pl.Schema()
    for name in dict.fromkeys(itertools.chain(*schemas)):
        holders = [(p, s[name]) for p, s in zip(parts, schemas, strict=True) if name in s]
        (first, common[name]), *others = [h for h in holders if h[1] != pl.Null] or holders
        for dtype, part in {dtype: part for part, dtype in others if dtype != common[name]}.items():
            wider = _wider(common[name], dtype, name, wanted)
            if wider is None or _loses_digits(holders, wider, name, wanted):
                raise ValueError(
                    f"column {name!r} is {common[name]} in {first.file} but {dtype} in"
                    f" {part.file}, and no type holds both; save it with one type"
                )
            common[name] = wider
    return common


def conformed(part: Part, common: pl.Schema) -> pl.LazyFrame:
    """A column that the file lacks is an error only for a query that reads it."""
    own = part.rows.collect_schema()

    def column(name: str) -> pl.Expr:
        def refuse(_: pl.Series) -> pl.Series:
            raise ValueError(f"{part.file} has no column {name!r}, which other files have")

        if name in own:
            return column_named(name).cast(common[name])
        return pl.first().map_batches(refuse, common[name], is_elementwise=True).alias(name)

    return part.rows.select(map(column, common))


def _wider(a: pl.DataType, b: pl.DataType, name: str, wanted: Wanted) -> pl.DataType | None:
    pair = (a, b)
    if a == b:
        return a
    if all(map(is_text, pair)):
        return pl.String()
    if any(map(is_text, pair)):  # as a key from a text file is
        is_label = name in wanted.labels and any(t.is_integer() or t == pl.Date for t in pair)
        return pl.String() if is_label else None
    if all(map(is_numeric, pair)):
        return pl.Float64() if any(t.is_float() for t in pair) else _supertype(a, b)
    zones = {getattr(dtype, "time_zone", None) for dtype in pair}
    is_time = all(t in (pl.Date, pl.Datetime) for t in pair) and len(zones) == 1
    if is_time or all(t == pl.Duration for t in pair):  # Polars would take the coarser unit
        return max(
            pair, key=lambda t: [None, "ms", "us", "ns"].index(getattr(t, "time_unit", None))
        )
    return None


def _supertype(a: pl.DataType, b: pl.DataType) -> pl.DataType:
    frames = [pl.DataFrame(schema={"column": dtype}) for dtype in (a, b)]
    return pl.concat(frames, how="vertical_relaxed").dtypes[0]


def _loses_digits(
    holders: Sequence[tuple[Part, pl.DataType]], wider: pl.DataType, name: str, wanted: Wanted
) -> bool:
    """Long identifiers would fall together as floats. Numbers become floats in any case."""
    if not wider.is_float() or name in wanted.numbers:
        return False
    is_long = (column_named(name).cast(pl.Float64).abs() >= _EXACT_IN_A_FLOAT).any()
    return any(t.is_integer() and p.rows.select(is_long).collect().item() for p, t in holders)
