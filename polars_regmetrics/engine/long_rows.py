"""A row per row and model, for the tables that look at single predictions."""

from collections.abc import Sequence

import polars as pl

from polars_regmetrics.engine.frames import MODEL, by_model
from polars_regmetrics.engine.plan import Plan
from polars_regmetrics.engine.request import ModelColumns, Request
from polars_regmetrics.formula.recipe import Recipe
from polars_regmetrics.formula.rows import is_bad_weight

ACTUAL, PREDICTED, ERROR, WEIGHT = map(pl.col, ("actual", "predicted", "error", "weight"))
BAD_WEIGHT = is_bad_weight(WEIGHT)
_POINT = Recipe("this table", lambda s: s.mean(s.predicted))


def point_of(request: Request, model: ModelColumns) -> str:
    """The private name of a model's point prediction, which it must have."""
    return request.subjects(_POINT, [model])[0].inputs[1]


def long_rows(request: Request, also: Sequence[str] = ()) -> tuple[pl.LazyFrame, list[str]]:
    """The rows that all models predicted, and the keys that tell segment and model.

    `actual`, `predicted`, `error` and `weight` are null on a row that does not count. The request's
    columns in `also` come along.
    """
    points = [point_of(request, model) for model in request.models]
    plan = Plan(request.weight)
    rows = plan.rows([request.actual, *points])
    shared = {"actual": rows.keep(pl.col(request.actual)), "weight": rows.weighted(pl.lit(1.0))}
    errors = [pl.col(point) - pl.col(request.actual) for point in points]
    if len(points) > 1 or request.weight is not None:  # else they are null there by themselves
        errors = [rows.keep(error) for error in errors]
    models = [
        shared | {"predicted": rows.keep(pl.col(point)), "error": error}
        for point, error in zip(points, errors, strict=True)
    ]
    frame = by_model(plan.with_terms(request.frame()), [*request.keys, *also], models)
    return frame, [*request.keys, MODEL] if len(models) > 1 or not request.keys else request.keys


def segment_keys(request: Request, keys: list[str]) -> list[str]:
    """The `keys` of `long_rows`, or none if they are all the same. No key is far quicker."""
    return keys if request.keys or len(request.models) > 1 else []


def labelled(request: Request, table: pl.LazyFrame, *columns: str) -> pl.LazyFrame:
    if len(request.models) == 1:
        table = table.with_columns(pl.lit(0, pl.Int32).alias(MODEL))
    return table.select(*request.labels.columns(), *columns)
