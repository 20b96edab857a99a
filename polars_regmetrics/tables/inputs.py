"""The columns that a call names: checked, and selected under names of our own."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import polars as pl

from polars_regmetrics.core.checks import check_distinct, suggestion
from polars_regmetrics.core.inputs import is_numeric, to_expr
from polars_regmetrics.core.terms import expands, is_row_by_row
from polars_regmetrics.sources import Data, is_in_memory, scan

IntoKeys: TypeAlias = str | pl.Expr | Sequence[str | pl.Expr] | None


class MissingColumnError(ValueError, pl.exceptions.ColumnNotFoundError):
    """Bad input to us, and also what Polars raises for the same mistake."""


def as_list(value: object) -> list[object]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


class Inputs:
    """Checks the columns that a call names, and selects them under names of our own.

    Working under private names means that no column of the user's can clash with ours.
    """

    def __init__(self, data: Data, by: IntoKeys, others: Iterable[object]) -> None:
        self.is_lazy = isinstance(data, pl.LazyFrame)
        self.is_in_memory = is_in_memory(data)
        self._source = scan(data, _names_in([*as_list(by), *others]))
        self.schema = self._source.collect_schema()
        self._selected: dict[str, pl.Expr] = {}
        self.windowed: list[str] = []
        """The roles of the inputs that look beyond their own row."""
        self.key_columns = [pair for key in as_list(by) for pair in self.expand(key, "by")]
        self.key_names = [name for name, _ in self.key_columns]
        self.keys = [f"key {position}" for position in range(len(self.key_names))]
        self._selected |= {k: c for k, (_, c) in zip(self.keys, self.key_columns, strict=True)}
        self.windowed += ["by" for _, c in self.key_columns if not is_row_by_row(c, self.schema)]

    def expand(self, value: object, role: str) -> list[tuple[str, pl.Expr]]:
        """The name and the expression of each column that a value stands for."""
        if isinstance(value, str):
            self._check_present(value, role)
            return [(value, column_named(value))]
        column = to_expr(value, role)
        if not isinstance(value, pl.Expr):
            if role in ("by", "cluster", "feature"):
                raise TypeError(f"{role} takes column names or expressions, not {value!r}")
            return [(str(value), column)]
        for name in column.meta.root_names():
            self._check_present(name, role)
        names = self._source.select(column).collect_schema().names()
        if not names:
            raise ValueError(f"{role} matches no column; the data has {self.schema.names()}")
        if not expands(column):
            return [(names[0], column)]
        if column.meta.is_column_selection():
            return [(name, column_named(name)) for name in names]
        return [(name, pl.struct(column).struct[i]) for i, name in enumerate(names)]

    def one(self, value: object, role: str) -> tuple[str, pl.Expr]:
        first, *others = self.expand(value, role)
        if others:
            raise ValueError(f"{role} must be one column, but it matches {len(others) + 1}")
        return first

    def dtype(self, column: pl.Expr) -> pl.DataType:
        if column.meta.is_column():
            return self.schema[column.meta.output_name()]
        return self._source.select(column).collect_schema().dtypes()[0]

    def per_segment(self, column: pl.Expr) -> pl.Expr:
        """A column that looks beyond its own row sees its segment, as it would in an `agg`."""
        if is_row_by_row(column, self.schema):
            return column
        return within(column, [key for _, key in self.key_columns])

    def select(self, column: pl.Expr, role: str, *, as_float: bool = False) -> pl.Expr:
        """Take a column along, and return what refers to it."""
        if not is_row_by_row(column, self.schema):
            self.windowed.append(role)
        name = f"input {len(self._selected)}"
        column = self.per_segment(column)
        self._selected[name] = column.cast(pl.Float64) if as_float else column
        return pl.col(name)

    def number(self, name: str, column: pl.Expr, role: str) -> pl.Expr:
        if not is_numeric(dtype := self.dtype(column)):
            raise TypeError(
                f"{role} column {name!r} is {dtype}, not a number; convert it first,"
                f" for example with pl.col({name!r}).cast(pl.Float64)"
            )
        return self.select(column, role, as_float=True)

    def frame(self, *, reread: bool = False) -> pl.LazyFrame:
        """The selected columns; with `reread`, in a form that a plan may use more than once."""
        frame = self._source.with_columns(**self._selected).select(*self._selected)
        return self.hold(frame) if reread else frame

    def hold(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """Compute a frame once for several uses. The source may be a stream, good for one read."""
        return frame.cache() if self.is_lazy else frame.collect().lazy()

    def named_keys(self) -> list[pl.Expr]:
        return [
            pl.col(key).alias(name) for key, name in zip(self.keys, self.key_names, strict=True)
        ]

    def check_output(self, columns: Iterable[str]) -> None:
        check_distinct(
            [*self.key_names, *columns],
            "rename the key with .alias(), or give metrics as a mapping from name to metric",
        )

    def _check_present(self, name: str, role: str) -> None:
        if name not in self.schema:
            raise MissingColumnError(
                f"{role} column {name!r} is not in the data; {suggestion(name, self.schema)}"
            )


def within(expression: pl.Expr, keys: Sequence[str | pl.Expr]) -> pl.Expr:
    return expression.over(keys) if keys else expression


def column_named(name: str) -> pl.Expr:
    """`pl.col`, also for a name that it would take for a pattern."""
    column = pl.col(name)
    return column if column.meta.is_column() else pl.col(f"^{pl.escape_regex(name)}$")


def _names_in(values: Iterable[object]) -> set[str] | None:
    """The columns that the values read, if that can be told without a schema."""
    names = set()
    for value in values:
        if isinstance(value, str):
            names.add(value)
        elif isinstance(value, pl.Expr):
            if value.meta.has_multiple_outputs() or not value.meta.root_names():
                return None
            names.update(value.meta.root_names())
    return names
