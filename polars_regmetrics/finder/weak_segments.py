"""The segments in which a model is weak, found unasked."""

from collections.abc import Sequence

import polars as pl
import polars.selectors as cs

from polars_regmetrics.checks import check_number, check_whole
from polars_regmetrics.columns import IntoColumn, as_list
from polars_regmetrics.engine.delivery import lazy_in_lazy_out
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.request import Request, wanted_by
from polars_regmetrics.finder.features import can_search
from polars_regmetrics.finder.findings import ALPHA, SCHEMA, CannotSearchError, Finder
from polars_regmetrics.formula.metric_set import (
    UNLIKE_GRIDS,
    IntoMetric,
    is_comparable,
    one_deciding,
)
from polars_regmetrics.formula.prediction import IntoPrediction, to_prediction
from polars_regmetrics.inference.units import Units
from polars_regmetrics.progress import progress
from polars_regmetrics.sources import Data


@lazy_in_lazy_out
def weak_segments(
    data: Data,
    actual: IntoColumn,
    predicted: IntoPrediction,
    features: IntoKeys = None,
    *,
    baseline: IntoPrediction | None = None,
    metric: IntoMetric | None = None,
    weight: IntoColumn | None = None,
    cluster: IntoKeys = None,
    time: str | pl.Expr | None = None,
    depth: int = 2,
    min_share: float = 0.005,
    top: int = 10,
) -> pl.LazyFrame:
    """Find rules under which a model is worse than on the other rows, or worse than a baseline.

    Half of the rows are searched, and a rule is a finding only if the other half confirms it. The
    table has a row per finding, the most harmful first: that with the largest `share` times
    `difference`. `data.filter(pl.sql_expr(rule))` gives its rows. `count`, `value` and
    `reference_value` come from all rows, and the 95% interval and `q_value` from those kept aside.

    Parameters
    ----------
    data, actual, weight, cluster, time
        As in `evaluate`.
    predicted
        One model.
    features
        Names or a selector; by default all columns with no other role, but no identifiers.
    baseline
        The predictions to compare with on the same rows. Without it, the other rows are the
        reference.
    metric
        One that merges and has a direction; by default `rmse`, or a distribution's proper score.
    depth
        The most features in a rule, from 1 to 3.
    min_share, top
        The least share of the rows in a finding, and the most findings.

    Examples
    --------
    >>> found = rm.weak_segments(flights, "air_time", "boosted", ["carrier", "distance"], top=1)
    >>> found.select("rule", "count", pl.col("value", "reference_value").round(1)).row(0)
    ('"distance" >= 1100', 11545, 18.9, 9.5)
    """
    check_whole("depth", depth, 1, 3)
    check_whole("top", top, 1, 100)
    check_number("min_share", min_share, 0, 0.5)
    models = [to_prediction(model) for model in (predicted, baseline) if model is not None]
    chosen = one_deciding(metric, models)
    if chosen.direction is None or chosen.traits.in_sample or not chosen.recipe.merges:
        raise CannotSearchError(
            "the search needs a metric that merges and has a direction, such as rmse, not"
            f" {chosen.name}"
        )
    if not is_comparable(chosen, models):
        raise CannotSearchError(f"{chosen.name} cannot be used: {UNLIKE_GRIDS}")
    offered = as_list(cs.all() if features is None else features)
    further = chosen.recipe.columns
    labels = [*as_list(cluster), *as_list(time)]
    request = Request(data, actual, models[0], None, weight, further, labels, offered, baseline)
    if len(request.candidates) > 1:
        raise ValueError("predicted must be one model")
    finder = Finder(request, chosen)
    roles = wanted_by(models, [chosen], [actual, weight], labels).names
    names = _offered(request, offered, roles)
    units = Units(request, cluster, time, 1 - ALPHA)
    search = progress("Searching")(finder.run)
    return pl.defer(lambda: search(units, names, depth, min_share, top), schema=SCHEMA)


def _offered(request: Request, offered: Sequence[object], roles: Sequence[str]) -> dict[str, str]:
    """The user's name of each feature, by its private name."""
    found = {}
    for value in offered:
        if isinstance(value, cs.Selector) and not cs.expand_selector(request.schema, value):
            continue
        for name, source in request.expand(value, "feature"):
            if not source.meta.is_column_selection():
                raise ValueError(f"a rule can name only columns; add the feature {name!r} as one")
            is_searchable = can_search(request.schema[name])
            if not isinstance(value, cs.Selector) and not is_searchable:
                raise TypeError(f"the feature {name!r} is {request.schema[name]}; leave it out")
            if not isinstance(value, cs.Selector) or (is_searchable and name not in roles):
                found[name] = source
    if not found:
        raise CannotSearchError("the data has no further column to search; add features to it")
    return {request.select(source, "feature"): name for name, source in found.items()}
