"""A state as it stands today: which window is due, and which one can be scored."""

import datetime
import functools

import polars as pl

from polars_regmetrics.engine import moments
from polars_regmetrics.engine.durations import Duration, IntoDuration, in_zone
from polars_regmetrics.engine.windows import SEGMENT
from polars_regmetrics.states.opening import OpenState
from polars_regmetrics.states.reading import COUNTS, UNPREDICTED
from polars_regmetrics.states.timeline import TIME, Timeline, dated_rows, ending_at

type IntoTime = str | int | datetime.date

MOSTLY_ARRIVED = 0.9
"""Of the usual share of rows that have their actual."""
_DAYS_IN_A_MONTH = 365.25 / 12
_COUNTS = (*COUNTS, UNPREDICTED)
_COUNT, _MISSING, _UNPREDICTED = (pl.col(name).sum() for name in _COUNTS)
_ARRIVED = (_COUNT / (_COUNT + _MISSING - _UNPREDICTED)).fill_nan(0)
"""The share of a group's predictions that have their actual."""
_SHARE = pl.col("share")


class Recent:
    """Times and windows are series and frames of one row, which keep their type and zone.

    Attributes
    ----------
    segments, total
        The timelines with the call's keys, and with none.
    due
        The window that should be in the state by now.
    scored
        The latest window whose actuals have mostly arrived.
    """

    def __init__(
        self,
        state: OpenState,
        time: str | pl.Expr,
        statistics: moments.Named,
        length: IntoDuration,
        as_of: IntoTime | None,
    ) -> None:
        rows = dated_rows(state, time, statistics)
        if rows.is_empty():
            raise ValueError("the state has no rows with a time")
        if as_of is not None:
            now, end_of_today = span_of(as_of, rows[TIME].dtype, "as_of")
            first = rows[TIME].min()
            if (rows := rows.filter(rows[TIME] <= end_of_today)).is_empty():
                raise ValueError(f"as_of is {as_of}, but the state begins only at {first!s}")
        self.total = Timeline(rows, [], statistics)
        self.segments = Timeline(rows, state.keys, statistics) if state.keys else self.total
        self.length, times = self.total.duration(length, "recent"), self.total.times
        end = times[-1:]
        if as_of is not None and len(times) > 1:
            end = pl.concat([end, _last_due(times, now)]).top_k(1)
        self.due = ending_at(end, self.length)
        self.scored = ending_at(self._last_with_actuals(), self.length)

    @functools.cached_property
    def usual_shares(self) -> pl.DataFrame:
        """Each `SEGMENT`'s share of actuals, in all its rows up to the end of `scored`."""
        before_all = ending_at(self.total.times[:1], self.length)["start"]
        rows = self.segments.over(self.scored.with_columns(before_all), _COUNTS)
        return rows.group_by(SEGMENT).agg(usual=_ARRIVED)

    def ends(self, timeline: Timeline) -> pl.DataFrame:
        """The `end` of the window in which each `SEGMENT` is tested.

        It is that of `scored`, unless a segment has its actuals in a later one. Those are whole
        windows back from the last time, which keeps them few.
        """
        ends = timeline.segments.select(SEGMENT, end=pl.lit(self.scored["end"]).first())
        later = timeline.steps_back(self.length, timeline.times[-1:])
        later = later.filter(later > self.scored["end"])
        if timeline is self.total or later.is_empty():
            return ends
        windows = timeline.over(ending_at(later, self.length), _COUNTS)
        shares = windows.group_by(SEGMENT, "end").agg(share=_ARRIVED)
        shares = shares.join(self.usual_shares, SEGMENT)
        arrived = shares.filter(_SHARE > 0, MOSTLY_ARRIVED * pl.col("usual") <= _SHARE)
        return pl.concat([ends, arrived[ends.columns]]).group_by(SEGMENT).max()

    def dates(self, end: pl.Expr) -> dict[str, pl.Expr]:
        """The state's first time in the window with this end, and the end."""
        times = pl.lit(self.total.times)
        first = times.gather(times.search_sorted(self.length.before(end), "right"))
        return {"window_start": first, "window_end": end}

    def _last_with_actuals(self) -> pl.Series:
        times = self.total.times
        windows = self.total.over(ending_at(times, self.length), _COUNTS)
        arrived = windows.group_by("end").agg(share=_ARRIVED).filter(_SHARE > 0)
        arrived = arrived.filter(MOSTLY_ARRIVED * _SHARE.median() <= _SHARE)
        return arrived["end"].top_k(1) if arrived.height else times[-1:]


def _last_due(times: pl.Series, now: pl.Series) -> pl.Series:
    """Today's period is not over, so the last that is due is the one before it."""
    step = times.diff().drop_nulls().sort()[(len(times) - 1) // 2 :][:1]
    if times.dtype.is_integer() or (days := step.dt.total_days()[0]) <= 28:
        due = pl.lit(now - step)
    elif (times.dt.day() == times.dt.days_in_month()).all():
        due = Duration.of("1mo", times.dtype, "step").before(pl.lit(now)).dt.month_end()
    else:
        months = Duration.of(f"{round(days / _DAYS_IN_A_MONTH)}mo", times.dtype, "step")
        due = months.before(pl.lit(now))
    return pl.select(due.cast(times.dtype).alias(TIME)).to_series()


def span_of(value: IntoTime, dtype: pl.DataType, option: str) -> tuple[pl.Series, pl.Series]:
    """The first and the last moment that a user's time stands for. A date is a whole day."""
    time: object = value
    if isinstance(value, str) and dtype.is_temporal():
        kind = datetime.datetime if ":" in value else datetime.date
        try:
            time = kind.fromisoformat(value)
        except ValueError:
            time = None
    first = pl.Series([time])
    if not (first.dtype.is_integer() if dtype.is_integer() else first.dtype.is_temporal()):
        like = (
            "a whole number, as the times are" if dtype.is_integer() else "a date like 2026-01-31"
        )
        raise ValueError(f"{option} must be {like}, not {value!r}")
    if not isinstance(dtype, pl.Datetime) or getattr(first.dtype, "time_zone", None):
        return first.cast(dtype), first.cast(dtype)
    last = first.cast(pl.Datetime)
    if first.dtype == pl.Date:
        last += datetime.timedelta(days=1, microseconds=-1)
    ends = pl.concat([first.cast(pl.Datetime), last])
    ends = pl.select(in_zone(pl.lit(ends), dtype.time_zone)).to_series().cast(dtype)
    return ends[:1], ends[1:]
