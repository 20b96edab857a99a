"""A state along time, from which windows are cut."""

from collections.abc import Sequence

import polars as pl

from polars_regmetrics.engine import moments
from polars_regmetrics.engine.durations import Duration
from polars_regmetrics.engine.frames import MODEL
from polars_regmetrics.engine.kinds import Count
from polars_regmetrics.engine.windows import SEGMENT, Periods
from polars_regmetrics.sources.text import dates
from polars_regmetrics.states.opening import OpenState

MAX_WINDOWS = 1_000_000
N_PERIODS, TIME = "n_periods", "time of the period"


def dated_rows(state: OpenState, time: str | pl.Expr, statistics: moments.Named) -> pl.DataFrame:
    """The state's keys, `MODEL`, `TIME` and these statistics. Rows without a time are left out."""
    column = state.one(time, "time")
    times = pl.col(state.select(column.source, "time")).alias(TIME)
    rows = state.frame().select(*state.keys, MODEL, times, *statistics).drop_nulls(TIME).collect()
    return rows.with_columns(_as_times(rows[TIME], column.name))


class Timeline(Periods):
    """The `dated_rows` of each segment and model, which together have one number, `SEGMENT`."""

    def __init__(self, rows: pl.DataFrame, keys: Sequence[str], statistics: moments.Named) -> None:
        super().__init__(rows, [*keys, MODEL], TIME, statistics)
        self.rows = self.rows.with_columns((pl.col("count") > 0).cast(pl.Int64).alias(N_PERIODS))
        self.statistics = {**statistics, N_PERIODS: Count()}

    def duration(self, value: object, option: str) -> Duration:
        return Duration.of(value, self.times.dtype, option)

    def steps_back(self, step: Duration, last: pl.Series) -> pl.Series:
        """The `last` time, and every step before it down to the state's first."""
        count = 64
        while True:
            steps = pl.int_range(count * len(last), dtype=pl.Int64)
            found = pl.select(step.before(pl.lit(last).first(), steps)).to_series()
            if not (is_inside := found >= self.times.first()).all() or found.is_empty():
                return found.filter(is_inside)
            if count > MAX_WINDOWS:
                raise ValueError(f"that makes over {MAX_WINDOWS:,} windows; take a longer step")
            count *= 4

    def labelled(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """With the keys and the `MODEL` of each row's segment."""
        return rows.join(self.segments.lazy(), SEGMENT, maintain_order="left")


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
        f"the time {name!r} holds {times[0]!r}; it must hold dates, times or whole numbers, so"
        " accumulate the rows with a date_format (--date-format), or in Python pass an expression"
    )
