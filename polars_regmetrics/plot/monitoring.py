"""The chart of `trailing` and `drift`."""

import altair as alt
import polars as pl

from polars_regmetrics.checks import check_choice
from polars_regmetrics.plot.panels import panels
from polars_regmetrics.plot.table import (
    PALETTE,
    VERDICTS,
    Chart,
    Table,
    time_axis,
    undrawable,
    wall_clock,
)


def drift(
    trailing: pl.DataFrame | pl.LazyFrame,
    verdicts: pl.DataFrame | pl.LazyFrame,
    metric: str | None = None,
    *,
    limit: int = 12,
) -> Chart:
    """A metric of `trailing` along time, over the usual range from `drift`, with its alerts.

    Give both the same length of window and keys, or for the total `trailing` none.
    `metric` is by default the one that is most clearly worse.
    """
    view = Table(trailing, "trailing", "count", ["n_periods"])
    judged = Table(verdicts, "drift", "metric", ["usual_lower", "verdict", "window_end", "alert"])
    if view.keys[:-1] not in (judged.keys, []):
        raise ValueError("the table of trailing must have the keys of drift, or only the time")
    fields = ("metric", "usual_lower", "usual_upper", "verdict", "q_value")
    bands = judged.rows(**{name: name for name in fields}, end="window_end")
    if judged.keys:
        is_pooled = not view.keys[:-1]
        bands = bands.filter(is_total=is_pooled)
        bands = bands.with_columns(segment=pl.lit("all rows")) if is_pooled else bands
    urgency = 2 * (pl.col("verdict") == "worse") - pl.col("q_value")
    metric = (
        metric
        or bands.sort(urgency, descending=True, nulls_last=True, maintain_order=True)["metric"][0]
    )
    check_choice("metric", metric, bands["metric"].unique(maintain_order=True).to_list())
    time = view.keys.pop()
    rows = view.rows(time=time, value=metric, count="count", periods="n_periods")
    labels = ["segment", "model"] if view.has_models else ["segment"]
    rows = rows.join(
        bands.filter(metric=metric).select(*labels, *fields, "end"),
        labels,
        "left",
        maintain_order="left",
    )
    rows, order = view.worst(rows, urgency.max(), limit)
    view.notes.append("The band is the usual range of a window; the marked one is judged")
    times, periods = pl.col("time"), pl.col("periods")
    is_judged = times == pl.when(times <= pl.col("end")).then(times).max().over(labels)
    rows = rows.with_columns(
        verdict=pl.when(is_judged).then(pl.col("verdict").fill_null("no test")),
        # The first windows are short, and would swing far outside the band.
        is_whole=(periods >= periods.median().over(labels)).cum_max().over(labels),
        mark=undrawable(pl.col("value")),
    )
    rows = rows.filter("is_whole").drop("end").with_columns(wall_clock(rows["time"].dtype))
    base = alt.Chart().encode(x=time_axis(time, view.source[time].dtype, ticks=4))
    y = alt.Y("value:Q", title=metric, scale=alt.Scale(zero=False))
    hues = alt.Scale(domain=list(VERDICTS), range=list(VERDICTS.values()))
    layers = [
        base.mark_area(color=PALETTE[7], opacity=0.2).encode(
            y=alt.Y("usual_lower:Q", title=metric), y2="usual_upper:Q", detail="model:N"
        ),
        base.mark_line(color="#333333").encode(
            y=y,
            strokeDash=alt.StrokeDash("model:N", legend=alt.Legend() if view.has_models else None),
        ),
        base.transform_filter("datum.verdict")
        .mark_point(size=90, opacity=1, stroke="white")
        .encode(
            y=y,
            fill=alt.Fill("verdict:N", scale=hues),
            tooltip=view.tooltips(value=".5~g", q_value=".3~g"),
        ),
    ]
    return panels(view, f"Trailing {metric}", layers, rows, order, own_axes="y")
