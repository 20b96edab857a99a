"""Has a model become worse than it was?"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import polars as pl

from polars_regmetrics.checks import check_number
from polars_regmetrics.engine.durations import IntoDuration
from polars_regmetrics.engine.frames import MODEL
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.labels import LEVEL
from polars_regmetrics.engine.windows import SEGMENT
from polars_regmetrics.monitoring import volume
from polars_regmetrics.monitoring.judging import judge
from polars_regmetrics.monitoring.metrics import chosen
from polars_regmetrics.monitoring.recent import IntoTime, Recent
from polars_regmetrics.monitoring.reference import IntoReference, windows_of
from polars_regmetrics.states.opening import OpenState
from polars_regmetrics.states.overlap import Overlap
from polars_regmetrics.states.reading import IntoStates
from polars_regmetrics.states.timeline import Timeline, ending_at

LAG_WINDOWS = 4
BETWEEN_ALERTS = "; "
_FIGURES = (
    *("count", "n_missing", "reference_value", "value", "difference", "lower", "upper"),
    *("usual_lower", "usual_upper", "p_value", "q_value", "verdict", "note"),
)
_COLUMNS = ("metric", *_FIGURES, "window_start", "window_end", "alert")


def drift(
    state: IntoStates,
    time: str | pl.Expr,
    *,
    recent: IntoDuration,
    reference: IntoReference = None,
    by: IntoKeys = None,
    metrics: str | Sequence[str] | None = None,
    as_of: IntoTime | None = None,
    lag: IntoDuration | None = None,
    ci: float = 0.95,
    margin: float = 0.0,
    overlap: Overlap = "error",
) -> pl.DataFrame:
    """Test whether the latest window is better or worse than those before, in each segment and all.

    The table has a row per segment, model and metric, and reads like that of `compare`. Outside
    the range from `usual_lower` to `usual_upper` a window gets a verdict. If the column `alert` is
    all null, the usual volume was tested and is fine.

    Parameters
    ----------
    state, time, by, overlap
        As in `trailing`.
    recent
        The length of the window, such as "7d". It is the latest whose actuals have mostly arrived.
    reference
        By default all earlier times. A duration takes only so much before the window, and a pair
        gives the first and the last time of a fixed reference. Unless it is fixed, it leaves out
        earlier faults, and ends where a fault that still lasts began.
    metrics
        Some of the state's. By default those that are not normalised by the actuals, if any.
    as_of
        Today, so that rows that have stopped coming raise an alert. Later rows are left out.
    lag
        How old the window may be; by default four times `recent`.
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
    opened, alpha = OpenState(state, by, overlap, time=time), 1 - ci
    keys, labels, watched = opened.keys, opened.labels, chosen(opened, metrics)
    opened.check_output([*([LEVEL] if keys else []), *_COLUMNS])
    labels = labels._replace(several="model" not in opened.key_names or labels.several)
    now = Recent(opened, time, opened.statistics_of(w.name for w in watched), recent, as_of)
    del opened  # its rows hold every metric, and may be many
    oldest = now.length.multiplied(LAG_WINDOWS) if lag is None else now.total.duration(lag, "lag")

    def judged(timeline: Timeline) -> pl.DataFrame:
        ends, is_fixed = now.ends(timeline), isinstance(reference, tuple | list)
        groups = [
            (timeline.only(numbers), windows_of(now, ending_at(end[:1], now.length), reference))
            for numbers, end in ends.partition_by("end")
        ]
        found = judge(groups, watched, alpha, margin, seeks_faults=not is_fixed)
        return pl.concat(
            table.select(SEGMENT, *_FIGURES, metric=pl.lit(watched[place].name), place=place)
            for place, table in enumerate(found)
        ).join(ends.select(SEGMENT, **now.dates(pl.col("end"))), SEGMENT)

    tables = {timeline: judged(timeline) for timeline in {now.segments, now.total}}
    alerts = volume.alerts(now, oldest, tables[now.segments], alpha)
    alpha_of_alerts = alpha / max(sum(own.is_testable for own in watched), 1)
    levels = (
        timeline.labelled(
            _with_alerts(table, alerts[timeline], alpha_of_alerts).lazy()
        ).with_columns(pl.lit(len(keys) * (timeline is now.segments), pl.Int64).alias(LEVEL))
        for timeline, table in tables.items()
    )
    return (
        pl.concat(levels, how="diagonal")
        .sort(-pl.col(LEVEL), *keys, MODEL, "place", nulls_last=True)
        .select(*labels.columns(totals=bool(keys)), *_COLUMNS)
        .collect()
    )


def _with_alerts(table: pl.DataFrame, others: Iterable[volume.Alert], alpha: float) -> pl.DataFrame:
    """`alpha` is adjusted for the number of metrics, which the verdicts are not."""
    of_segments = defaultdict(list)
    for segment, text in others:
        of_segments[segment].append(text)
    is_broken = ~pl.col("value").is_finite() & pl.col("reference_value").is_finite().fill_null(True)
    is_worse = ((pl.col("verdict") == "worse") & (pl.col("q_value") < alpha)) | is_broken
    alerts = []
    rows = table.select(SEGMENT, "metric", "value", "reference_value", worse=is_worse)
    for segment, name, new, old, worse in rows.iter_rows():
        usual = "" if old is None else f" against {old:.6g}"
        own = [f"{name} is worse, {new:.6g}{usual}"] if worse else []
        alerts.append(BETWEEN_ALERTS.join(own + of_segments[segment]) or None)
    return table.with_columns(alert=pl.Series(alerts, dtype=pl.String))
