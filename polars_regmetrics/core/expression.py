"""Metrics as single aggregating expressions."""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_regmetrics.core.aggregates import Aggregates
from polars_regmetrics.core.inputs import IntoColumn, refusing_non_numeric, to_expr
from polars_regmetrics.core.recipe import Recipe
from polars_regmetrics.core.rows import Rows, UnmaskedRows, unshared
from polars_regmetrics.core.terms import expands, is_scalar

_BUILT: dict[object, pl.Expr] = {}


class _Binding:
    """Names expressions, so that each is computed once however often it is referred to."""

    def __init__(self) -> None:
        self._references: dict[object, pl.Expr] = {}
        self._fields: list[pl.Expr] = []

    def bind(self, expression: pl.Expr) -> pl.Expr:
        key = expression.meta
        if (reference := self._references.get(key)) is None:
            name = str(len(self._fields))
            self._fields.append(expression.alias(name))
            reference = self._references[key] = pl.element().struct.field(name)
        return reference

    def struct(self) -> pl.Expr:
        return pl.struct(self._fields)


class _Staged:
    """Formulas in three steps: distinct aggregations, distinct words, and the values.

    An eager query shares nothing by itself. So each step is a struct in a one-element list, and
    the next one runs on that element; unlike `struct.with_fields`, this streams.
    """

    def __init__(self, weight: pl.Expr | None) -> None:
        self._weight = weight
        self._aggregations, self._words = _Binding(), _Binding()
        self._reducers: dict[object, Aggregates] = {}

    def formula(self, recipe: Recipe, inputs: Sequence[pl.Expr]) -> pl.Expr:
        key = (recipe.subsets, *(column.meta for column in inputs))
        if key not in self._reducers:
            rows = Rows(inputs, self._weight, subsets=recipe.subsets)
            self._reducers[key] = Aggregates(rows, self._aggregations.bind)
        return recipe.apply(self._reducers[key], inputs, share_word=self._words.bind)

    def evaluate(self, formula: pl.Expr) -> pl.Expr:
        words = pl.concat_list(self._aggregations.struct()).list.eval(self._words.struct())
        return words.list.eval(formula).list.first()


def aggregate(
    recipe: Recipe, inputs: Sequence[pl.Expr], weight: pl.Expr | None, *, several: bool = False
) -> pl.Expr:
    """The value of one recipe over Float64 inputs, which expand to `several` columns or to one."""
    if recipe.plain and weight is None:
        reducer = Aggregates(UnmaskedRows(inputs, None), unshared)
        return recipe.apply(reducer, inputs, guarded=False)
    if not recipe.nested and not several:  # a struct would swallow all of a selector's columns
        staged = _Staged(weight)
        return staged.evaluate(staged.formula(recipe, inputs))
    rows = Rows(inputs, weight, subsets=recipe.subsets)
    if recipe.peeks:
        inputs = [rows.keep(column) for column in inputs]
    return recipe.apply(Aggregates(rows, unshared, may_slide=not recipe.nested), inputs)


def build(
    recipes: Mapping[str, Recipe],
    actual: IntoColumn,
    predicted: IntoColumn,
    weight: IntoColumn | None,
    *,
    as_struct: bool = False,
) -> pl.Expr:
    """The one recipe's value, named after it, or all of them as the fields of a struct."""

    def make() -> pl.Expr:
        call = _Call(recipes, actual, predicted, weight)
        return call.struct() if as_struct else call.value(*recipes)

    names = [
        column.meta.output_name()
        if isinstance(column, pl.Expr) and column.meta.is_column()
        else column
        for column in (actual, predicted, weight)
    ]
    if not all(r.is_fixed for r in recipes.values()) or not all(
        isinstance(n, str | None) for n in names
    ):
        return make()
    # On a small frame, building an expression takes as long as running it.
    key = (as_struct, *names, *((name, recipe.formula) for name, recipe in recipes.items()))
    if len(_BUILT) > 512:
        _BUILT.clear()
    built = _BUILT.get(key)
    return _BUILT.setdefault(key, make()) if built is None else built


class _Call:
    """The arguments of one call of a metric, or of a summary of several."""

    def __init__(
        self,
        recipes: Mapping[str, Recipe],
        actual: IntoColumn,
        predicted: IntoColumn,
        weight: IntoColumn | None,
    ) -> None:
        self._recipes = recipes
        given = [to_expr(predicted, "predicted"), to_expr(actual, "actual")]
        further = {
            name: [to_expr(column, f"the column option of {name}") for column in recipe.columns]
            for name, recipe in recipes.items()
        }
        weights = [] if weight is None else [to_expr(weight, "weight")]
        self._given = [*given, *weights, *(c for columns in further.values() for c in columns)]
        self._several = next((c for c in self._given if expands(c)), None)
        if self._several is None and all(map(is_scalar, given)):
            given[1] = pl.repeat(given[1], pl.len())  # or Polars would see one row
        self._weight = weights[0].cast(pl.Float64) if weights else None
        self._inputs = {
            name: [column.cast(pl.Float64) for column in (given[1], given[0], *columns)]
            for name, columns in further.items()
        }

    def value(self, name: str) -> pl.Expr:
        """One metric, named after itself."""
        return self._named(name, refusing_non_numeric(self._value(name), self._given))

    def struct(self) -> pl.Expr:
        """All the metrics as the fields of a struct."""
        recipes = self._recipes
        if self._several is not None or any(recipe.nested for recipe in recipes.values()):
            fields = pl.struct(self._named(name, self._value(name)) for name in recipes)
        else:
            staged = _Staged(self._weight)
            values = [
                _typed(staged.formula(recipe, self._inputs[name]), recipe).alias(name)
                for name, recipe in recipes.items()
            ]
            fields = staged.evaluate(pl.struct(values))
        return refusing_non_numeric(fields, self._given)

    def _value(self, name: str) -> pl.Expr:
        recipe, several = self._recipes[name], self._several is not None
        if several and recipe.flattens:
            raise ValueError(
                f"{name} uses a horizontal function, which would mix several prediction columns;"
                " pass one column at a time, or use evaluate()"
            )
        return _typed(aggregate(recipe, self._inputs[name], self._weight, several=several), recipe)

    def _named(self, name: str, value: pl.Expr) -> pl.Expr:
        if self._several is None:
            return value.alias(name)
        # The branch that is never taken lends each result the name of its column.
        lender = self._several.null_count().cast(self._recipes[name].dtype)
        return pl.when(False).then(lender).otherwise(value).name.suffix(f"_{name}")


def _typed(value: pl.Expr, recipe: Recipe) -> pl.Expr:
    return value if recipe.dtype is pl.Float64 else value.cast(recipe.dtype)
