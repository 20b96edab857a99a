"""Models ranked over many series."""

import math
from typing import Any

import polars as pl

from polars_regmetrics.columns import IntoColumn, as_list, reusable
from polars_regmetrics.engine.delivery import lazy_in_lazy_out
from polars_regmetrics.engine.frames import MODEL
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.labels import output
from polars_regmetrics.engine.request import IntoModels, models_in
from polars_regmetrics.engine.scoring import Scoring
from polars_regmetrics.formula.metric_set import (
    UNLIKE_GRIDS,
    IntoMetric,
    is_comparable,
    one_deciding,
)
from polars_regmetrics.formula.prediction import IntoPrediction
from polars_regmetrics.metrics.error import rmse
from polars_regmetrics.sources import Data
from polars_regmetrics.tables.series import split_keys

# One series with a perfect score would otherwise decide a geometric mean alone.
_LARGEST_RATIO = 100
_VALUE, _LOSS, _RANK = map(pl.col, ("value", "loss", "rank"))


@lazy_in_lazy_out
def leaderboard(
    data: Data,
    actual: IntoColumn,
    predicted: IntoModels,
    *,
    over: IntoKeys,
    by: IntoKeys = None,
    metric: IntoMetric | None = None,
    baseline: IntoPrediction | None = None,
    weight: IntoColumn | None = None,
) -> pl.LazyFrame:
    """Rank models by their scores on each series.

    The table has a row per segment and model, the best mean score first. All models are scored on
    the same rows of the same `n_series` series; `n_undefined` more had no value for some model.

    - `value` is the mean score. For `rmse` it is the root of the mean MSE, since the mean of the
      roots would favour a model of zeros on short, sparse series.
    - `mean_rank` is the mean place, where tied models share theirs.
    - `win_rate` is the share of its duels with other models that a model wins; ties count half.
    - `best_in` is the number of series in which it alone is best.
    - `skill` is 1 − the geometric mean of its loss over the baseline's. Each series' ratio is kept
      between 1/100 and 100.

    Parameters
    ----------
    data, actual, predicted, by, weight
        As in `evaluate`.
    over
        The keys that tell the series apart.
    metric
        One metric with a direction; by default `rmse`, or the proper score of distributions. A
        model whose score is NaN comes last in that series.
    baseline
        The name of one of the models, or a further one.

    Examples
    --------
    >>> table = rm.leaderboard(flights, "air_time", "boosted", over="carrier", baseline="linear")
    >>> table.select("model", "value", "win_rate", "best_in", "skill")
    shape: (2, 5)
    ┌─────────┬───────────┬──────────┬─────────┬──────────┐
    │ model   ┆ value     ┆ win_rate ┆ best_in ┆ skill    │
    │ ---     ┆ ---       ┆ ---      ┆ ---     ┆ ---      │
    │ str     ┆ f64       ┆ f64      ┆ i64     ┆ f64      │
    ╞═════════╪═══════════╪══════════╪═════════╪══════════╡
    │ boosted ┆ 13.487256 ┆ 0.875    ┆ 14      ┆ 0.105013 │
    │ linear  ┆ 15.072663 ┆ 0.125    ┆ 2       ┆ 0.0      │
    └─────────┴───────────┴──────────┴─────────┴──────────┘
    """
    predicted = reusable(predicted)
    chosen = one_deciding(metric, models_in(predicted, baseline))
    keys: Any = [*as_list(by), *as_list(over)]
    scoring = Scoring(
        data, actual, predicted, keys, {"value": chosen}, weight, None, "common", (), baseline
    )
    if chosen.direction is None:
        raise ValueError(f"{chosen.name} has no direction, so it cannot rank models")
    if not is_comparable(chosen, [model.prediction for model in scoring.request.models]):
        raise ValueError(f"{chosen.name} cannot rank them: {UNLIKE_GRIDS}")
    labels, series = split_keys(scoring, over, "over")
    labels = labels._replace(several=True)
    n_models, within = len(labels.models), [*labels.keys, *series]
    if n_models < 2:
        raise ValueError("a leaderboard needs two or more models, the baseline included")
    value = output(2)

    scores = scoring.measure(will_merge=False).values().with_columns(value=value)
    is_ranked = _VALUE.is_not_null().all().over(within)
    scores = scores.with_columns(value=pl.when(is_ranked).then(_VALUE))
    scores = scores.with_columns(loss=chosen.loss(_VALUE)).with_columns(
        rank=_LOSS.rank().over(within)
    )
    is_rmse = chosen.formula is rmse.formula
    mean, mean_loss = ((c**2).mean().sqrt() if is_rmse else c.mean() for c in (_VALUE, _LOSS))
    columns = {
        "n_series": _VALUE.count().cast(pl.Int64),
        "n_undefined": _VALUE.null_count().cast(pl.Int64),
        "value": mean,
        "mean_rank": _RANK.mean(),
        "win_rate": (n_models - _RANK.mean()) / (n_models - 1),
        "best_in": (_RANK == 1).sum().cast(pl.Int64),
    }
    if scoring.request.baseline is not None:
        number = labels.models.index(scoring.request.baseline.name)
        reference = pl.when(pl.col(MODEL) == number).then(_LOSS).nan_max().over(within)
        scores = scores.with_columns(ratio=_ratio(_LOSS, reference))
        columns["skill"] = 1 - pl.col("ratio").log().mean().exp()
    scoring.request.labels = labels
    scoring.request.check_output(columns)
    table = scores.group_by(*labels.keys, MODEL).agg(**columns, loss=mean_loss)
    table = table.sort(*labels.keys, "loss", "mean_rank", MODEL, nulls_last=True)
    return table.select(*labels.columns(), *columns)


def _ratio(loss: pl.Expr, reference: pl.Expr) -> pl.Expr:
    """Equal losses give 1, be they 0 or infinite. A negative one, as of AIC, has no ratio."""
    ratio = (loss / reference).clip(1 / _LARGEST_RATIO, _LARGEST_RATIO)
    is_undefined = (loss < 0) | (reference < 0) | loss.is_nan()
    return pl.when(is_undefined).then(math.nan).when(loss == reference).then(1.0).otherwise(ratio)
