"""A metric of plain arrays, as a number."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl
lazy import numpy as np
lazy import pandas

from polars_regmetrics.columns import comes_from, is_array, is_numeric
from polars_regmetrics.engine import moments
from polars_regmetrics.engine.plan import Plan, Subject
from polars_regmetrics.expressions.build import aggregate
from polars_regmetrics.formula.distributions import Ensemble
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.prediction import Part, Prediction, as_float
from polars_regmetrics.formula.recipe import Recipe
from polars_regmetrics.formula.sample import Reduction

_WEIGHT = "weight"
# From this many rows on, the streaming engine is worth starting.
_LARGE = 200_000
_AS_WRITTEN = pl.QueryOptFlags.none()


class _PlanOfOneStep(Plan):
    """One metric has few terms to share, and each step of a query takes time to start."""

    def share(self, term: pl.Expr) -> pl.Expr:
        return term


def score_arrays(
    metric: Metric[...], actual: Any, predicted: Any, weight: Any, options: Mapping[str, Any]
) -> float | None:
    """Several columns are several outputs, and give the mean of their scores."""
    arrays = {name: value for name, value in options.items() if is_array(value)}
    if options:  # an option that is an array becomes a column of that name
        metric = metric.with_options(**{**options, **{name: name for name in arrays}})
    recipe = metric.recipe
    prediction = predicted if isinstance(predicted, Prediction) else Prediction(predicted)
    if prediction.parts or any(isinstance(column, Part) for column in recipe.columns):
        return _of_parts(metric, actual, prediction, weight, arrays)
    given = [("actual", actual), ("predicted", prediction.point)]
    for column in recipe.columns:
        name = str(column)
        given.append((name, arrays[name]) if name in arrays else ("an option", column))
    given += [] if weight is None else [(_WEIGHT, weight)]
    compute = _computation(recipe, weight is not None)
    values = [compute(frame) for frame in _outputs(given)]
    return None if None in values else float(sum(values) / len(values))


def _of_parts(
    metric: Metric[...], actual: Any, prediction: Prediction, weight: Any, arrays: Mapping[str, Any]
) -> float | None:
    """The arrays become a frame, from which the prediction derives its parts."""
    columns = [_one_column(array, name) for name, array in arrays.items()]

    def add(value: Any, role: str = "a part of the prediction") -> Any:
        if not is_array(value):
            return _constant(value, role, 1).item()
        is_members = isinstance(prediction, Ensemble) and role not in ("actual", _WEIGHT)
        column = _members(value) if is_members else _one_column(value, role)
        if columns and len(column) != len(columns[0]):
            raise ValueError(
                f"{role} has {len(column):,} rows, but others have {len(columns[0]):,}"
            )
        columns.append(column.alias(name := f"column {len(columns)}"))
        return name

    y, w = add(actual, "actual"), None if weight is None else add(weight, _WEIGHT)
    recipe, y = metric.recipe, as_float(y)
    inputs = [y, *recipe.inputs(prediction.with_columns(add), y), *([] if w is None else [w])]
    frame = pl.LazyFrame(columns).select(as_float(c).alias(str(i)) for i, c in enumerate(inputs))
    found = _computation(recipe, w is not None)(frame.collect())
    return None if found is None else float(found)


def _one_column(array: Any, role: str) -> pl.Series:
    first, *others = _columns(array, role)
    if others:
        raise ValueError(f"{role} must be one column beside a prediction with parts")
    return first.alias(role)


def _members(array: Any) -> pl.Series:
    if isinstance(array, pl.Series):
        return array
    if isinstance(array, Sequence):
        return pl.Series(array, dtype=pl.List(pl.Float64), strict=False)
    if type(array).__name__ == "ndarray" and array.ndim == 2:
        return pl.Series(array)
    return pl.select(
        pl.concat_list(c.alias(str(i)) for i, c in enumerate(_columns(array, "members")))
    ).to_series()


def _outputs(given: Sequence[tuple[str, Any]]) -> list[pl.DataFrame]:
    """A frame for each output, whose columns are named by position."""
    tables = [(role, _columns(value, role)) for role, value in given if is_array(value)]
    first, columns = tables[0]
    n_rows, n_outputs = len(columns[0]), len(columns)
    for role, own in tables:
        if len(own[0]) != n_rows:
            raise ValueError(f"{first} has {n_rows:,} rows, but {role} has {len(own[0]):,}")
        if len(own) != n_outputs and (len(own) > 1 or role == "predicted"):
            raise ValueError(f"{first} has {n_outputs} columns, but {role} has {len(own)}")
    arrays = iter(tables)
    every = [next(arrays)[1] if is_array(v) else [_constant(v, r, n_rows)] for r, v in given]
    return [
        pl.DataFrame([own[output % len(own)].alias(str(i)) for i, own in enumerate(every)])
        for output in range(n_outputs)
    ]


def _constant(value: Any, role: str, n_rows: int) -> pl.Series:
    if isinstance(value, str | pl.Expr):
        raise TypeError(
            f"{role} names a column ({value}), but another argument is an array;"
            " pass arrays for all, or add the array to the frame and pass its name"
        )
    return pl.repeat(float(value), n_rows, dtype=pl.Float64, eager=True)


def _columns(array: Any, role: str) -> list[pl.Series]:
    if isinstance(array, pl.Series):
        columns = [array]
    elif comes_from(array, "pandas"):  # its NaN means missing
        columns = pl.from_pandas(pandas.DataFrame(array)).get_columns()
    elif comes_from(array, "polars", "pyarrow"):
        columns = (
            pl.DataFrame(array).get_columns() if hasattr(array, "schema") else [pl.Series(array)]
        )
    elif isinstance(array, Sequence) and not (len(array) and is_array(array[0])):
        columns = [_from_values(list(array), role)]
    else:
        columns = _from_numpy(array, role)
    if not columns:
        raise ValueError(f"{role} has no columns")
    for column in columns:
        if not is_numeric(column.dtype):
            raise TypeError(f"{role} holds {column.dtype}, not numbers; convert it first")
    return [c if c.dtype == pl.Float64 else c.cast(pl.Float64) for c in columns]


def _from_values(values: list[Any], role: str) -> pl.Series:
    if any(isinstance(value, str | pl.Expr) for value in values[:1]):
        raise TypeError(f"{role} holds text, not numbers; for several columns use pl.col('a', 'b')")
    try:
        return pl.Series([None if v is None else +v for v in values], dtype=pl.Float64)
    except TypeError as error:
        raise TypeError(f"{role} must hold numbers or None: {error}") from error


def _from_numpy(array: Any, role: str) -> list[pl.Series]:
    array = np.asanyarray(array)
    if array.ndim not in (1, 2):
        raise ValueError(f"{role} must have one or two dimensions, not {array.ndim}")
    vectors = [array] if array.ndim == 1 else array.T
    # `tolist` gives None for a masked value.
    is_plain = array.dtype != object and not isinstance(array, np.ma.MaskedArray)
    return [pl.Series(v) if is_plain else _from_values(v.tolist(), role) for v in vectors]


@functools.lru_cache(maxsize=128)
def _computation(recipe: Recipe, is_weighted: bool) -> Callable[[pl.DataFrame], Any]:
    """On a short array, building the query takes longer than running it."""
    names = tuple(map(str, range(2 + len(recipe.columns))))
    subject = Subject(recipe, names, names)
    plan = _PlanOfOneStep(str(len(names)) if is_weighted else None, will_merge=False)
    inputs = subject.columns()
    if not recipe.merges:
        whole = aggregate(recipe, inputs, subject.unshared_rows(plan.weight))
        return lambda frame: frame.select(whole).item()
    reducer = plan.reducer(subject)
    results: list[pl.Expr] = []

    def once(reduction: Reduction) -> pl.Expr:
        results.append(reducer.reduce(reduction).alias(name := f"result {len(results)}"))
        return pl.col(name)

    value = recipe.under_rules(recipe.run(inputs, once), inputs, reducer)
    needs_even = is_weighted and plan.has_comoment

    def compute(frame: pl.DataFrame) -> Any:
        uneven = plan.weight if needs_even and not moments.are_even(frame[:, -1]) else None
        statistics = moments.from_rows(frame.lazy(), [], plan.statistics, uneven, in_memory=True)
        query = statistics.with_columns_seq(results).select(value)
        if frame.height < _LARGE:
            return query.collect(engine="in-memory", optimizations=_AS_WRITTEN).item()
        return query.collect(engine="streaming").item()

    return compute
