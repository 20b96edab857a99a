"""A panel per segment."""

from typing import Any, cast

import altair as alt
import polars as pl

from polars_regmetrics.plot.table import PALETTE, Chart, Table, inline


def panels(
    view: Table,
    title: str,
    layers: list[alt.Chart],
    rows: pl.DataFrame,
    order: list[str],
    *,
    own_axes: str = "",
    height: int | None = None,
) -> Chart:
    """A panel per segment, which names in its corner the values that it cannot draw.

    `own_axes` are those that the panels do not share, such as "xy".
    """
    kinds = pl.col("mark").drop_nulls().unique().sort().str.join(", ")
    is_first = pl.int_range(pl.len()) == 0
    rows = rows.with_columns(
        mark=pl.when(is_first & (kinds != "")).then("has " + kinds).over("segment")
    )
    marks = (
        alt.Chart()
        .transform_filter("datum.mark")
        .mark_text(align="left", baseline="top", fontStyle="italic", color=PALETTE[5])
        .encode(x=alt.value(4), y=alt.value(4), text="mark:N")
    )
    panel = alt.LayerChart(
        layer=[*layers, marks], data=inline(rows), width=520, height=height or 320
    )
    if not view.keys:
        return panel.properties(title=view.title(title))
    facet = alt.Facet("segment:N", sort=order, title=None, header=alt.Header(labelLimit=240))
    grid = panel.properties(width=240, height=height or 180).facet(
        facet, columns=3, title=view.title(title)
    )
    scales: dict[str, Any] = dict.fromkeys(own_axes, "independent")
    return cast(Chart, grid.resolve_scale(**scales))
