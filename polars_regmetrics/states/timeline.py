"""A state along time, from which windows are cut."""

import polars as pl

from polars_regmetrics.engine.durations import Duration
from polars_regmetrics.engine.frames import MODEL
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.kinds import Count
from polars_regmetrics.engine.windows import over_windows
from polars_regmetrics.sources.text import dates
from polars_regmetrics.states.opening import OpenState
from polars_regmetrics.states.reading import IntoStates

MAX_WINDOWS = 1_000_000
N_PERIODS = "n_periods"


class Timeline:
    """Each segment's statistics at each of its times. Rows without a time are in no window."""

    def __init__(self, states: IntoStates, time: str | pl.Expr, by: IntoKeys) -> None:
        self.state = state = OpenState(states, by, [time])
        column = state.one(time, "time")
        self.name, self._time = column.name, state.select(column.source, "time")
        self.keys = [*state.keys, MODEL]
        self.statistics = state.statistics | {N_PERIODS: Count()}
        rows = state.frame().drop_nulls(self._time).collect()
        rows = rows.with_columns(_as_times(rows[self._time], column.name))
        self._periods = state.distinct(rows, [*self.keys, self._time]).with_columns(
            (pl.col("count") > 0).cast(pl.Int64).alias(N_PERIODS)
        )
        self.times = self._periods[self._time].unique().sort()

    def duration(self, value: object, option: str) -> Duration:
        return Duration.of(value, self.times.dtype, option)

    def steps_back(self, step: Duration, last: pl.Series | None = None) -> pl.Series:
        """The `last` time, by default the state's, and every step before it down to its first."""
        last, count = self.times[-1:] if last is None else last, 64
        while True:
            steps = pl.int_range(count * len(last), dtype=pl.Int64)
            found = pl.select(step.before(pl.lit(last).first(), steps)).to_series()
            if not (is_inside := found >= self.times.first()).all() or found.is_empty():
                return found.filter(is_inside)
            if count > MAX_WINDOWS:
                raise ValueError(f"that makes over {MAX_WINDOWS:,} windows; take a longer step")
            count *= 4

    def over(self, windows: pl.DataFrame, *, own_ends: bool = False) -> pl.DataFrame:
        """The statistics of each segment in windows from after `start` up to `end`."""
        return over_windows(
            self._periods, self.keys, self._time, self.statistics, windows, own_ends=own_ends
        )


def ending_at(ends: pl.Series, length: Duration) -> pl.DataFrame:
    return ends.to_frame("end").with_columns(start=length.before(pl.col("end")))


def _as_times(times: pl.Series, name: str) -> pl.Series:
    """A key from a text file may hold whole numbers or months as text."""
    if times.dtype in (pl.Date, pl.Datetime):
        return times
    if times.dtype.is_integer() or times.dtype == pl.Null:
        return times.cast(pl.Int64)
    text = times.cast(pl.String)
    if not (steps := text.str.strip_suffix(".0").cast(pl.Int64, strict=False)).has_nulls():
        return steps
    for form in ("%Y-%m-%d", "%Y-%m"):
        dtype = pl.Datetime("us") if text.str.contains(":").any() else pl.Date()
        if not (found := dates.parse(text, form, dtype)).has_nulls():
            return found
    raise TypeError(
        f"the time {name!r} holds {times[0]!r}; it must hold dates, times or whole numbers,"
        " so pass an expression that converts it"
    )
