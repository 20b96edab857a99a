"""Metrics over trailing windows."""

import polars as pl

from polars_regmetrics.engine.durations import IntoDuration
from polars_regmetrics.engine.frames import MODEL
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.labels import outputs
from polars_regmetrics.states.opening import OpenState
from polars_regmetrics.states.overlap import Overlap
from polars_regmetrics.states.reading import COUNTS, IntoStates
from polars_regmetrics.states.timeline import N_PERIODS, Timeline, dated_rows, ending_at


def trailing(
    state: IntoStates,
    time: str | pl.Expr,
    period: IntoDuration,
    *,
    every: IntoDuration | None = None,
    by: IntoKeys = None,
    overlap: Overlap = "error",
) -> pl.DataFrame:
    """The table of `finalize` for each window (t − period, t], with t in the column `time`.

    `n_periods` counts the window's times that have rows, so that a short or gappy one shows.

    Parameters
    ----------
    state, overlap
        As in `merge`.
    time
        Its key of dates, times or whole numbers.
    period
        The length of a window, such as "28d", "3mo", a timedelta, or for whole numbers 7.
    every
        The step between windows, counted back from the state's last time. By default a window ends
        at each time that the segment has.
    by
        As in `finalize`; by default all other keys.

    Examples
    --------
    >>> state = rm.accumulate(flights, "air_time", "boosted", by="date", metrics=["mae", "r2"])
    >>> rm.trailing(state, "date", "28d", every="4w")
    shape: (4, 6)
    ┌────────────┬───────┬───────────┬───────────┬───────────┬──────────┐
    │ date       ┆ count ┆ n_missing ┆ n_periods ┆ mae       ┆ r2       │
    │ ---        ┆ ---   ┆ ---       ┆ ---       ┆ ---       ┆ ---      │
    │ date       ┆ i64   ┆ i64       ┆ i64       ┆ f64       ┆ f64      │
    ╞════════════╪═══════╪═══════════╪═══════════╪═══════════╪══════════╡
    │ 2013-10-08 ┆ 3536  ┆ 43        ┆ 8         ┆ 6.889338  ┆ 0.990552 │
    │ 2013-11-05 ┆ 12163 ┆ 123       ┆ 28        ┆ 7.496744  ┆ 0.988283 │
    │ 2013-12-03 ┆ 12130 ┆ 112       ┆ 28        ┆ 8.642209  ┆ 0.982947 │
    │ 2013-12-31 ┆ 11373 ┆ 520       ┆ 28        ┆ 12.178124 ┆ 0.97067  │
    └────────────┴───────┴───────────┴───────────┴───────────┴──────────┘
    """
    opened = OpenState(state, by, overlap, time=time)
    name, names, columns = opened.one(time, "time").name, opened.columns, opened.model.columns()
    names.insert(len(COUNTS), N_PERIODS)
    columns.insert(len(COUNTS), pl.col(N_PERIODS))
    opened.check_output([name, *names])
    timeline = Timeline(dated_rows(opened, time, opened.statistics), opened.keys, opened.statistics)
    length, ends = timeline.duration(period, "period"), timeline.times
    if every is not None:
        ends = timeline.steps_back(timeline.duration(every, "every"), ends[-1:])
    windows = timeline.over(ending_at(ends, length), own_ends=every is None)
    labels = opened.labels._replace(keys=opened.labels.keys | {"end": name})
    scored = timeline.labelled(windows.lazy()).select(*labels.keys, MODEL, **outputs(columns))
    return labels.table([scored], names).collect()
