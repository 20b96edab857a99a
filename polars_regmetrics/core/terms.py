"""What can be told about a term from its shape.

Each answer only lets a guard be skipped. A shape that is not recognised keeps every guard.
"""

import operator
import re
from collections.abc import Callable, Sequence

import polars as pl

_Build = Callable[..., pl.Expr]
_ARITHMETIC: dict[int, Sequence[_Build]] = {
    1: (pl.Expr.abs, pl.Expr.sqrt, pl.Expr.neg, pl.Expr.log1p, pl.Expr.exp, pl.Expr.sinh),
    2: (operator.sub, operator.truediv, operator.add, operator.mul),
}
_TOTAL: dict[int, Sequence[_Build]] = {
    1: (*_ARITHMETIC[1], pl.Expr.sign, pl.Expr.cosh, pl.Expr.not_),
    2: (
        *_ARITHMETIC[2],
        *(operator.pow, operator.eq, operator.ne, operator.and_, operator.or_),
        *(operator.lt, operator.le, operator.gt, operator.ge),
        pl.Expr.log,
        lambda term, low: term.clip(lower_bound=low),
        lambda term, high: term.clip(upper_bound=high),
    ),
    3: (lambda then, otherwise, when: pl.when(when).then(then).otherwise(otherwise),),
}
_HORIZONTAL: Sequence[_Build] = (
    pl.mean_horizontal,
    pl.sum_horizontal,
    pl.min_horizontal,
    pl.max_horizontal,
    pl.coalesce,
)
_FLATTENING = re.compile(r"_horizontal\(|coalesce\(|as_struct\(|fold\(|concat|sort_by\(|\.over\(")


def base_of_square(term: pl.Expr) -> pl.Expr | None:
    """Return `x` if the term is `x ** 2`."""
    if term.meta.is_column() or term.meta.is_literal():
        return None
    return next((base for base in term.meta.pop() if term.meta.eq(base**2)), None)


def is_arithmetic(term: pl.Expr) -> bool:
    """Whether a null or NaN in any column of the term is sure to reach its result."""
    base = base_of_square(term)
    if base is not None:
        return _is_built_from(base, _ARITHMETIC)
    # "0 where the error is 0" leaves null and NaN to the other branch.
    if not term.meta.is_column() and not term.meta.is_literal() and len(term.meta.pop()) == 3:
        condition, otherwise, _ = term.meta.pop()
        for tested in condition.meta.pop():
            if term.meta.eq(pl.when(tested == 0).then(0.0).otherwise(otherwise)):
                same_columns = set(tested.meta.root_names()) == set(otherwise.meta.root_names())
                return same_columns and is_arithmetic(tested) and is_arithmetic(otherwise)
    return _is_built_from(term, _ARITHMETIC)


def is_total(term: pl.Expr) -> bool:
    """Whether the term is sure to have a value wherever its columns have one."""
    return _is_built_from(term, _TOTAL)


def is_scalar(column: pl.Expr) -> bool:
    try:
        return column.meta.is_scalar()
    except pl.exceptions.PolarsError:  # for a Python function it would need the schema
        return False


def is_row_by_row(term: pl.Expr, schema: pl.Schema | None = None) -> bool:
    """Whether each row's value depends on that row alone."""
    meta = term.meta
    if meta.is_column() or meta.is_literal():
        return True
    return meta.is_row_separable(schema=schema) and (
        meta.is_length_preserving(schema=schema) or meta.is_scalar(schema=schema)
    )


def expands(column: pl.Expr) -> bool:
    """Whether an expression may stand for several columns. A horizontal mean of them is one."""
    meta = column.meta
    if not meta.has_multiple_outputs() or meta.is_column_selection():
        return meta.has_multiple_outputs()
    try:
        inputs = meta.pop()
    except pl.exceptions.PolarsError:  # Polars cannot take every expression apart
        return True
    is_horizontal = any(meta.eq(combine(*reversed(inputs))) for combine in _HORIZONTAL if inputs)
    return not is_horizontal and (not inputs or any(map(expands, inputs)))


def flattens_selectors(term: pl.Expr) -> bool:
    """Whether the term would take all columns of a selector at once, rather than each in turn."""
    return _FLATTENING.search(str(term)) is not None


def _is_built_from(term: pl.Expr, builds: dict[int, Sequence[_Build]]) -> bool:
    if term.meta.is_column():
        return True
    if term.meta.is_literal():
        return not pl.select(term).to_series().has_nulls()
    inputs = term.meta.pop()
    return any(
        term.meta.eq(build(*reversed(inputs))) for build in builds.get(len(inputs), ())
    ) and all(_is_built_from(part, builds) for part in inputs)
