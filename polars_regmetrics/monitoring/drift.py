"""Has a model become worse than it was?"""

import math
from typing import Any

import polars as pl

from polars_regmetrics.checks import check_number
from polars_regmetrics.engine import moments
from polars_regmetrics.engine.durations import IntoDuration
from polars_regmetrics.engine.frames import MODEL, join_on
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.inference import verdicts
from polars_regmetrics.inference.events import MIN_EVENTS
from polars_regmetrics.inference.intervals import has_interval
from polars_regmetrics.monitoring import change, faults
from polars_regmetrics.monitoring.reference import (
    REFERENCE,
    windows_of,
    without_faults,
    without_partial,
)
from polars_regmetrics.states.reading import EVENTS, IntoStates
from polars_regmetrics.states.timeline import Timeline

_COLUMNS = (
    *("metric", "count", "n_missing", "reference_value", "value", "difference", "lower", "upper"),
    *("usual_lower", "usual_upper", "p_value", "q_value", "verdict", "note"),
)
_VALUE, _REFERENCE, _COUNT, _FAMILY = map(pl.col, ("value", "reference_value", "count", "family"))


def drift(
    state: IntoStates,
    time: str | pl.Expr,
    *,
    recent: IntoDuration,
    reference: IntoDuration | tuple[Any, Any] | None = None,
    by: IntoKeys = None,
    ci: float = 0.95,
    margin: float = 0.0,
) -> pl.DataFrame:
    """Test in each segment whether the latest window is better or worse than those before.

    The table has a row per segment, model and metric, and reads like that of `compare`. The window
    is judged by how much windows of its length varied in the reference: outside the range from
    `usual_lower` to `usual_upper` it gets a verdict. That range is adjusted for the table's many
    rows. A segment that is new, has stopped reporting or has too short a history has a `note`.

    Parameters
    ----------
    state, time, by
        As in `trailing`.
    recent
        The length of the window, such as "7d". It ends at the state's last time.
    reference
        By default all earlier times. A duration takes only so much before the window, and a pair
        gives the first and the last time of a fixed reference. Unless it is fixed, it leaves out
        earlier faults, and ends where a fault that still lasts began.
    ci, margin
        As in `compare`.

    Examples
    --------
    >>> state = rm.accumulate(flights, "air_time", "boosted", by="date", metrics="mae")
    >>> table = rm.drift(state, "date", recent="7d")
    >>> table.select("reference_value", "value", "usual_lower", "usual_upper", "verdict")
    shape: (1, 5)
    ┌─────────────────┬───────────┬─────────────┬─────────────┬─────────┐
    │ reference_value ┆ value     ┆ usual_lower ┆ usual_upper ┆ verdict │
    │ ---             ┆ ---       ┆ ---         ┆ ---         ┆ ---     │
    │ f64             ┆ f64       ┆ f64         ┆ f64         ┆ str     │
    ╞═════════════════╪═══════════╪═════════════╪═════════════╪═════════╡
    │ 7.918847        ┆ 10.814332 ┆ 5.356352    ┆ 10.712959   ┆ worse   │
    └─────────────────┴───────────┴─────────────┴─────────────┴─────────┘
    """
    check_number("ci", ci, 0, 1, closed=False)
    check_number("margin", margin, 0)
    timeline = Timeline(state, time, by)
    opened, keys = timeline.state, timeline.keys
    labels = opened.labels._replace(
        several="model" not in opened.key_names or opened.labels.several
    )
    opened.check_output(_COLUMNS)
    if timeline.times.is_empty() or not opened.metrics:
        raise ValueError("the state has no rows with a time, or no metric but count")
    every = timeline.over(windows_of(timeline, timeline.duration(recent, "recent"), reference))
    windows = without_partial(every, keys)
    alpha = (1 - ci) / (windows.n_unique(keys) * len(opened.metrics))
    tables: list[pl.LazyFrame] = []
    for (name, metric), score in zip(opened.metrics.items(), opened.model.scores, strict=True):
        scored = windows.with_columns(value=score.value)
        if isinstance(reference, tuple | list):  # a fixed reference stays as it was given
            scored = faults.unmarked(scored)
            onsets = scored.clear().select(*keys, onset="start")
        else:
            scored = faults.marked(scored, keys, metric, alpha)
            onsets = faults.onsets(scored, keys, metric, alpha)
        if onsets.height or scored["is faulty"].any():
            usual = without_partial(without_faults(every, scored, onsets, timeline), keys)
            scored = faults.marked(usual.with_columns(value=score.value), keys, metric, alpha)
        is_sum = _is_sum(scored, score.value, opened.statistics)
        table = join_on(_segments(scored.lazy(), keys, metric, is_sum=is_sum), onsets.lazy(), keys)
        tables.append(table.with_columns(metric=pl.lit(name), place=len(tables)))
    table = pl.concat(tables).collect().lazy()
    for stage in (
        *change.p_values(margin),
        *verdicts.adjusted(pl.lit(True), 1 - ci, pl.col("is better")),
    ):
        table = table.with_columns(**stage)
    table = table.with_columns(**change.usual_losses()).with_columns(**_ranges())
    table = table.sort(*opened.keys, MODEL, "place", nulls_last=True)
    return table.select(*labels.columns(), *_COLUMNS).collect()


def _is_sum(windows: pl.DataFrame, value: pl.Expr, statistics: moments.Named) -> bool:
    """Whether the metric doubles when every row does."""
    recent = windows.filter(_FAMILY.is_in([change.RECENT, REFERENCE]))
    own = recent.select(*statistics)
    doubled = moments.paired(own, own, statistics).select(value).to_series()
    return ((doubled / recent["value"] - 2).abs() < 1e-6).any()


def _segments(
    windows: pl.LazyFrame, keys: list[str], metric: Metric[...], *, is_sum: bool
) -> pl.LazyFrame:
    """A row per segment, with all that its test needs."""
    recent = windows.filter(_FAMILY == change.RECENT).select(*keys, "count", "n_missing", "value")
    whole = windows.filter(_FAMILY == REFERENCE).select(
        *keys, reference_value=_VALUE, earlier=_COUNT, events=pl.min_horizontal(EVENTS)
    )
    table = windows.select(keys).unique()
    for more in (recent, whole, change.of_windows(windows, keys, metric)):
        table = join_on(table, more, keys)
    least, greatest = metric.range
    # A share varies at least as that many tosses of a coin do, even if it has never left 0 or 1.
    earlier = pl.col("earlier")
    share = ((_REFERENCE * earlier + _VALUE * _COUNT + 2) / (earlier + _COUNT + 4)).fill_nan(0.5)
    is_share = (least, greatest) == (0, 1) and metric.recipe.is_mean
    table = table.with_columns(pl.col("count", "n_missing", "earlier").fill_null(0))
    columns = {
        "loss": metric.loss(_VALUE),
        "reference loss": metric.loss(_REFERENCE),
        "size": (_REFERENCE - (metric.ideal or 0)).abs().fill_nan(0.0),
        "least variance": share * (1 - share) / (earlier / change.n_windows()) * is_share,
        "best": pl.lit(metric.ideal, pl.Float64),
        "rises": pl.lit(metric.direction == "maximize"),
        "top": pl.lit(greatest if math.isfinite(greatest) else 0.0, pl.Float64),
        "least": pl.lit(least, pl.Float64),
        "greatest": pl.lit(greatest, pl.Float64),
        "note": _obstacle(metric, is_sum=is_sum),
    }
    return table.with_columns(**columns)


def _obstacle(metric: Metric[...], *, is_sum: bool) -> pl.Expr:
    """The first reason for which there is no test, or null."""
    earlier, events, windows = pl.col("earlier"), pl.col("events"), change.n_windows()
    is_rare = (events > 0) & (2 * events < earlier) & (events < MIN_EVENTS * windows)
    reasons: list[tuple[pl.Expr | bool, str]] = [
        (_COUNT + pl.col("n_missing") == 0, "the segment has stopped reporting: no recent rows"),
        (_COUNT == 0, "every recent row lacks its actual or its prediction"),
        (earlier == 0, "the segment is new: it has no rows in the reference"),
        (metric.direction is None, f"{metric.name} has no direction"),
        (is_sum or not has_interval(metric), f"{metric.name} depends on the number of rows"),
        (_VALUE.is_null(), f"{metric.name} is undefined on the recent rows"),
        (~_VALUE.is_finite(), f"{metric.name} is NaN or infinite on the recent rows"),
        (
            windows < change.MIN_WINDOWS,
            f"too few earlier windows: a test needs {change.MIN_WINDOWS}",
        ),
        (is_rare, f"too few events: a test needs about {MIN_EVENTS} in a window"),
    ]
    return pl.coalesce(pl.when(applies).then(pl.lit(reason)) for applies, reason in reasons)


def _ranges() -> dict[str, pl.Expr]:
    """From losses back to values. The interval of the difference is the value less the usual."""
    low, high, loss = map(pl.col, ("least loss", "greatest loss", "loss"))
    best, top, rises = map(pl.col, ("best", "top", "rises"))
    has_sides = best.is_not_null()
    usual = [
        pl.when(has_sides).then(best + side * high).when(rises).then(top - other).otherwise(own)
        for side, own, other in ((-1, low, high), (1, high, low))
    ]
    onset = pl.col("onset").cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", "")
    lasting = pl.format("the reference ends at {}, since all windows after that are high", onset)
    invalid = pl.lit("earlier windows with a fault were left out of the usual range")
    remark = pl.coalesce(lasting, pl.when("has wild").then(invalid))
    return {
        "difference": pl.when(has_sides)
        .then(loss - pl.col("reference loss"))
        .otherwise(_VALUE - _REFERENCE),
        "lower": pl.when(has_sides).then(loss - high).otherwise(_VALUE - usual[1]),
        "upper": pl.when(has_sides).then(loss - low).otherwise(_VALUE - usual[0]),
        "usual_lower": usual[0].clip("least", "greatest"),
        "usual_upper": usual[1].clip("least", "greatest"),
        "note": pl.when(pl.col("p_value").is_not_null()).then(remark).otherwise("note"),
    }
