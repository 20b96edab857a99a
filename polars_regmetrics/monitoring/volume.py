"""Whether the usual volume of rows has arrived, has predictions, and was tested."""

from collections.abc import Iterator

import polars as pl

from polars_regmetrics.engine.durations import Duration
from polars_regmetrics.engine.frames import MODEL
from polars_regmetrics.engine.windows import SEGMENT
from polars_regmetrics.inference.distributions import special
from polars_regmetrics.monitoring.recent import Recent
from polars_regmetrics.states.reading import COUNTS, UNPREDICTED
from polars_regmetrics.states.timeline import Timeline, ending_at

type Alert = tuple[int, str]
"""A `SEGMENT` of a timeline, and what is wrong with it."""

USUAL_WINDOWS = 12
LEAST_VOLUME = 0.5
MOST_UNTESTED = 0.2
# The share of missing predictions may exceed the usual by so many median deviations, or by so much.
_DEVIATIONS, _LEAST_EXCESS = 4, 0.01
_COUNT, _ROWS, _SHARE = map(pl.col, ("count", "rows", "share"))


def alerts(
    recent: Recent, lag: Duration, table: pl.DataFrame, alpha: float
) -> dict[Timeline, list[Alert]]:
    """For the segments and for the total. `table` has the segments' tests."""
    timelines, total = {recent.segments, recent.total}, recent.total
    due, scored = (
        {timeline: _volumes(timeline, window, recent.length) for timeline in timelines}
        for window in (recent.due, recent.scored)
    )
    found = {
        timeline: [*_missing_predictions(due[timeline], due[total], recent.due["end"][0], alpha)]
        for timeline in timelines
    }
    found[total] += _too_few_rows(recent, due[total], scored[total])
    found[total] += _too_late(recent, lag)
    found[total] += _untested(recent, scored[recent.segments], table)
    return found


def _volumes(timeline: Timeline, window: pl.DataFrame, length: Duration) -> pl.DataFrame:
    """Each segment's `count` and `rows` in the window, and their medians in the usual windows.

    Those are the latest on the same weekdays, from weeks in which the state has any rows.
    """
    step, times = length.in_whole_weeks(), timeline.times
    steps = ending_at(timeline.steps_back(step, window["end"])[1:], step)
    start, end = (times.search_sorted(steps[side], "right") for side in ("start", "end"))
    earlier = ending_at(steps["end"].filter(start < end).head(USUAL_WINDOWS), length)
    windows = pl.concat([window, earlier]).with_row_index("age")
    found = timeline.over(windows, [*COUNTS, UNPREDICTED]).drop("start", "end")
    rows = timeline.segments.select(SEGMENT, MODEL).join(windows[["age"]], how="cross")
    rows = rows.join(found, [SEGMENT, "age"], "left").fill_null(0)
    rows = rows.with_columns(rows=_COUNT + pl.col("n_missing"))
    rows = rows.with_columns(share=(pl.col(UNPREDICTED) / _ROWS).fill_nan(None))
    usual = rows.filter(pl.col("age") > 0).group_by(SEGMENT)
    figures = usual.agg(
        pl.col("count", "rows", "share").median().name.prefix("usual "),
        deviation=(_SHARE - _SHARE.median()).abs().median(),
    )
    return rows.filter(age=0).join(figures, SEGMENT, "left")


def _too_few_rows(recent: Recent, due: pl.DataFrame, scored: pl.DataFrame) -> Iterator[Alert]:
    """From the total's `_volumes` in both windows."""
    last = recent.total.times[-1]
    for found, window, name in ((due, recent.due, "rows"), (scored, recent.scored, "count")):
        few = found.filter(pl.col(name) < LEAST_VOLUME * pl.col(f"usual {name}"))
        what, end = "rows" if name == "rows" else "rows that count", window["end"][0]
        for segment, n, usual in few.select(SEGMENT, name, f"usual {name}").rows():
            text = f"the window up to {end} holds {n:,} {what}, against a usual {usual:,.0f}"
            yield segment, text + (f", and the state ends at {last}" if last < end else "")
        if few.height:
            return


def _too_late(recent: Recent, lag: Duration) -> Iterator[Alert]:
    (end,), (oldest,) = recent.scored["end"], ending_at(recent.due["end"], lag)["start"]
    for segment in recent.total.segments[SEGMENT] if end < oldest else ():
        yield segment, f"the latest window that can be scored ends at {end}, which is past the lag"


def _missing_predictions(
    own: pl.DataFrame, total: pl.DataFrame, end: object, alpha: float
) -> Iterator[Alert]:
    """From `_volumes`: where the share is significantly above its own ceiling and the total's."""
    ceiling = pl.col("usual share") + (_DEVIATIONS * pl.col("deviation")).clip(_LEAST_EXCESS)
    rows = own.join(total.select(MODEL, overall=ceiling), MODEL)
    rows = rows.with_columns(ceiling=pl.max_horizontal(ceiling, "overall"))
    if (rows := rows.filter(pl.col("ceiling") < _SHARE)).is_empty():
        return
    p = special("betainc", pl.col(UNPREDICTED), _ROWS - pl.col(UNPREDICTED) + 1, pl.col("ceiling"))
    found = rows.filter(p < alpha / own.height).select(SEGMENT, "share", "usual share")
    for segment, share, usual in found.fill_null(0).rows():
        text = f"{share:.1%} of the rows up to {end} lack a prediction, against a usual {usual:.1%}"
        yield segment, text


def _untested(recent: Recent, scored: pl.DataFrame, table: pl.DataFrame) -> Iterator[Alert]:
    """From the segments' `_volumes` and their rows of the table.

    A segment that is gone has its usual rows. One in which no row has ever counted has none.
    """
    tests = table.group_by(SEGMENT).agg(
        pl.col("note").sort_by("place").first(), is_tested=pl.col("p_value").is_not_null().any()
    )
    rows = scored.join(tests, SEGMENT, "left").join(recent.usual_shares, SEGMENT, "left")
    size = pl.when(pl.col("usual") > 0).then(pl.max_horizontal(_ROWS, "usual rows")).otherwise(0)
    lost = pl.when(pl.col("is_tested").ne_missing(True)).then(size)
    models = rows.group_by(MODEL).agg(
        share=(lost.sum() / size.sum()).fill_nan(1), note=pl.col("note").max_by(lost)
    )
    models = models.filter(_SHARE > MOST_UNTESTED).join(recent.total.segments, MODEL)
    for segment, share, note in models.select(SEGMENT, "share", "note").rows():
        yield segment, f"{share:.0%} of the volume could not be tested ({note or 'it is gone'})"
