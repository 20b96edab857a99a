"""A row per row and model, for the tables that look at single predictions."""

import polars as pl

from polars_regmetrics.core.rows import is_bad_weight
from polars_regmetrics.tables.frames import by_model
from polars_regmetrics.tables.plan import Plan
from polars_regmetrics.tables.request import MODEL, Request

ACTUAL, PREDICTED, WEIGHT = pl.col("actual"), pl.col("predicted"), pl.col("weight")
BAD_WEIGHT = is_bad_weight(WEIGHT)


def long_rows(request: Request) -> tuple[pl.LazyFrame, list[str]]:
    """The rows that all models predicted, and the keys that tell segment and model.

    `actual`, `predicted` and `weight` are null on a row that does not count.
    """
    plan = Plan(request)
    rows = plan.rows([plan.share(request.common_actual())])
    shared = {"actual": rows.keep(request.actual), "weight": rows.weighted(pl.lit(1.0))}
    models = [
        {
            name: term.meta.output_name()
            for name, term in (shared | {"predicted": rows.keep(p)}).items()
        }
        for p in request.models.values()
    ]
    frame = by_model(plan.stage(request.frame()), request.keys, models)
    return frame, [*request.keys, MODEL] if len(models) > 1 or not request.keys else request.keys


def labelled(request: Request, table: pl.LazyFrame, *columns: str) -> pl.LazyFrame:
    if len(request.models) == 1:
        table = table.with_columns(pl.lit(0, pl.Int32).alias(MODEL))
    return table.select(*request.labels(), *columns)
