"""The columns of a search, by their roles."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from polars_regmetrics.checks import check_distinct, suggestion
from polars_regmetrics.columns import (
    IntoColumn,
    as_list,
    expands,
    inputs_of,
    is_row_by_row,
    is_text,
)
from polars_regmetrics.engine.inputs import Column, Inputs
from polars_regmetrics.selection.arrays import Mask

MAX_COEFFICIENTS = 2000


class Term(NamedTuple):
    name: str
    source: pl.Expr
    """How to compute it from the user's data."""
    column: str
    """Its column in the batches."""
    is_category: bool
    is_row_by_row: bool


class Roles(NamedTuple):
    terms: list[Term]
    actual: Term
    weight: Term | None
    offset: Term | None
    folds: Term | int | None


def roles_of(
    inputs: Inputs,
    actual: IntoColumn,
    features: Sequence[object],
    weight: IntoColumn | None,
    offset: IntoColumn | None,
    folds: int | str | pl.Expr | None,
) -> Roles:
    def term(value: object, role: str) -> Term | None:
        return (
            None if value is None else _term(inputs, _shown(value, inputs.one(value, role)), role)
        )

    name, source = inputs.one(actual, "actual")
    if is_text(inputs.dtype(source)):
        raise TypeError(
            f"the actual {name!r} is text, not a number; name the event, as in"
            f" pl.col({name!r}) == 'bad', or cast it to pl.Float64 if it holds numbers"
        )
    outcome = _term(inputs, _shown(actual, Column(name, source)), "actual")
    weights, offsets = term(weight, "weight"), term(offset, "offset")
    fold = None if isinstance(folds, int) else term(folds, "folds")
    sources = [t.source for t in (outcome, weights, offsets, fold) if t]
    sources += [key for _, key in inputs.key_columns]
    taken = {*source.meta.root_names() for source in sources}
    for value in features:
        if not isinstance(value, cs.Selector):
            _check_no_leak(inputs, value, Column(name, source))
    columns = [
        _shown(value, column)
        for value in features
        for column in inputs.expand(value, "feature")
        if not (isinstance(value, cs.Selector) and column.name in taken)
    ]
    check_distinct((name for name, _ in columns), "offer each feature once")
    if len(columns) >= MAX_COEFFICIENTS:
        raise ValueError(
            f"{len(columns):,} features are over the limit of {MAX_COEFFICIENTS:,} coefficients,"
            f" from {columns[MAX_COEFFICIENTS - 1][0]!r} on; offer fewer"
        )
    terms = [_term(inputs, column, "feature") for column in columns]
    return Roles(terms, outcome, weights, offsets, folds if isinstance(folds, int) else fold)


def kept_among(terms: Sequence[Term], keep: str | Sequence[str]) -> Mask:
    """A transformed column may be named by the column, if that is not a feature too."""
    names = [term.name for term in terms]
    kept = np.zeros(len(terms), dtype=bool)
    for name in map(str, as_list(keep)):
        own = np.array([term.name == name for term in terms], dtype=bool)
        made_of = np.array([term.source.meta.root_names() == [name] for term in terms], dtype=bool)
        if not own.any() and not made_of.any():
            raise ValueError(f"keep names {name!r}, which is no feature; {suggestion(name, names)}")
        kept |= own if own.any() else made_of
    return kept


def _check_no_leak(inputs: Inputs, given: object, actual: Column) -> None:
    """A lag of the actual is fair, and so is a column named on purpose that is only part of it."""
    actuals = set(actual.source.meta.root_names())
    is_many = isinstance(given, pl.Expr) and expands(given)
    plain = given.meta.undo_aliases() if isinstance(given, pl.Expr) else given
    for name, source in inputs.expand(plain, "feature"):
        is_own = name in actuals if is_many else set(source.meta.root_names()) == actuals
        if source.meta.eq(actual.source) or (is_own and is_row_by_row(source, inputs.schema)):
            raise ValueError(
                f"the actual {actual.name!r} cannot be a feature too; leave it out, for example"
                f" with .exclude({name!r})"
            )


def _term(inputs: Inputs, column: Column, role: str) -> Term:
    is_category = role == "folds" or (role == "feature" and is_text(inputs.dtype(column.source)))
    selected = inputs.select(column.source, role) if is_category else inputs.number(column, role)
    is_own = is_row_by_row(column.source, inputs.schema)
    return Term(column.name, inputs.per_segment(column.source), selected, is_category, is_own)


def _shown(given: object, column: Column) -> Column:
    """Polars names `pl.col("x").log()` x. Without an alias, it is named by what it computes."""
    if not isinstance(given, pl.Expr) or given.meta.is_column_selection():
        return column
    is_cast = re.fullmatch(r"[^()]*\([^()]*\)\.(strict_)?cast\(.*\)", str(given))
    is_plain_cast = is_cast and all(part.meta.is_column() for part in inputs_of(given))
    if is_plain_cast or not given.meta.undo_aliases().meta.eq(given):
        return column
    if given.meta.has_multiple_outputs():
        return column._replace(name=f"{column.name} transformed")
    text = re.sub(r'col\("([^"]*)"\)', r"\1", str(given))
    text = re.sub(r"dyn \w+: |strict_|[][]", "", text).replace("log(2.718281828459045)", "log()")
    return column._replace(name=re.sub(r"(?<![\w)])\(([\w. ]+)\)", r"\1", text))
