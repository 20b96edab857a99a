"""Charts of `evaluate` and `compare`: a value with its interval per segment."""

import math
from typing import Any, cast

import altair as alt
import polars as pl

from polars_regmetrics.checks import check_choice, suggestion
from polars_regmetrics.formula.traits import Direction
from polars_regmetrics.plot.clipping import clipped
from polars_regmetrics.plot.table import (
    MODEL,
    PALETTE,
    SEGMENT,
    VERDICTS,
    Chart,
    Table,
    inline,
    label,
    meaning_of,
    number_axis,
    time_axis,
    undrawable,
    wall_clock,
)

_VALUE = pl.col("value")
_COUNTS = ("count", "n_missing", "n_clusters", "n_periods", "n_series")
_WIDTH = 460


def segments(
    table: pl.DataFrame | pl.LazyFrame,
    metric: str | None = None,
    *,
    limit: int = 30,
    direction: Direction | None = None,
    level: float | None = None,
    along: str | None = None,
) -> Chart:
    """A metric of `evaluate` per segment and model, with its intervals.

    `metric` is a column of the table, by default the first metric. Keys with an order are drawn in
    it, and others worst first. The chart is a line `along` a key, by default one of dates or times.
    `direction` says what is better, for a renamed metric, and `level` which coverage is best,
    unless a name such as `coverage_80` says so.
    """
    view = Table(table, "evaluate", "count")
    columns = view.source.columns
    scores = [name for name in columns[columns.index("count") :] if name not in _COUNTS]
    metric = metric or next(iter(scores), "count")
    if metric not in columns:
        raise ValueError(f"the table has no metric {metric!r}; {suggestion(metric, scores)}")
    known, ideal = meaning_of(metric)
    direction, ideal = direction or known, level or (0.0 if direction == "zero" else ideal)
    if direction is not None:
        check_choice("direction", direction, Direction)
    badness = _badness(direction, ideal)
    bounds = {end: f"{metric}_{end}" for end in ("lower", "upper") if f"{metric}_{end}" in columns}
    tooltips = view.tooltips(count=",", value=".5~g", **dict.fromkeys(bounds, ".5~g"))
    rule = alt.Chart().mark_rule(color="black")

    times = (key for key in view.keys if view.source[key].dtype in (pl.Date, pl.Datetime))
    if time := along or next(times, None):
        check_choice("along", time, view.keys)
        others = [key for key in view.keys if key != time]
        rows = view.rows(others, time=time, value=metric, count="count", **bounds)
        return _along_time(view, rows, time, metric, badness, tooltips, limit, ideal)
    rows = view.rows(value=metric, count="count", **bounds)
    view.count_undrawable(rows["value"])
    rows, order = view.worst(rows, badness, limit)
    rows = _placed(view, rows, ideal)
    layers = [] if ideal is None else [rule.encode(x=alt.datum(ideal))]
    from_zero = direction == "minimize" and (rows["at"] >= 0).all()
    layers += _dots(view, rows, order, metric, view.colour(rows), tooltips, zero=from_zero)
    return alt.LayerChart(layer=layers, data=inline(rows), title=view.title(metric), **_size(rows))


def comparison(
    table: pl.DataFrame | pl.LazyFrame, metric: str | None = None, *, limit: int = 30
) -> Chart:
    """The differences of `compare` with their intervals around zero, coloured by verdict.

    Each metric has its own panel, unless `metric` picks one. The worst segments come first.
    """
    view = Table(table, "compare", "metric", ["difference", "verdict"])
    fields = ("metric", "count", "lower", "upper", "q_value", "verdict", "baseline_value")
    rows = view.rows(value="difference", new="value", **{name: name for name in fields})
    names = view.source["metric"].unique(maintain_order=True).to_list()
    if metric is not None:
        check_choice("metric", metric, names)
        rows, names = rows.filter(metric=metric), [metric]
    view.count_undrawable(rows["value"])
    if sided := [name for name in names if meaning_of(name)[0] in ("zero", "level")]:
        view.notes.append(
            f"For {', '.join(sided)}, it is the difference in distance from the ideal"
        )
    rows = rows.with_columns(pl.col("verdict").fill_null("no test"))
    rows, order = view.worst(rows, _harm(names).max(), limit)
    rows = _placed(view, rows, 0, over="metric").with_columns(label(pl.col("metric")))
    shown = {verdict: hue for verdict, hue in VERDICTS.items() if verdict in rows["verdict"]}
    colour = alt.Color("verdict:N", scale=alt.Scale(domain=list(shown), range=list(shown.values())))
    tooltips = view.tooltips(
        count=",", value=".5~g", lower=".5~g", upper=".5~g", q_value=".3~g", verdict=""
    )
    models = rows["model"].unique(maintain_order=True).to_list()
    baseline = next(iter(view.source.get_column("baseline", default=pl.Series())), "the baseline")
    axis = f"{models[0] if len(models) == 1 else 'model'} minus {baseline}"
    zero = alt.Chart().mark_rule(color="black").encode(x=alt.datum(0))
    layers = [zero, *_dots(view, rows, order, axis, colour, tooltips, zero=True)]
    panel = alt.LayerChart(layer=layers, data=inline(rows), **_size(rows))
    title = view.title(f"{', '.join(models) or 'Models'} against {baseline}: {', '.join(names)}")
    if len(names) == 1:
        return panel.properties(title=title)
    facet = alt.Facet(
        "metric:N", sort=rows["metric"].unique(maintain_order=True).to_list(), title=None
    )
    panels = panel.properties(width=260).facet(facet, columns=2, title=title)
    return cast(Chart, panels.resolve_scale(x="independent"))


def _badness(direction: Direction | None, ideal: float | None) -> pl.Expr | None:
    """Of a segment; higher is worse. None if that is not known."""
    if direction is None or (direction == "level" and ideal is None):
        return None
    value = _VALUE.cast(pl.Float64)
    loss = -value if direction == "maximize" else value if ideal is None else (value - ideal).abs()
    return loss.fill_nan(math.inf).max()


def _harm(metrics: list[str]) -> pl.Expr:
    """Worse verdicts first, then by the relative change for the worse."""
    signs = {name: {"maximize": -1, None: 0}.get(meaning_of(name)[0], 1) for name in metrics}
    change = _VALUE * pl.col("metric").replace_strict(signs, default=0, return_dtype=pl.Int8)
    if len(metrics) > 1:
        change /= pl.col("baseline_value").abs()
    harm = change.arctan() + 4 * pl.col("verdict").replace_strict(
        {"worse": 1, "better": -1}, default=0
    )
    return pl.when(pl.col("new").is_finite().not_()).then(math.inf).otherwise(harm.fill_nan(0.0))


def _placed(
    view: Table, rows: pl.DataFrame, line: float | None, over: str | None = None
) -> pl.DataFrame:
    """The rows, clipped, with a text for each value that is not drawn where it lies."""
    rows = clipped(rows, over, line)
    if rows.select(pl.any_horizontal(pl.col("^.*beyond$") != 0).any()).item():
        view.notes.append("An arrow marks a value or a bound beyond the axis")
    far = pl.Series(
        [
            None if v is None else f"{v:,.0f}" if 1000 <= abs(v) < 1e9 else f"{v:.3g}"
            for v in rows["value"]
        ],
        dtype=pl.String,
    )
    return rows.with_columns(mark=undrawable(_VALUE), far=pl.when(pl.col("beyond") != 0).then(far))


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
    y = alt.Y("segment:N", scale=alt.Scale(domain=order), title=None)
    y = y.axis(grid=True, tickBand="extent", labelLimit=240)
    base = dots = alt.Chart().encode(y=y, color=colour, tooltip=tooltips)
    if len(models) > 1:
        base = base.encode(yOffset=alt.YOffset("model:N", sort=models))
        dots = base.encode(shape=alt.Shape("model:N", scale=alt.Scale(domain=models)))

    def x(field: str) -> alt.X:
        scale = alt.Scale(zero=zero, padding=24, nice=False)
        return alt.X(f"{field}:Q", title=axis, scale=scale, axis=number_axis())

    layers = [
        base.transform_filter("!datum.beyond")
        .mark_rule(strokeWidth=2)
        .encode(x=x("from"), x2="to:Q"),
        dots.transform_filter("!datum.beyond")
        .mark_point(filled=True, size=55, opacity=1)
        .encode(x=x("at")),
        base.transform_filter("datum.mark")
        .mark_text(align="left", fontStyle="italic")
        .encode(x=alt.value(3), text="mark:N"),
    ]
    for sign, side, bound in ((-1, "left", "from"), (1, "right", "to")):
        arrow = base.mark_point(shape=f"triangle-{side}", filled=True, size=55, opacity=1)
        far = f"datum.beyond == {sign}"
        layers += [
            arrow.transform_filter(f"datum.{bound}_beyond == {sign} && !datum.beyond").encode(
                x=x(bound)
            ),
            arrow.transform_filter(far).encode(x=x("at")),
            base.transform_filter(far)
            .mark_text(align="left" if sign < 0 else "right", dx=-7 * sign)
            .encode(x=x("at"), text="far:N"),
        ]
    return layers


def _along_time(
    view: Table,
    rows: pl.DataFrame,
    time: str,
    metric: str,
    badness: pl.Expr | None,
    tooltips: list[alt.Tooltip],
    limit: int,
    ideal: float | None,
) -> Chart:
    timeless = pl.col("time").is_null() | pl.col("is_total")
    if left_out := rows.filter(timeless).height:
        view.notes.append(f"Not on the time axis: {left_out:,} totals or rows with a null {time}")
    rows = rows.remove(timeless)
    view.count_undrawable(rows["value"])
    lines = max(1, len(PALETTE) // max(rows["model"].n_unique(), 1))
    rows, _ = view.worst(rows, badness, min(limit, lines))
    parts = [*([SEGMENT] if len(view.keys) > 1 else []), *([MODEL] if view.has_models else [])]
    dtype = rows["time"].dtype
    rows = _placed(view, rows, ideal).with_columns(
        wall_clock(dtype), series=pl.concat_str(parts, separator=" / ") if parts else pl.lit("")
    )
    title = " / ".join(name for name in view.labels if name != time)
    base = alt.Chart().encode(
        x=time_axis(time, dtype),
        color=view.colour(rows, "series", title),
        tooltip=[alt.Tooltip("time:N"), *tooltips],
    )

    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title=metric, scale=alt.Scale(zero=False), axis=number_axis())

    is_sparse = rows["time"].n_unique() <= 60
    far = base.transform_filter("datum.beyond")
    arrows = (
        alt.when("datum.beyond > 0")
        .then(alt.value("triangle-up"))
        .otherwise(alt.value("triangle-down"))
    )
    rule = alt.Chart().mark_rule(color="black")
    layers = [] if ideal is None else [rule.encode(y=alt.datum(ideal))]
    layers += [
        base.mark_area(opacity=0.2).encode(y=y("from"), y2="to:Q"),
        base.mark_line(point=is_sparse and alt.OverlayMarkDef(size=14), strokeWidth=1.5).encode(
            y=y("at")
        ),
        far.mark_point(filled=True, size=55, opacity=1).encode(y=y("at"), shape=arrows),
        far.mark_text(align="left", dx=7).encode(y=y("at"), text="far:N"),
        base.transform_filter("datum.mark")
        .mark_text(baseline="top", fontStyle="italic")
        .encode(y=alt.value(2), text="mark:N"),
    ]
    return alt.LayerChart(
        layer=layers, data=inline(rows), title=view.title(metric), width=620, height=280
    )


def _size(rows: pl.DataFrame) -> dict[str, Any]:
    step = 10 + 8 * max(rows["model"].n_unique(), 1)
    return {"width": _WIDTH, "height": max(rows["segment"].n_unique(), 1) * step}
