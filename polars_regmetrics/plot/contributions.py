"""The chart of `explain_change`."""

from typing import cast

import altair as alt
import polars as pl

from polars_regmetrics.checks import check_whole
from polars_regmetrics.plot.table import PALETTE, Chart, Table, inline, number_axis

_EFFECTS = frozendict(within="its errors changed", mix="its share changed")
_FIGURES = ("mix", "within", "contribution")


def explain_change(table: pl.DataFrame | pl.LazyFrame, *, limit: int = 12) -> Chart:
    """The segments of `explain_change` that added most to the change, and all the others as one."""
    check_whole("limit", limit, 1)
    view = Table(table, "explain_change", "metric", [*_FIGURES, "window_start", "window_end"])
    metric, start, end = view.source["metric", "window_start", "window_end"].row(0)
    view.notes.append(f"The window from {start} to {end}, against the reference")
    rows = view.rows(**{name: name for name in _FIGURES}).drop("is_total")
    size = pl.col("contribution").abs().max().over("segment")
    order = rows.sort(size, descending=True, maintain_order=True)["segment"].unique(
        maintain_order=True
    )
    shown, n_others = order.head(limit).to_list(), len(order) - limit
    if n_others > 0:
        others = pl.lit(name := f"{n_others:,} others")
        rows = rows.with_columns(
            pl.when(pl.col("segment").is_in(shown)).then("segment").otherwise(others)
        )
        rows, shown = rows.group_by("segment", "model", maintain_order=True).sum(), [*shown, name]
    for model, change in (
        rows.group_by("model", maintain_order=True).agg(pl.sum(_FIGURES[2])).rows()
    ):
        view.notes.append(f"The total{model and f' of {model}'} changed by {change:+.4g}")
    view.notes.append("The black mark is the sum of a segment's two parts")
    title = f"contribution to the change in {metric}"
    base = alt.Chart().encode(
        y=alt.Y("segment:N", sort=shown, title=None),
        tooltip=view.tooltips(**dict.fromkeys(_FIGURES, ".4~g")),
    )
    names = alt.Legend(title=None, labelExpr=f"datum.value + ': ' + {dict(_EFFECTS)}[datum.value]")
    bars = base.transform_fold([*_EFFECTS], as_=["effect", "size"]).mark_bar()
    layers = [
        bars.encode(
            x=alt.X("size:Q", title=title, axis=number_axis()),
            color=alt.Color(
                "effect:N", scale=alt.Scale(domain=[*_EFFECTS], range=PALETTE), legend=names
            ),
        ),
        base.mark_tick(color="black", thickness=2, opacity=1).encode(
            x=alt.X("contribution:Q", title=title)
        ),
    ]
    panel = alt.LayerChart(layer=layers, data=inline(rows), width=360, height=alt.Step(22))
    heading = view.title(f"The change in {metric}")
    if not view.has_models:
        return panel.properties(title=heading)
    return cast(Chart, panel.facet(alt.Facet("model:N", title=None), columns=2, title=heading))
