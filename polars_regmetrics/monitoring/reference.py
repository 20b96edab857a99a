"""The windows that `drift` looks at: the recent one, and those of its reference."""

import polars as pl

from polars_regmetrics.engine import moments
from polars_regmetrics.engine.durations import IntoDuration
from polars_regmetrics.engine.frames import join_on
from polars_regmetrics.engine.windows import SEGMENT
from polars_regmetrics.monitoring.change import CONSECUTIVE, RECENT, SAME_WEEKDAYS, SLIDING
from polars_regmetrics.monitoring.recent import IntoTime, Recent, span_of
from polars_regmetrics.states.timeline import N_PERIODS, Timeline, ending_at

REFERENCE = "reference"
"""The family of the one window that is the whole reference."""
_FAMILIES = pl.Enum([RECENT, REFERENCE, CONSECUTIVE, SLIDING, SAME_WEEKDAYS])
# More sliding windows than this for each consecutive one would add little.
_SLIDES = 3
_FAMILY, _END = pl.col("family"), pl.col("end")


type IntoReference = IntoDuration | tuple[IntoTime, IntoTime] | None


def windows_of(recent: Recent, tested: pl.DataFrame, reference: IntoReference) -> pl.DataFrame:
    """The `start`, `end` and `family` of each window. The `tested` one comes first."""
    timeline, length = recent.total, recent.length
    start, end = whole_reference(recent, tested, reference).select("start", "end")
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
        weeks = timeline.steps_back(length.in_whole_weeks(), tested["end"])
        families[SAME_WEEKDAYS] = ending_at(weeks, length)
    earlier = (
        pl.concat(
            frame.with_columns(family=pl.lit(name, _FAMILIES)) for name, frame in families.items()
        )
        .filter(_END.is_between(pl.lit(start).first(), pl.lit(end).first(), closed="right"))
        .with_columns(pl.col("start").clip(pl.lit(start).first()))
    )
    return pl.concat([tested.with_columns(family=pl.lit(RECENT, _FAMILIES)), earlier])


def without_partial(windows: pl.DataFrame) -> pl.DataFrame:
    """A segment's oldest window is seldom whole, and would vary with the weekdays that it holds."""
    periods = pl.col(N_PERIODS)
    is_partial = (_END.min() == _END) & (periods < periods.median())
    windows = windows.remove(is_partial.over(SEGMENT, "family"))
    oldest = pl.when(_FAMILY == CONSECUTIVE).then(_END).min().over(SEGMENT)
    return windows.remove(_FAMILY == SLIDING, oldest > _END)


def without_faults(
    windows: pl.DataFrame, marked: pl.DataFrame, onsets: pl.DataFrame, timeline: Timeline
) -> pl.DataFrame:
    """The windows before each segment's `onset`, with a reference that holds no faulty one."""
    keys, onset = [SEGMENT], pl.col("onset")
    faulty = marked.filter(_FAMILY == CONSECUTIVE, "is faulty").select(*keys, "end", "is faulty")
    rows = join_on(join_on(windows.lazy(), onsets.lazy(), keys), faulty.lazy(), [*keys, "end"])
    is_changed = (onset.is_not_null() | pl.col("is faulty")).any().over(keys)
    rows = rows.with_columns(is_changed=is_changed)
    rows = rows.filter(onset.is_null() | (onset >= _END) | (_FAMILY == RECENT))
    usual = rows.filter("is_changed", _FAMILY == CONSECUTIVE, pl.col("is faulty").is_null())
    merged = moments.merged(usual, keys, timeline.statistics)
    merged = merged.with_columns(family=pl.lit(REFERENCE, _FAMILIES))
    others = rows.remove("is_changed", _FAMILY == REFERENCE).select(windows.columns)
    return pl.concat([others, merged], how="diagonal_relaxed").collect()


def whole_reference(recent: Recent, tested: pl.DataFrame, reference: IntoReference) -> pl.DataFrame:
    """The one window, from after `start` up to `end`."""
    times, latest = recent.total.times, tested["start"]
    before_all = ending_at(times[:1], recent.length)["start"]
    if reference is None:
        return pl.DataFrame({"end": latest, "start": before_all})
    if not isinstance(reference, tuple | list):
        return ending_at(latest, recent.total.duration(reference, "reference"))
    if len(reference) != 2:
        raise ValueError(f"reference is a duration, or a first and a last time, not {reference!r}")
    (first, _), (_, last) = (span_of(bound, times.dtype, "reference") for bound in reference)
    if last[0] > latest[0]:
        raise ValueError(f"the reference overlaps the recent window; it must end by {latest[0]}")
    if not times.is_between(first[0], last[0]).any():
        raise ValueError(f"the state has no time from {first[0]} to {last[0]}, the reference")
    earlier = times.filter(times < first)
    return pl.DataFrame({"end": last, "start": earlier[-1:] if len(earlier) else before_all})
