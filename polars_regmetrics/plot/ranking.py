"""The chart of `leaderboard`."""

import math
from typing import cast

import altair as alt
import polars as pl

from polars_regmetrics.plot.table import PALETTE, Chart, Table, inline, meaning_of, number_axis

_VALUE = pl.col("value")


def leaderboard(
    table: pl.DataFrame | pl.LazyFrame, metric: str = "score", *, limit: int = 12
) -> Chart:
    """The models of `leaderboard`, best first: their score, named `metric`, and win rate.

    A name such as "bias" or "coverage_80" adds a line at the best value.
    """
    view = Table(table, "leaderboard", "n_series", ["value", "win_rate"])
    rows = view.rows(value="value", wins="win_rate", rank="mean_rank", count="n_series")
    view.count_undrawable(rows["value"])
    rows, order = view.worst(rows, None, limit)
    score = _VALUE.round_sig_figs(4).cast(pl.String).fill_null("null")
    wins = (100 * pl.col("wins")).round().cast(pl.Int64).fill_null(0)
    rows = rows.with_columns(
        text=pl.format("{}, wins {}%", score, wins),
        end=_VALUE.clip(0).replace(math.inf, 0).fill_nan(0).fill_null(0),
    ).with_row_index("place")
    base = alt.Chart().encode(
        y=alt.Y("model:N", sort=alt.EncodingSortField("place", "min"), title=None),
        tooltip=view.tooltips(count=",", value=".5~g", rank=".2f", wins=".0%"),
    )
    layers = [
        base.mark_bar(color=PALETTE[0]).encode(
            x=alt.X("value:Q", title=metric, axis=number_axis())
        ),
        base.mark_text(align="left", dx=4).encode(x=alt.X("end:Q", title=metric), text="text:N"),
    ]
    if (ideal := meaning_of(metric)[1]) is not None:
        layers.append(alt.Chart().mark_rule(color="black").encode(x=alt.datum(ideal)))
    # An unseen point makes room for the longest text.
    room = (
        alt.Chart()
        .transform_calculate(room="1.35 * datum.end")
        .mark_point(opacity=0)
        .encode(x=alt.X("room:Q", title=metric))
    )
    panel = alt.LayerChart(layer=[*layers, room], data=inline(rows), width=360, height=alt.Step(24))
    title = view.title("Leaderboard, the best model first")
    if not view.keys:
        return panel.properties(title=title)
    panels = panel.facet(alt.Facet("segment:N", sort=order, title=None), columns=2, title=title)
    return cast(Chart, panels.resolve_scale(x="independent", y="independent"))
