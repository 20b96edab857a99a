"""Checks of the predictions themselves, whose faults a score can hide.

To `within`, an infinite prediction is just another miss, and every score ignores a skipped row.
"""

import polars as pl

from polars_regmetrics.engine.frames import by_model, reduce_by, sort_by
from polars_regmetrics.engine.request import ModelColumns, Request
from polars_regmetrics.expressions.aggregates import count_true
from polars_regmetrics.formula.distributions import Distribution
from polars_regmetrics.formula.prediction import as_float
from polars_regmetrics.gating.checks import Rule, checks, located


def of_predictions(request: Request) -> pl.DataFrame:
    """A finite prediction is expected wherever the baseline has one, or else the actual."""
    actual, baseline, keys = pl.col(request.actual), request.baseline, request.keys
    old = _as_one_column(request, baseline) if baseline else actual
    counts = actual.is_not_null() & (pl.col(request.weight) != 0 if request.weight else True)

    def faults(new: pl.Expr) -> pl.Expr:
        return pl.struct(
            rows=count_true(counts),
            invalid=count_true(~new.is_finite() & old.is_finite().fill_null(True)),
            skipped=count_true(counts & new.is_null() & old.is_not_null()),
        )

    models = [faults(_as_one_column(request, model)) for model in request.candidates]
    wide = reduce_by(request.frame(), keys, (m.alias(str(i)) for i, m in enumerate(models)))
    long = by_model(sort_by(wide, keys), keys, [{"n": pl.col(str(i))} for i in range(len(models))])
    labels = request.labels._replace(models=[model.name for model in request.candidates])
    table = located(long.unnest("n").collect(), labels)
    rows = table.select(model=None, segment=None, n=pl.col("rows").sum() // len(models))
    return pl.concat(
        [
            checks(rows, Rule.ROWS, figure="n", bound=1, passed=pl.col("n") > 0),
            *(
                checks(table, rule, figure=pl.col(rule), bound=0, passed=pl.col(rule) == 0)
                for rule in (Rule.INVALID, Rule.SKIPPED)
            ),
        ]
    )


def _as_one_column(request: Request, model: ModelColumns) -> pl.Expr:
    """A distribution's centre, but null or NaN where any of its columns is not finite."""
    if not isinstance(model.prediction, Distribution):
        return pl.col(model.point)
    # Its score for any fixed actual reads all of them, except a point beside quantiles.
    whole = model.prediction.crps(pl.lit(0.0), fair=False)
    if model.prediction.point is not None:
        whole += as_float(model.prediction.point)
    return pl.col(model.point) + 0 * pl.col(request.select(whole, "predicted"))
