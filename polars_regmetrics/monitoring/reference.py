"""The windows that `drift` looks at: the recent one, and those of its reference."""

import datetime
import math
from collections.abc import Sequence

import polars as pl

from polars_regmetrics.engine import moments
from polars_regmetrics.engine.durations import Duration
from polars_regmetrics.engine.frames import join_on
from polars_regmetrics.monitoring.change import CONSECUTIVE, RECENT, SAME_WEEKDAYS, SLIDING
from polars_regmetrics.states.timeline import N_PERIODS, Timeline, ending_at

REFERENCE = "reference"
"""The family of the one window that is the whole reference."""
# More sliding windows than this for each consecutive one would add little.
_SLIDES = 3
_FAMILY, _END = pl.col("family"), pl.col("end")


def windows_of(timeline: Timeline, length: Duration, reference: object) -> pl.DataFrame:
    """The `start`, `end` and `family` of each window. The recent one comes first."""
    recent = ending_at(timeline.times[-1:], length)
    start, end = _span(timeline, length, reference, recent["start"])
    ends = timeline.steps_back(length, end)
    starts = pl.select(length.before(pl.lit(end).first(), pl.int_range(1, len(ends) + 1)))
    between = timeline.times.filter(~timeline.times.is_in(ends.implode()))
    stride = max(len(between) // (_SLIDES * len(ends) or 1), 1)
    families = {
        REFERENCE: pl.DataFrame({"end": end, "start": start}),
        CONSECUTIVE: pl.DataFrame({"end": ends, "start": starts.to_series()}),
        SLIDING: ending_at(between.gather_every(stride), length),
    }
    if length.days and length.days % 7:
        weeks = Duration({"w": math.ceil(length.days / 7)})
        families[SAME_WEEKDAYS] = ending_at(timeline.steps_back(weeks), length)
    earlier = (
        pl.concat(frame.with_columns(family=pl.lit(name)) for name, frame in families.items())
        .filter(_END.is_between(pl.lit(start).first(), pl.lit(end).first(), closed="right"))
        .with_columns(pl.col("start").clip(pl.lit(start).first()))
    )
    return pl.concat([recent.with_columns(family=pl.lit(RECENT)), earlier])


def without_partial(windows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """A segment's oldest window is seldom whole, and would vary with the weekdays that it holds."""
    periods = pl.col(N_PERIODS)
    is_partial = (_END.min() == _END) & (periods < periods.median())
    windows = windows.remove(is_partial.over(*keys, "family"))
    oldest = pl.when(_FAMILY == CONSECUTIVE).then(_END).min().over(keys)
    return windows.remove(_FAMILY == SLIDING, oldest > _END)


def without_faults(
    windows: pl.DataFrame, marked: pl.DataFrame, onsets: pl.DataFrame, timeline: Timeline
) -> pl.DataFrame:
    """The windows before each segment's `onset`, with a reference that holds no faulty one."""
    keys, onset = timeline.keys, pl.col("onset")
    faulty = marked.filter(_FAMILY == CONSECUTIVE, "is faulty").select(*keys, "end", "is faulty")
    rows = join_on(join_on(windows.lazy(), onsets.lazy(), keys), faulty.lazy(), [*keys, "end"])
    is_changed = (onset.is_not_null() | pl.col("is faulty")).any().over(keys)
    rows = rows.with_columns(is_changed=is_changed)
    rows = rows.filter(onset.is_null() | (onset >= _END) | (_FAMILY == RECENT))
    usual = rows.filter("is_changed", _FAMILY == CONSECUTIVE, pl.col("is faulty").is_null())
    merged = moments.merged(usual, keys, timeline.statistics).with_columns(family=pl.lit(REFERENCE))
    others = rows.remove("is_changed", _FAMILY == REFERENCE).select(windows.columns)
    return pl.concat([others, merged], how="diagonal_relaxed").collect()


def _span(
    timeline: Timeline, length: Duration, reference: object, latest: pl.Series
) -> tuple[pl.Series, pl.Series]:
    """The reference holds the times after the first of these, up to the second."""
    times = timeline.times
    before_all = ending_at(times[:1], length)["start"]
    if reference is None:
        return before_all, latest
    if not isinstance(reference, tuple | list):
        return ending_at(latest, timeline.duration(reference, "reference"))["start"], latest
    first, last = (_as_time(bound, times.dtype) for bound in reference)
    is_whole_day = len(str(reference[1])) == len("2026-01-31")
    if is_whole_day and isinstance(last.dtype, pl.Datetime):
        last = last.dt.offset_by("1d") - datetime.timedelta(microseconds=1)
    if last[0] > latest[0]:
        raise ValueError(f"the reference overlaps the recent window; it must end by {latest[0]}")
    if not times.is_between(first[0], last[0]).any():
        raise ValueError(f"the state has no time from {first[0]} to {last[0]}, the reference")
    earlier = times.filter(times < first)
    return earlier[-1:] if len(earlier) else before_all, last


def _as_time(value: object, dtype: pl.DataType) -> pl.Series:
    time = pl.Series([value])
    if time.dtype == pl.String and dtype.is_temporal():
        time = time.str.to_datetime()
    if isinstance(dtype, pl.Datetime) and getattr(time.dtype, "time_zone", None) is None:
        time = time.cast(pl.Datetime).dt.replace_time_zone(dtype.time_zone)
    return time.cast(dtype)
