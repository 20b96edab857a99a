"""How often the actual lies below each predicted quantile."""

import functools
from collections.abc import Iterable
from typing import Any

import polars as pl

from polars_regmetrics.columns import IntoColumn, as_list
from polars_regmetrics.engine.delivery import lazy_in_lazy_out
from polars_regmetrics.engine.frames import by_model
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.labels import outputs
from polars_regmetrics.engine.plan import Plan
from polars_regmetrics.engine.request import IntoModels, Request
from polars_regmetrics.formula.distributions import Distribution
from polars_regmetrics.formula.recipe import Recipe
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.sources import Data

_COLUMNS = ("nominal", "count", "below", "observed")
_USUAL = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@lazy_in_lazy_out
def coverage_curve(
    data: Data,
    actual: IntoColumn,
    predicted: IntoModels,
    *,
    by: IntoKeys = None,
    weight: IntoColumn | None = None,
    quantiles: float | Iterable[float] | None = None,
) -> pl.LazyFrame:
    """Compare each predicted quantile's `nominal` share with the share of actuals at or below it.

    That share is `observed`. `below` leaves out the actuals that equal the quantile, as counts
    often do; a quantile is right if its nominal share lies between the two. `quantiles` are by
    default a model's own, or for a normal distribution or an ensemble eleven from 0.05 to 0.95. The
    other arguments are those of `evaluate`.

    >>> model = rm.Quantiles({0.1: "q10", 0.5: "q50", 0.9: "q90"})
    >>> rm.coverage_curve(flights, "air_time", model)
    shape: (3, 4)
    ┌─────────┬───────┬──────────┬──────────┐
    │ nominal ┆ count ┆ below    ┆ observed │
    │ ---     ┆ ---   ┆ ---      ┆ ---      │
    │ f64     ┆ i64   ┆ f64      ┆ f64      │
    ╞═════════╪═══════╪══════════╪══════════╡
    │ 0.1     ┆ 39202 ┆ 0.042855 ┆ 0.046911 │
    │ 0.5     ┆ 39202 ┆ 0.293556 ┆ 0.299372 │
    │ 0.9     ┆ 39202 ┆ 0.813198 ┆ 0.816387 │
    └─────────┴───────┴──────────┴──────────┘
    """
    request = Request(data, actual, predicted, by, weight)
    request.check_output(_COLUMNS)
    asked: list[Any] = as_list(quantiles)
    points = []
    for model in request.models:
        own = model.prediction.shares if isinstance(model.prediction, Distribution) else None
        points += [(model, share, _recipes(share)) for share in sorted({*asked}) or own or _USUAL]
    # All points of all curves are on the same rows.
    subjects = [[request.subjects(r, [model])[0] for r in pair] for model, _, pair in points]
    required = tuple(dict.fromkeys(*pair[0].required for pair in subjects))
    plan, columns = Plan(request.weight, will_merge=False), []
    for (_, share, _), pair in zip(points, subjects, strict=True):
        scored = plan.model(required, [subject._replace(required=required) for subject in pair])
        values = (score.value for score in scored.scores)
        columns.append(outputs([pl.lit(float(share)), pl.col(scored.n_rows), *values]))
    table = by_model(request.measure(plan, request.frame(), request.keys), request.keys, columns)
    labels = request.labels._replace(models=[model.name for model, *_ in points])
    return labels.table([table], _COLUMNS)


@functools.lru_cache(maxsize=256)
def _recipes(share: float) -> list[Recipe]:
    def below(s: Sample) -> pl.Expr:
        return s.mean(s.actual < s.part("quantile", share))

    def at_or_below(s: Sample) -> pl.Expr:
        return s.mean(s.actual <= s.part("quantile", share))

    return [Recipe("coverage_curve", formula) for formula in (below, at_or_below)]
