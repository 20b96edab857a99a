"""A state as it stands today: which window is due, and which one can be scored."""

import datetime

import polars as pl

from polars_regmetrics.engine import moments
from polars_regmetrics.engine.durations import IntoDuration, in_zone
from polars_regmetrics.states.opening import OpenState
from polars_regmetrics.states.reading import COUNTS, UNPREDICTED
from polars_regmetrics.states.timeline import TIME, Timeline, dated_rows, ending_at

type IntoTime = str | int | datetime.date

MOSTLY_ARRIVED = 0.9
"""Of the usual share of rows that have their actual."""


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
            # Today's period is not over, so the last that is due is the one before it.
            period = times.diff().drop_nulls().sort()[(len(times) - 1) // 2 :][:1]
            end = pl.concat([end, (now - period).cast(times.dtype).alias(TIME)]).top_k(1)
        self.due = ending_at(end, self.length)
        self.scored = ending_at(self._last_with_actuals(), self.length)

    @property
    def first_scored(self) -> pl.Series:
        """The state's first time in the `scored` window."""
        return self.total.times.filter(self.total.times > self.scored["start"])[:1]

    def _last_with_actuals(self) -> pl.Series:
        times = self.total.times
        windows = self.total.over(ending_at(times, self.length), [*COUNTS, UNPREDICTED])
        count, missing, unpredicted = (pl.col(name).sum() for name in (*COUNTS, UNPREDICTED))
        shares = windows.group_by("end").agg(share=count / (count + missing - unpredicted))
        share = pl.col("share")
        arrived = shares.filter(share.fill_nan(0) > 0)
        arrived = arrived.filter(share >= MOSTLY_ARRIVED * share.median())
        return arrived["end"].top_k(1) if arrived.height else times[-1:]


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
