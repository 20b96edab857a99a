"""The rows of several files, one below the other."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import polars as pl

from polars_regmetrics.columns import column_named, is_numeric, is_text
from polars_regmetrics.progress import counted
from polars_regmetrics.sources.batches import Batches
from polars_regmetrics.sources.formats import naming
from polars_regmetrics.sources.text.table import TextTable
from polars_regmetrics.sources.wanted import Wanted, folded

_EXACT_IN_A_FLOAT = 2**53
# Polars keeps all the scans of a query open at once.
_MOST_SCANS = 200
_LEAST_BATCH_ROWS = 20_000


class Part:
    """A file, or several that are alike.

    Attributes
    ----------
    keys
        The columns that its folders' names give, each as one value.
    """

    def __init__(
        self, file: str, source: pl.LazyFrame | Batches | TextTable, keys: Sequence[pl.Series] = ()
    ) -> None:
        self.file, self.source = file, source
        self.keys = {key.name: key for key in keys}
        own = source.collect_schema() if isinstance(source, pl.LazyFrame) else source.schema
        self._stored = {name: name for name in own}
        self.schema = dict(own) | {key.name: key.dtype for key in keys}

    def spell_like(self, first: Part) -> None:
        """Names match as they do when a call gives them."""
        lacking = {folded(name): name for name in first.schema if name not in self.schema}
        for name in [name for name in self._stored if lacking and name not in first.schema]:
            if spelling := lacking.pop(folded(name), None):
                self._stored[spelling] = self._stored.pop(name)
                self.schema[spelling] = self.schema.pop(name)

    def conformed(self, rows: pl.LazyFrame, common: pl.Schema) -> pl.LazyFrame:
        """A column that the file lacks is an error only for a query that reads it."""

        def column(name: str) -> pl.Expr:
            def refuse(_: pl.Series) -> pl.Series:
                raise ValueError(f"{self.file} has no column {name!r}, which other files have")

            if name in self._stored:
                return column_named(self._stored[name]).cast(common[name])
            if name in self.keys:
                return pl.lit(self.keys[name].item(), self.keys[name].dtype).cast(common[name])
            return pl.first().map_batches(refuse, common[name], is_elementwise=True)

        columns = (column(name).alias(name) for name in common)
        return rows.with_columns(columns).select(map(column_named, common))

    def batches(self, common: pl.Schema) -> Iterator[pl.DataFrame]:
        own = {self._stored[name]: dtype for name, dtype in common.items() if name in self._stored}
        names = [*own] or [*self._stored.values()][:1]
        with naming(self.file):
            frames: Iterator[pl.DataFrame]
            if isinstance(self.source, pl.LazyFrame):
                frames = self.source.select(map(column_named, names)).collect_batches()
            elif isinstance(self.source, TextTable):
                frames = self.source.read(names, [name for name in own if own[name] == pl.String])
            else:
                frames = self.source.read(names)
            for frame in frames:
                if frame.schema != common:
                    frame = self.conformed(frame.lazy(), common).collect(engine="in-memory")
                yield frame

    def column(self, name: str) -> pl.LazyFrame:
        return stacked([self], pl.Schema({name: self.schema[name]}))


def stacked(parts: Sequence[Part], common: pl.Schema) -> pl.LazyFrame:
    scans = [(part, part.source) for part in parts if isinstance(part.source, pl.LazyFrame)]
    if len(parts) > min(len(scans), _MOST_SCANS):
        return Batches(common, functools.partial(_in_turn, parts, common)).scan(is_file=True)
    frames = [
        rows if rows.collect_schema() == common else part.conformed(rows, common)
        for part, rows in scans
    ]
    return pl.concat(frames) if frames[1:] else frames[0]


def _in_turn(parts: Sequence[Part], common: pl.Schema, names: list[str]) -> Iterator[pl.DataFrame]:
    """Small files are gathered into one batch, because each batch has its cost."""
    schema, held, n_rows = pl.Schema({name: common[name] for name in names}), [], 0
    for part in counted(parts, "Reading file"):
        for frame in part.batches(schema):
            held.append(frame)
            if (n_rows := n_rows + frame.height) >= _LEAST_BATCH_ROWS or len(parts) == 1:
                yield pl.concat(held, rechunk=True) if held[1:] else frame
                held, n_rows = [], 0
    if held:
        yield pl.concat(held, rechunk=True)


def common_schema(parts: Sequence[Part], wanted: Wanted) -> pl.Schema:
    """For each column, a type that holds the values of every file without loss."""
    for part in parts[1:] if wanted.rest else ():
        part.spell_like(parts[0])
    common = pl.Schema()
    for name in dict.fromkeys(itertools.chain(*(part.schema for part in parts))):
        holders = [part for part in parts if name in part.schema]
        first, *others = [part for part in holders if _shows_type(part, name)] or holders
        common[name] = first.schema[name]
        # Any cell of a text file can stay as it was written.
        may_be_text = name in wanted.labels or all(isinstance(p.source, TextTable) for p in holders)
        for dtype, part in {p.schema[name]: p for p in others}.items():
            wider = wider_type(common[name], dtype, may_be_text=may_be_text)
            if wider is None or (
                name not in wanted.numbers and _loses_digits(holders, wider, name)
            ):
                raise ValueError(
                    f"column {name!r} is {common[name]} in {first.file} but {dtype} in"
                    f" {part.file}, and no type holds both; save it with one type"
                )
            common[name] = wider
    return common


def _shows_type(part: Part, name: str) -> bool:
    has_rows = not isinstance(part.source, TextTable) or part.source.has_rows
    return has_rows and part.schema[name] != pl.Null


def wider_type(a: pl.DataType, b: pl.DataType, *, may_be_text: bool) -> pl.DataType | None:
    pair = (a, b)
    if a == b:
        return a
    if any(map(is_text, pair)):
        return pl.String() if may_be_text or all(map(is_text, pair)) else None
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


def _loses_digits(holders: Sequence[Part], wider: pl.DataType, name: str) -> bool:
    whole = (part for part in holders if wider.is_float() and part.schema[name].is_integer())
    return any(has_long_numbers(part.column(name), name) for part in whole)


def has_long_numbers(rows: pl.LazyFrame, name: str) -> bool:
    """Whether whole numbers, such as long identifiers, would fall together as floats."""
    is_long = column_named(name).cast(pl.Float64).abs() >= _EXACT_IN_A_FLOAT
    return bool(rows.select(is_long.any()).collect().item())
