"""Charts of `evaluate` and `compare`: a value with its interval per segment."""

import math
from typing import Any, cast, get_args

import altair as alt
import polars as pl

from polars_regmetrics.checks import check_choice, suggestion
from polars_regmetrics.formula.metric import find
from polars_regmetrics.formula.traits import Direction
from polars_regmetrics.plot.table import (
    MODEL,
    PALETTE,
    SEGMENT,
    VERDICTS,
    Chart,
    Table,
    inline,
    undrawable,
    wall_clock,
)

_VALUE = pl.col("value")
_WIDTH = 460


def segments(
    table: pl.DataFrame | pl.LazyFrame,
    metric: str | None = None,
    *,
    limit: int = 30,
    direction: Direction | None = None,
    level: float | None = None,
) -> Chart:
    """A metric of `evaluate` per segment and model, worst first, with its intervals.

    `metric` is a column of the table, by default the first metric. Where a key is a date or a
    time, the chart is a line along it. `direction` says what is better, for a renamed metric, and
    `level` which coverage is best, unless a name such as `coverage_80` says so.
    """
    view = Table(table, "evaluate", "count")
    columns = view.source.columns
    scores = [
        c
        for c in columns[columns.index("count") :]
        if c not in ("count", "n_missing", "n_clusters", "n_periods", "n_series")
    ]
    metric = metric or next(iter(scores), "count")
    if metric not in columns:
        raise ValueError(f"the table has no metric {metric!r}; {suggestion(metric, scores)}")
    known, own_level = _meaning(metric)
    direction, level = direction or known or "minimize", level or own_level
    check_choice("direction", direction, get_args(Direction))
    if direction == "level" and level is None:
        view.notes.append("Lowest first")
        direction = "maximize"
    badness = _loss(_VALUE - (level or 0.0), pl.lit(direction)).fill_nan(math.inf).max()
    bounds = {end: f"{metric}_{end}" for end in ("lower", "upper") if f"{metric}_{end}" in columns}
    tooltips = view.tooltips(count=",", value=".5~g", **dict.fromkeys(bounds, ".5~g"))

    if time := next((k for k in view.keys if view.source[k].dtype in (pl.Date, pl.Datetime)), None):
        others = [key for key in view.keys if key != time]
        rows = view.rows(others, time=time, value=metric, count="count", **bounds)
        return _along_time(view, rows, time, metric, badness, tooltips, limit)
    rows = view.rows(value=metric, count="count", **bounds)
    view.count_undrawable(rows["value"], "Named at the left instead of drawn")
    rows, order = view.worst(rows, badness, limit)
    layers = _dots(
        view,
        rows,
        order,
        metric,
        view.colour(rows),
        tooltips,
        zero=direction in ("minimize", "zero"),
    )
    if direction in ("zero", "level"):
        layers.insert(0, alt.Chart().mark_rule(color="black").encode(x=alt.datum(level or 0)))
    return alt.LayerChart(layer=layers, data=_marked(rows), title=view.title(metric), **_size(rows))


def comparison(
    table: pl.DataFrame | pl.LazyFrame, metric: str | None = None, *, limit: int = 30
) -> Chart:
    """The differences of `compare` with their intervals around zero, coloured by verdict.

    Each metric has its own panel, unless `metric` picks one. The worst segments come first.
    """
    view = Table(table, "compare", "metric", ["difference", "verdict"])
    fields = ("metric", "count", "lower", "upper", "q_value", "verdict", "baseline_value")
    rows = view.rows(value="difference", new="value", **{name: name for name in fields})
    names = rows["metric"].unique(maintain_order=True).to_list()
    if metric is not None:
        check_choice("metric", metric, names)
        rows, names = rows.filter(metric=metric), [metric]
    view.count_undrawable(rows["value"], "Named at the left instead of drawn")
    rows = rows.with_columns(pl.col("verdict").fill_null("no test"))
    rows, order = view.worst(rows, _harm(names).max(), limit)
    shown = {verdict: hue for verdict, hue in VERDICTS.items() if verdict in rows["verdict"]}
    colour = alt.Color("verdict:N", scale=alt.Scale(domain=list(shown), range=list(shown.values())))
    tooltips = view.tooltips(
        count=",", value=".5~g", lower=".5~g", upper=".5~g", q_value=".3~g", verdict=""
    )
    axis = "difference from the baseline"
    zero = alt.Chart().mark_rule(color="black").encode(x=alt.datum(0))
    layers = [zero, *_dots(view, rows, order, axis, colour, tooltips, zero=True)]
    panel = alt.LayerChart(layer=layers, data=_marked(rows), **_size(rows))
    title = view.title(f"Change in {', '.join(names)}")
    if len(names) == 1:
        return panel.properties(title=title)
    column = alt.Column("metric:N", sort=names, title=None)
    panels = panel.properties(width=260).facet(column=column, title=title)
    return cast(Chart, panels.resolve_scale(x="independent"))


def leaderboard(
    table: pl.DataFrame | pl.LazyFrame, metric: str = "score", *, limit: int = 12
) -> Chart:
    """The models of `leaderboard`, best first: their mean score, named `metric`, and win rate."""
    view = Table(table, "leaderboard", "n_series", ["value", "win_rate"])
    rows = view.rows(value="value", wins="win_rate", rank="mean_rank", count="n_series")
    view.count_undrawable(rows["value"], "Without a bar")
    rows, order = view.worst(rows, _VALUE.first().abs(), limit)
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
        base.mark_bar(color=PALETTE[0]).encode(x=alt.X("value:Q", title=f"mean {metric}")),
        base.mark_text(align="left", dx=4).encode(x="end:Q", text="text:N"),
    ]
    panel = alt.LayerChart(layer=layers, data=inline(rows), width=360, height=alt.Step(24))
    title = view.title("Leaderboard")
    if not view.keys:
        return panel.properties(title=title)
    panels = panel.facet(alt.Facet("segment:N", sort=order, title=None), columns=2, title=title)
    return cast(Chart, panels.resolve_scale(x="independent", y="independent"))


def _meaning(column: str) -> tuple[Direction | None, float | None]:
    """The direction of a metric's column, and the level in a name such as `coverage_80`."""
    try:
        metric = find(column)
    except ValueError:
        return None, None
    return metric.direction, metric.ideal


def _loss(value: pl.Expr, direction: pl.Expr) -> pl.Expr:
    """The value turned so that higher is worse."""
    turned = pl.when(direction == "maximize").then(-value)
    return turned.when(direction.is_in(["zero", "level"])).then(value.abs()).otherwise(value)


def _harm(metrics: list[str]) -> pl.Expr:
    """Worse verdicts first, then by the relative change for the worse."""
    new, old = pl.col("new"), pl.col("baseline_value")
    directions = {name: _meaning(name)[0] for name in metrics}
    direction = pl.col("metric").replace_strict(directions, default=None, return_dtype=pl.String)
    change = pl.when(direction == "maximize").then(-_VALUE).otherwise(_VALUE)
    if len(metrics) > 1:
        change /= old.abs()
    harm = change.arctan() + 4 * (pl.col("verdict") == "worse")
    return pl.when(new.is_finite().not_()).then(math.inf).otherwise(harm.fill_nan(0.0))


def _dots(
    view: Table,
    rows: pl.DataFrame,
    order: list[str],
    axis: str,
    colour: alt.Color,
    tooltips: list[alt.Tooltip],
    *,
    zero: bool,
) -> list[alt.Chart]:
    models = rows["model"].unique(maintain_order=True).to_list()
    y = alt.Y("segment:N", scale=alt.Scale(domain=order), title=" / ".join(view.keys) or None)
    base = alt.Chart().encode(
        y=y.axis(grid=True, tickBand="extent"), color=colour, tooltip=tooltips
    )
    dots = base
    if len(models) > 1:
        base = base.encode(yOffset=alt.YOffset("model:N", sort=models))
        dots = base.encode(shape=alt.Shape("model:N", scale=alt.Scale(domain=models)))
    scale = alt.Scale(zero=zero, padding=24, nice=False)
    layers = [
        dots.mark_point(filled=True, size=55, opacity=1).encode(
            x=alt.X("value:Q", title=axis, scale=scale)
        ),
        base.transform_filter("datum.mark")
        .mark_text(align="left", fontStyle="italic")
        .encode(x=alt.value(3), text="mark:N"),
    ]
    if "lower" in rows.columns:
        layers.insert(
            0, base.mark_rule(strokeWidth=2).encode(x=alt.X("lower:Q", title=axis), x2="upper:Q")
        )
    return layers


def _along_time(
    view: Table,
    rows: pl.DataFrame,
    time: str,
    metric: str,
    badness: pl.Expr,
    tooltips: list[alt.Tooltip],
    limit: int,
) -> Chart:
    timeless = pl.col("time").is_null() | pl.col("is_total")
    if left_out := rows.filter(timeless).height:
        view.notes.append(f"Not on the time axis: {left_out:,} totals or rows with a null {time}")
    rows = rows.remove(timeless)
    view.count_undrawable(rows["value"], "Named at the top instead of drawn")
    rows, _ = view.worst(
        rows, badness, min(limit, max(1, len(PALETTE) // max(rows["model"].n_unique(), 1)))
    )
    parts = [*([SEGMENT] if len(view.keys) > 1 else []), *([MODEL] if view.has_models else [])]
    rows = rows.with_columns(
        wall_clock(rows["time"].dtype),
        series=pl.concat_str(parts, separator=" / ") if parts else pl.lit(""),
    )
    title = " / ".join([*(key for key in view.keys if key != time), *["model"][: view.has_models]])
    x = alt.X("time:T", title=time, scale=alt.Scale(type="utc"))
    base = alt.Chart().encode(
        x=x, color=view.colour(rows, "series", title), tooltip=[alt.Tooltip("time:N"), *tooltips]
    )
    y = alt.Y("value:Q", title=metric, scale=alt.Scale(zero=False))
    layers = [
        base.mark_line(point=alt.OverlayMarkDef(size=14)).encode(y=y),
        base.transform_filter("datum.mark")
        .mark_text(baseline="top", fontStyle="italic")
        .encode(y=alt.value(2), text="mark:N"),
    ]
    if "lower" in rows.columns:
        layers.insert(
            0, base.mark_area(opacity=0.2).encode(y=alt.Y("lower:Q", title=metric), y2="upper:Q")
        )
    return alt.LayerChart(
        layer=layers, data=_marked(rows), title=view.title(metric), width=620, height=280
    )


def _marked(rows: pl.DataFrame) -> dict[str, Any]:
    return inline(rows.with_columns(mark=undrawable(_VALUE)))


def _size(rows: pl.DataFrame) -> dict[str, Any]:
    return {
        "width": _WIDTH,
        "height": max(rows["segment"].n_unique(), 1) * (10 + 8 * max(rows["model"].n_unique(), 1)),
    }
