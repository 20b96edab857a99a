"""Has a model become worse than it was?"""

import datetime
import math
from typing import Any

import polars as pl

from polars_regmetrics.checks import check_number
from polars_regmetrics.engine import moments
from polars_regmetrics.engine.durations import Duration, IntoDuration
from polars_regmetrics.engine.frames import MODEL, join_on
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.inference import change, verdicts
from polars_regmetrics.inference.intervals import has_interval
from polars_regmetrics.inference.obstacles import MIN_EVENTS
from polars_regmetrics.states.reading import EVENTS, IntoStates
from polars_regmetrics.states.timeline import N_PERIODS, Timeline, ending_at

_COLUMNS = (
    *("metric", "count", "n_missing", "reference_value", "value", "difference", "lower", "upper"),
    *("usual_lower", "usual_upper", "p_value", "q_value", "verdict", "note"),
)
_SLIDES = 3
"""More sliding windows than this for each consecutive one would add little."""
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
        gives the first and the last time of a fixed reference.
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
    │ 9.026945        ┆ 10.814332 ┆ 2.738555    ┆ 15.913342   ┆ unclear │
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
    windows = timeline.over(_windows(timeline, timeline.duration(recent, "recent"), reference))
    # The oldest window is seldom whole, and would vary with the weekdays that it happens to hold.
    periods, end = pl.col(N_PERIODS), pl.col("end")
    is_partial = (end == end.min()) & (periods < periods.median())
    windows = windows.remove(is_partial.over(*keys, "family"))
    oldest = pl.when(change.FAMILIES[0] == _FAMILY).then(end).min().over(keys)
    windows = windows.remove(change.FAMILIES[2] == _FAMILY, end < oldest)
    # A metric is a sum if it doubles when every row does.
    own = windows.select(*opened.statistics)
    doubled = moments.paired(own, own, opened.statistics)

    tables: list[pl.LazyFrame] = []
    for (name, metric), score in zip(opened.metrics.items(), opened.scores, strict=True):
        scored = windows.with_columns(value=score.value)
        ratio = doubled.select(score.value).to_series() / scored["value"]
        is_sum = ((ratio - 2).abs() < 1e-6).any()
        table = _segments(scored.lazy(), keys, metric, is_sum=is_sum)
        tables.append(table.with_columns(metric=pl.lit(name), place=len(tables)))
    table = pl.concat(tables).collect().lazy()
    for stage in (*change.p_values(margin), *verdicts.adjusted(pl.lit(True), 1 - ci)):
        table = table.with_columns(**stage)
    table = table.with_columns(**change.usual_losses()).with_columns(**_ranges())
    table = table.sort(*opened.keys, MODEL, "place", nulls_last=True)
    return table.select(*labels.columns(), *_COLUMNS).collect()


def _windows(timeline: Timeline, length: Duration, reference: object) -> pl.DataFrame:
    """The recent window, the reference as a whole, and the windows of each family within that."""
    recent = ending_at(timeline.times[-1:], length)
    end, start = recent["start"], ending_at(timeline.times[:1], length)["start"]
    if isinstance(reference, tuple | list):
        first, last = (_as_time(bound, timeline.times.dtype) for bound in reference)
        if isinstance(last.dtype, pl.Datetime) and len(str(reference[1])) == len("2026-01-31"):
            last = last.dt.offset_by("1d") - datetime.timedelta(
                microseconds=1
            )  # a date is a whole day
        if last[0] > end[0]:
            raise ValueError(f"the reference overlaps the recent window; it must end by {end[0]}")
        if not timeline.times.is_between(first[0], last[0]).any():
            raise ValueError(f"the state has no time from {first[0]} to {last[0]}, the reference")
        earlier = timeline.times.filter(timeline.times < first)
        start, end = earlier[-1:] if len(earlier) else start, last
    elif reference is not None:
        start = ending_at(end, timeline.duration(reference, "reference"))["start"]
    ends = timeline.steps_back(length, end)
    before = pl.select(
        length.before(pl.lit(end).first(), pl.int_range(1, len(ends) + 1))
    ).to_series()
    families = {
        "recent": recent,
        "reference": pl.DataFrame({"end": end, "start": start}),
        change.FAMILIES[0]: pl.DataFrame({"end": ends, "start": before}),
    }
    between = timeline.times.filter(~timeline.times.is_in(ends.implode()))
    stride = max(len(between) // (_SLIDES * len(ends) or 1), 1)
    families[change.FAMILIES[2]] = ending_at(between.gather_every(stride), length)
    if length.days and length.days % 7:
        weeks = Duration({"w": math.ceil(length.days / 7)})
        families[change.FAMILIES[1]] = ending_at(timeline.steps_back(weeks), length)
    windows = pl.concat(frame.with_columns(family=pl.lit(name)) for name, frame in families.items())
    is_inside = (pl.col("end") <= end[0]) & (pl.col("end") > start[0])
    inside = windows.filter(_FAMILY != "recent", is_inside)
    return pl.concat(
        [windows[:1], inside.with_columns(pl.col("start").clip(pl.lit(start).first()))]
    )


def _as_time(value: object, dtype: pl.DataType) -> pl.Series:
    time = pl.Series([value])
    if time.dtype == pl.String and dtype.is_temporal():
        time = time.str.to_datetime()
    if isinstance(dtype, pl.Datetime) and getattr(time.dtype, "time_zone", None) is None:
        time = time.cast(pl.Datetime).dt.replace_time_zone(dtype.time_zone)
    return time.cast(dtype)


def _segments(
    windows: pl.LazyFrame, keys: list[str], metric: Metric[...], *, is_sum: bool
) -> pl.LazyFrame:
    """A row per segment, with all that its test needs."""
    recent = windows.filter(_FAMILY == "recent").select(*keys, "count", "n_missing", "value")
    whole = windows.filter(_FAMILY == "reference").select(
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
    is_partly_invalid = pl.col("p_value").is_not_null() & pl.col("has wild")
    invalid = "earlier windows that are wild or not finite were left out of the usual range"
    return {
        "difference": pl.when(has_sides)
        .then(loss - pl.col("reference loss"))
        .otherwise(_VALUE - _REFERENCE),
        "lower": pl.when(has_sides).then(loss - high).otherwise(_VALUE - usual[1]),
        "upper": pl.when(has_sides).then(loss - low).otherwise(_VALUE - usual[0]),
        "usual_lower": usual[0].clip("least", "greatest"),
        "usual_upper": usual[1].clip("least", "greatest"),
        "note": pl.when(is_partly_invalid).then(pl.lit(invalid)).otherwise("note"),
    }
