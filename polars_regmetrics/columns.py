"""What users pass for a column, and what Polars can tell us about such an expression."""

import itertools
import numbers
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any, Protocol

import polars as pl

type IntoColumn = str | float | pl.Expr
"""A column name, a constant or an expression."""


class _Array(Protocol):
    def __array__(self) -> Any: ...


type IntoArray = _Array | Sequence[float | None] | Sequence[Sequence[float | None]]
"""A NumPy array, a list, or a series or frame of Polars, pandas or Arrow."""

_HORIZONTAL = (
    pl.mean_horizontal,
    pl.sum_horizontal,
    pl.min_horizontal,
    pl.max_horizontal,
    pl.coalesce,
    pl.concat_list,
)


class ExprKey:
    """An expression as a key of a dict. Unlike its `meta`, it can be pickled."""

    def __init__(self, column: pl.Expr) -> None:
        self._column, self._meta = column, column.meta

    def __hash__(self) -> int:
        return hash(self._meta)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ExprKey) and self._meta == other._meta

    def __reduce__(self) -> tuple[Any, ...]:
        return ExprKey, (self._column,)


def to_expr(value: object, role: str) -> pl.Expr:
    if isinstance(value, pl.Expr):
        return value.meta.as_expression()
    if isinstance(value, str):
        return pl.col(value)
    if isinstance(value, numbers.Real | Decimal):
        return pl.lit(float(value), pl.Float64)
    raise TypeError(
        f"{role} must be a column name, a number or an expression, not {type(value).__name__};"
        " for several columns use pl.col('a', 'b')"
    )


def comes_from(value: object, *libraries: str) -> bool:
    """Whether its class, or one that this derives from, is one of theirs. It imports none."""
    return any(kind.__module__.partition(".")[0] in libraries for kind in type(value).__mro__)


def is_array(value: object) -> bool:
    if isinstance(value, list | tuple | range):
        return True
    return hasattr(type(value), "__array__") and getattr(value, "ndim", 1) > 0


def as_list(value: object) -> list[object]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def reusable(value: Any) -> Any:
    """An argument in a form that can be read again, which a generator cannot."""
    return list(value) if isinstance(value, Iterator) else value


def column_named(name: str) -> pl.Expr:
    """`pl.col`, also for a name that it would take for a pattern."""
    column = pl.col(name)
    return column if column.meta.is_column() else pl.col(f"^{pl.escape_regex(name)}$")


def is_numeric(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)


def is_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def is_scalar(column: pl.Expr) -> bool:
    try:
        return column.meta.is_scalar()
    except pl.exceptions.PolarsError:  # for a Python function it would need the schema
        return False


def is_row_by_row(column: pl.Expr, schema: pl.Schema | None = None) -> bool:
    """Whether each row's value depends on that row alone. Columns are Float64 by default."""
    meta = column.meta
    if meta.is_column() or meta.is_literal():
        return True
    schema = schema or pl.Schema(dict.fromkeys(meta.root_names(), pl.Float64))
    return meta.is_row_separable(schema=schema) and (
        meta.is_length_preserving(schema=schema) or meta.is_scalar(schema=schema)
    )


def expands(column: pl.Expr) -> bool:
    """Whether an expression may stand for several columns. A horizontal mean of them is one."""
    meta = column.meta
    if not meta.has_multiple_outputs() or meta.is_column_selection():
        return meta.has_multiple_outputs()
    inputs = inputs_of(column)
    is_horizontal = any(meta.eq(combine(inputs)) for combine in _HORIZONTAL if inputs)
    return not is_horizontal and (not inputs or any(map(expands, inputs)))


def subexpressions(column: pl.Expr, schema: pl.Schema) -> Iterator[pl.Expr]:
    """Every node of a one-column expression, with its selectors resolved."""
    pending = inputs_of(pl.struct(column), schema)
    while pending:
        yield (node := pending.pop())
        pending += inputs_of(node, schema)


def has_own_window(column: pl.Expr, schema: pl.Schema) -> bool:
    """Whether the expression uses `.over()`."""
    return any(_is_over(node, schema) for node in subexpressions(column, schema))


def inputs_of(node: pl.Expr, schema: pl.Schema | None = None) -> list[pl.Expr]:
    """The operands of an expression's last step, or none if Polars cannot take it apart."""
    try:
        return node.meta.pop(schema=schema)[::-1]
    except pl.exceptions.PolarsError:
        return []


def _is_over(node: pl.Expr, schema: pl.Schema) -> bool:
    """Polars has no such test, so build each kind of window from the node's inputs and compare."""
    inputs = inputs_of(node, schema)
    if len(inputs) < 2:
        return False
    function, *keys = inputs
    windows = [function.over(keys)] + [
        function.over(keys[:-1] or None, order_by=keys[-1], descending=down, nulls_last=last)
        for down, last in itertools.product((False, True), repeat=2)
    ]
    return any(map(node.meta.eq, windows))
