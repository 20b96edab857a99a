"""The columns that a call names: checked, and selected under names of our own."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import NamedTuple

import polars as pl

from polars_regmetrics.checks import MissingColumnError, check_distinct, column_hint
from polars_regmetrics.columns import (
    as_list,
    column_named,
    expands,
    has_own_window,
    is_numeric,
    is_row_by_row,
    to_expr,
)
from polars_regmetrics.engine.frames import within
from polars_regmetrics.formula.metric_set import SIZED
from polars_regmetrics.sources import Data, is_in_memory, rows_of
from polars_regmetrics.sources.batches import can_reread
from polars_regmetrics.sources.from_pandas import integer_labels
from polars_regmetrics.sources.parts import Parts
from polars_regmetrics.sources.wanted import Wanted

type IntoKeys = str | pl.Expr | Sequence[str | pl.Expr] | None
type Hold = Callable[[pl.LazyFrame], pl.LazyFrame]
_SIZES = ("size", *SIZED)
"""The roles in which a whole number counts features."""


class Column(NamedTuple):
    """A column that a call names."""

    name: str
    source: pl.Expr
    """How to compute it from the user's data."""


class Inputs:
    """Checks the columns that a call names, and selects them under names of our own.

    Working under private names means that no column of the user's can clash with ours. The
    arguments after `by` hold all other columns that will be asked for, as in `Wanted`.
    """

    def __init__(
        self,
        data: Data,
        by: IntoKeys,
        numbers: Iterable[object],
        labels: Iterable[object] = (),
        either: Iterable[object] = (),
    ) -> None:
        self.is_lazy = isinstance(data, pl.LazyFrame)
        self.is_in_memory = is_in_memory(data)
        self.parts = data if isinstance(data, Parts) else None
        self._source = rows_of(data, Wanted.by(numbers, [*as_list(by), *labels], either))
        self._integer_labels = integer_labels(data)
        self.schema = self._source.collect_schema()
        self._selected: dict[str, pl.Expr] = {}
        self.windowed: list[str] = []
        """The roles of the inputs that look beyond their own row."""
        self.key_columns = [*self.expand(key, "by") for key in as_list(by)]
        self.key_names = [name for name, _ in self.key_columns]
        self.keys = [f"key {position}" for position in range(len(self.key_names))]
        self._selected |= {k: c for k, (_, c) in zip(self.keys, self.key_columns, strict=True)}
        self.windowed += ["by" for _, c in self.key_columns if not is_row_by_row(c, self.schema)]

    def expand(self, value: object, role: str) -> list[Column]:
        """Each column that a value stands for."""
        if isinstance(value, str):
            check_present(value, self.schema, role)
            return [Column(value, column_named(value))]
        column = to_expr(value, role)
        if isinstance(value, Integral) and value in self._integer_labels and role not in _SIZES:
            raise TypeError(
                f"{role} is {value}, which is also a column's label;"
                f" write '{value}' for that column, or pl.lit({value}) for a constant"
            )
        if not isinstance(value, pl.Expr):
            if role in ("by", "cluster", "time", "feature"):
                raise TypeError(f"{role} takes column names or expressions, not {value!r}")
            return [Column(str(value), column)]
        for name in column.meta.root_names():
            check_present(name, self.schema, role)
        names = self._source.select(column).collect_schema().names()
        if not names:
            raise ValueError(f"{role} matches no column; the data has {self.schema.names()}")
        if not expands(column):
            return [Column(names[0], column)]
        if column.meta.is_column_selection():
            return [Column(name, column_named(name)) for name in names]
        return [Column(name, pl.struct(column).struct[i]) for i, name in enumerate(names)]

    def one(self, value: object, role: str) -> Column:
        first, *others = self.expand(value, role)
        if others:
            raise ValueError(f"{role} must be one column, but it matches {len(others) + 1}")
        return first

    def dtype(self, column: pl.Expr) -> pl.DataType:
        if column.meta.is_column():
            return self.schema[column.meta.output_name()]
        return self._source.select(column).collect_schema().dtypes()[0]

    def per_segment(self, column: pl.Expr) -> pl.Expr:
        """A column that looks beyond its own row sees its segment, as it would in an `agg`.

        One that names its own window with `.over()` sees the whole frame.
        """
        if not self.keys or is_row_by_row(column, self.schema):
            return column
        if has_own_window(column, self.schema):
            return column
        return within(column, [key for _, key in self.key_columns])

    def select(self, column: pl.Expr, role: str, *, as_float: bool = False) -> str:
        """Take a column along, and return its private name."""
        if not is_row_by_row(column, self.schema):
            self.windowed.append(role)
        name = f"input {len(self._selected)}"
        column = self.per_segment(column)
        self._selected[name] = column.cast(pl.Float64) if as_float else column
        return name

    def number(self, column: Column, role: str) -> str:
        """`select` for a column that must be numeric."""
        if not is_numeric(dtype := self.dtype(column.source)):
            raise TypeError(
                f"{role} column {column.name!r} is {dtype}, not a number; convert it first,"
                f" for example with pl.col({column.name!r}).cast(pl.Float64)"
            )
        return self.select(column.source, role, as_float=True)

    def frame(self, *, reread: bool = False) -> pl.LazyFrame:
        """The selected columns; with `reread`, in a form that a plan may use more than once."""
        frame = selecting(self._selected, self._source)
        return self.hold(frame) if reread and not self.can_reread else frame

    @functools.cached_property
    def can_reread(self) -> bool:
        return self.is_in_memory or can_reread(self._source)

    def in_passes(self, build: Callable[[Hold], pl.LazyFrame]) -> pl.LazyFrame:
        """A small frame that takes several passes over the rows, each ending in a `Hold`.

        In one query Polars would read the rows once, and keep them all for their second use. So
        each pass runs as a query of its own: now, or for a LazyFrame when the result is collected.
        """
        if not (self.is_lazy and self.can_reread):
            return build(self.hold)
        schema = build(pl.LazyFrame.cache).collect_schema()
        return pl.defer(lambda: build(_collected).collect(), schema=schema).cache()

    def hold(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """Compute a frame once for several uses. The source may be a stream, good for one read."""
        return frame.cache() if self.is_lazy else _collected(frame)

    def check_row_by_row(self) -> None:
        if self.windowed:
            raise ValueError(
                f"the expression for {self.windowed[0]} looks beyond its own row, so each part"
                " would give it another meaning; compute it as a column first"
            )

    def check_output(self, columns: Iterable[str]) -> None:
        check_distinct(
            [*self.key_names, *columns],
            "rename the key with .alias(), or give metrics as a mapping from name to metric",
        )


def selecting(columns: Mapping[str, pl.Expr], rows: pl.LazyFrame) -> pl.LazyFrame:
    """Unlike `select`, this keeps the number of rows where all columns are constants."""
    return rows.with_columns(**columns).select(*columns)


def _collected(frame: pl.LazyFrame) -> pl.LazyFrame:
    return frame.collect().lazy()


def check_present(name: str, schema: pl.Schema, role: str) -> None:
    if name not in schema:
        hint = column_hint(name, schema)
        raise MissingColumnError(f"{role} column {name!r} is not in the data; {hint}")
