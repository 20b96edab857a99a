"""Metrics as single aggregating expressions."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from polars_regmetrics.columns import IntoColumn, expands, is_numeric, is_scalar, to_expr
from polars_regmetrics.expressions.aggregates import Aggregates
from polars_regmetrics.expressions.type_probe import refusing_non_numeric
from polars_regmetrics.formula.distributions import Distribution, Ensemble
from polars_regmetrics.formula.prediction import IntoPrediction, Part, to_prediction
from polars_regmetrics.formula.recipe import Recipe
from polars_regmetrics.formula.rows import Rows


def metric_expression(
    recipe: Recipe, actual: IntoColumn, predicted: IntoPrediction, weight: IntoColumn | None
) -> pl.Expr:
    """One metric, named after itself, and after its column too if there are several."""
    return _build(((recipe.name, recipe),), actual, predicted, weight, as_struct=False)


def struct_expression(
    recipes: Mapping[str, Recipe],
    actual: IntoColumn,
    predicted: IntoPrediction,
    weight: IntoColumn | None,
) -> pl.Expr:
    """Several metrics as the fields of one struct."""
    return _build(tuple(recipes.items()), actual, predicted, weight, as_struct=True)


def aggregate(recipe: Recipe, inputs: Sequence[pl.Expr], rows: Rows) -> pl.Expr:
    """One metric of Float64 inputs: the actual, the prediction and the further columns."""
    packed = _Packed()
    return packed.evaluate(packed.value(recipe, inputs, rows))


class _Fields:
    """Collects distinct expressions as the fields of a struct."""

    def __init__(self) -> None:
        self._references: dict[object, pl.Expr] = {}
        self.fields: list[pl.Expr] = []

    def share(self, expression: pl.Expr) -> pl.Expr:
        key = expression.meta
        if (reference := self._references.get(key)) is None:
            name = str(len(self.fields))
            self.fields.append(expression.alias(name))
            reference = self._references[key] = pl.element().struct.field(name)
        return reference


class _Packed:
    """Formulas in three steps: distinct aggregations, distinct reductions, and the values.

    An eager query shares nothing by itself. So each step is a struct in a one-element list, and
    the next one runs on that element; unlike `struct.eval`, this streams.
    """

    def __init__(self) -> None:
        self._aggregations, self._reductions = _Fields(), _Fields()
        self._reducers: dict[object, Aggregates] = {}

    def value(self, recipe: Recipe, inputs: Sequence[pl.Expr], rows: Rows) -> pl.Expr:
        share = self._reductions.share
        if not recipe.is_nested:
            fresh = Aggregates(rows, self._aggregations.share)
            reducer = self._reducers.setdefault((rows.strict, rows.counts.meta), fresh)
            record = recipe.run(inputs, lambda reduction: share(reducer.reduce(reduction)))
            return recipe.under_rules(record, inputs, reducer, share)
        if recipe.has_bare_window:
            inputs = [rows.keep(column) for column in inputs]
        # A reduction inside a term must be written out there. The value's own can still be packed.
        written = recipe.run(inputs, Aggregates(rows, checked=inputs).reduce)
        reducer = Aggregates(rows, self._aggregations.share, checked=inputs)
        results = (
            share(reducer.reduce(reduction)) if is_used else pl.lit(None)
            for reduction, is_used in zip(written.reductions, recipe.in_value, strict=True)
        )
        record = recipe.run(inputs, lambda _: next(results))._replace(domains=written.domains)
        return recipe.under_rules(record, inputs, reducer, share)

    def evaluate(self, value: pl.Expr) -> pl.Expr:
        aggregations = pl.concat_list(pl.struct(self._aggregations.fields))
        reductions = aggregations.list.eval(pl.struct(self._reductions.fields))
        return reductions.list.eval(value).list.first()


class _Inputs(NamedTuple):
    """The columns of one metric: the actual, the prediction, the further ones, then any weight."""

    columns: list[pl.Expr]
    is_weighted: bool
    sources: list[pl.Expr]
    """The columns from which a distribution derives its parts."""
    implied: Collection[int] = ()
    """The positions of the columns that are null only where the first two are."""

    def as_floats(self, recipe: Recipe) -> tuple[list[pl.Expr], Rows]:
        actual, *others = self.columns
        if is_scalar(actual) and is_scalar(others[0]):
            actual = pl.repeat(actual, pl.len())  # or Polars would see one row
        columns = [column.cast(pl.Float64) for column in (actual, *others)]
        weight = columns.pop() if self.is_weighted else None
        return columns, Rows(
            [c for i, c in enumerate(columns) if i not in self.implied],
            weight,
            strict=recipe.strict,
        )

    @property
    def needs_schema(self) -> bool:
        """Whether a column is known only in its context: a selector or `pl.element()`."""
        return not all(
            (column.meta.root_names() or column.meta.is_literal()) and not expands(column)
            for column in self.columns
        )


def _build(
    recipes: tuple[tuple[str, Recipe], ...],
    actual: IntoColumn,
    predicted: IntoPrediction,
    weight: IntoColumn | None,
    *,
    as_struct: bool,
) -> pl.Expr:
    columns = [
        c.meta.output_name() if isinstance(c, pl.Expr) and c.meta.is_column() else c
        for c in (actual, predicted, weight)
    ]
    if all(isinstance(column, str | None) for column in columns):
        return _build_from_names(recipes, *columns, as_struct=as_struct)
    return _build_anew(recipes, actual, predicted, weight, as_struct=as_struct)


def _build_anew(
    recipes: tuple[tuple[str, Recipe], ...],
    actual: IntoColumn,
    predicted: IntoPrediction,
    weight: IntoColumn | None,
    *,
    as_struct: bool,
) -> pl.Expr:
    calls = [(n, recipe, _inputs(recipe, actual, predicted, weight)) for n, recipe in recipes]
    if not as_struct:
        return _alone(*calls[0])
    if any(inputs.needs_schema for *_, inputs in calls):
        return pl.struct(_alone(*call) for call in calls)
    packed = _Packed()
    values = [packed.value(r, *inputs.as_floats(r)).alias(name) for name, r, inputs in calls]
    distinct = {
        column.meta: column for *_, inputs in calls for column in (*inputs.columns, *inputs.sources)
    }
    return refusing_non_numeric(packed.evaluate(pl.struct(values)), distinct.values())


# On a small frame, building an expression takes as long as running it.
_build_from_names: Callable[..., pl.Expr] = functools.lru_cache(maxsize=512)(_build_anew)


def _inputs(
    recipe: Recipe, actual: IntoColumn, predicted: IntoPrediction, weight: IntoColumn | None
) -> _Inputs:
    prediction, y = to_prediction(predicted), to_expr(actual, "actual")
    point, *further = recipe.inputs(prediction, y.cast(pl.Float64))
    columns = [y, to_expr(point, "predicted")]
    columns += [to_expr(column, f"a column or part of {recipe.name}") for column in further]
    if weight is not None:
        columns.append(to_expr(weight, "weight"))
    sources = prediction.number_columns() if isinstance(prediction, Distribution) else []
    # Each mention of an ensemble's part would sort its members again.
    parts = [2 + i for i, column in enumerate(recipe.columns) if isinstance(column, Part)]
    implied = parts if isinstance(prediction, Ensemble) else []
    return _Inputs(columns, weight is not None, [to_expr(c, "predicted") for c in sources], implied)


def _alone(name: str, recipe: Recipe, inputs: _Inputs) -> pl.Expr:
    if not inputs.needs_schema:
        value = aggregate(recipe, *inputs.as_floats(recipe))
        return refusing_non_numeric(value, [*inputs.columns, *inputs.sources]).alias(name)
    several = [position for position, column in enumerate(inputs.columns) if expands(column)]

    def for_one_column(resolved: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        for column, dtype in resolved:
            if not is_numeric(dtype):
                raise pl.exceptions.InvalidOperationError(
                    f"{column} is {dtype}, not a number: cast it first"
                )
        columns = [column for column, _ in resolved]
        _check_not_paired([columns[position] for position in several])
        prefix = f"{columns[several[0]].meta.output_name()}_" if several else ""
        value = aggregate(recipe, *inputs._replace(columns=columns).as_floats(recipe))
        return value.alias(prefix + name)

    # Polars calls this while it plans the query, once for each column of a selector.
    return pl.pipe_with_dtype(inputs.columns, for_one_column)


def _check_not_paired(columns: list[pl.Expr]) -> None:
    """Two selectors are paired by position, which is safe only if they give the same column."""
    names = sorted({column.meta.output_name() for column in columns})
    if len(names) > 1:
        raise ValueError(
            f"two arguments stand for several columns, which would pair {names[0]!r} with"
            f" {names[1]!r} by position alone; call the metric once for each pair"
        )
