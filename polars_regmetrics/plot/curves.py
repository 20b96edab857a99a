"""Charts with a panel per segment."""

import math
from typing import Any

import altair as alt
import polars as pl

from polars_regmetrics.checks import check_choice
from polars_regmetrics.columns import column_named
from polars_regmetrics.engine.frames import within
from polars_regmetrics.plot.panels import panels
from polars_regmetrics.plot.table import PALETTE, Chart, Table, label, number_axis, undrawable
from polars_regmetrics.selection.criterion import SCORES
from polars_regmetrics.selection.fit import StepwiseFit
from polars_regmetrics.texts import shown

_MOST_POINTS = 200
_ONE_SIDED = ("precision", "recall", "specificity")


def calibration(
    table: pl.DataFrame | pl.LazyFrame, along: str | None = None, *, limit: int = 12
) -> Chart:
    """The mean actual, with any interval, against the mean prediction. The diagonal is perfect.

    For bins along another column, both means are drawn for each bin, and `along` names the axis.
    """
    view = Table(table, "calibration", "bin", ["predicted_mean", "actual_mean"])
    bounds = {
        e: f"actual_mean_{e}" for e in ("lower", "upper") if f"actual_mean_{e}" in view.source
    }
    rows = view.rows(
        bin="bin",
        first="lower",
        last="upper",
        predicted="predicted_mean",
        actual="actual_mean",
        count="count",
        **bounds,
    )
    gap = pl.col("actual") - pl.col("predicted")
    view.count_undrawable(rows.select(gap).to_series(), "bin")
    rows, order = view.worst(rows, gap.abs().fill_nan(math.inf).max(), limit)
    rows = _with_cut_bounds(rows.with_columns(mark=undrawable(gap)))
    if (rows["is_cut_below"] | rows["is_cut_above"]).any():
        view.notes.append("An arrow marks a bound beyond the axis")
    scale = alt.Scale(zero=False)
    colour: Any = view.colour(rows)
    tooltips = view.tooltips(count=",", predicted=".5~g", actual=".5~g")

    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title="mean actual", scale=scale, axis=number_axis())

    dashed: dict[str, Any] = {"strokeDash": [4, 3]}
    if _are_bins_of_the_prediction(rows):
        x = alt.X("predicted:Q", title="mean prediction", scale=scale, axis=number_axis())
        base = alt.Chart().encode(x=x, tooltip=tooltips)
        layers = [base.mark_line(color=PALETTE[7], **dashed).encode(y=y("predicted"))]
        layers.append(base.mark_line(point=True).encode(y=y("actual"), color=colour))
    else:
        view.notes.append("Points are the mean actual, and dashes the mean prediction")
        spans = [
            a if a == b else f"{a} to {b}"
            for a, b in zip(*(map(shown, rows[c]) for c in ("first", "last")), strict=True)
        ]
        rows = rows.with_columns(span=label(pl.lit(pl.Series(spans, dtype=pl.String))))
        is_crowded = len(set(spans)) > (24 if view.keys else 50)
        angle = -90 if len(set(spans)) > 10 else -40
        axis = alt.Axis(labelAngle=angle, labelOverlap=is_crowded, labelLimit=130)
        x = alt.X("span:N", title=along, sort=None, axis=axis)
        base = alt.Chart().encode(x=x, tooltip=tooltips)
        layers = [base.mark_line(**dashed).encode(y=y("predicted"), color=colour)]
        # The models share these bins, and so their actuals.
        colour = alt.value("black")
        layers.append(base.mark_point(filled=True, opacity=1).encode(y=y("actual"), color=colour))
    layers.append(base.mark_rule().encode(y=y("from"), y2="to:Q", color=colour))
    for field, side, shape in (("from", "below", "down"), ("to", "above", "up")):
        arrow = base.mark_point(shape=f"triangle-{shape}", filled=True, size=55, opacity=1)
        layers.append(
            arrow.transform_filter(f"datum.is_cut_{side}").encode(y=y(field), color=colour)
        )
    return panels(view, "Calibration", layers, rows.drop("first", "last"), order, own_axes="xy")


def _with_cut_bounds(rows: pl.DataFrame) -> pl.DataFrame:
    """Bounds reach at most a span beyond the means. No mean is cut: a far bin is what is sought."""
    if "lower" not in rows.columns:
        rows = rows.with_columns(lower=pl.lit(None, pl.Float64), upper=pl.lit(None, pl.Float64))
    means, lower, upper = pl.col("actual", "predicted"), pl.col("lower"), pl.col("upper")
    finite = pl.when(means.is_finite()).then(means)
    least, greatest = pl.min_horizontal(finite).min(), pl.max_horizontal(finite).max()
    span = pl.max_horizontal(greatest - least, (upper - lower).fill_nan(None).median())
    floor, ceiling = (least - span).over("segment"), (greatest + span).over("segment")
    return rows.with_columns(
        lower.clip(floor).alias("from"),
        upper.clip(upper_bound=ceiling).alias("to"),
        is_cut_below=lower < floor,
        is_cut_above=upper.fill_nan(None) > ceiling,
    )


def _are_bins_of_the_prediction(rows: pl.DataFrame) -> bool:
    if rows["first"].dtype != pl.Float64:
        return False
    predicted = pl.col("predicted")
    off = (predicted - predicted.clip("first", "last")).abs() > 1e-9 * predicted.abs()
    return not rows.filter(predicted.is_finite()).select(off.any()).item()


def coverage_curve(table: pl.DataFrame | pl.LazyFrame, *, limit: int = 12) -> Chart:
    """The observed against the nominal shares of `coverage_curve`. The diagonal is perfect."""
    view = Table(table, "coverage_curve", "nominal", ["observed"])
    rows = view.rows(nominal="nominal", observed="observed", below="below", count="count")
    gap = pl.col("observed") - pl.col("nominal")
    view.count_undrawable(rows["observed"])
    rows, order = view.worst(rows, gap.abs().fill_nan(math.inf).max(), limit)
    if rows.select((pl.col("observed") - pl.col("below") > 0.01).any()).item():
        view.notes.append("A bar spans the actuals that equal the quantile")
    scale, axis = alt.Scale(domain=[0, 1]), alt.Axis(format="%", tickCount=5)
    base = alt.Chart().encode(
        x=alt.X("nominal:Q", title="nominal share", scale=scale, axis=axis),
        y=alt.Y("observed:Q", title="actuals at or below the quantile", scale=scale, axis=axis),
        color=view.colour(rows),
        tooltip=view.tooltips(count=",", nominal=".1%", observed=".1%"),
    )
    diagonal = alt.Chart().mark_rule(color=PALETTE[7], strokeDash=[4, 3])
    layers = [
        diagonal.encode(x=alt.datum(0), y=alt.datum(0), x2=alt.datum(1), y2=alt.datum(1)),
        base.mark_rule().encode(y2="below:Q"),
        base.transform_filter("datum.is_curve").mark_line(),
        base.mark_point(filled=True, opacity=1),
    ]
    # A line between two bounds would claim to know the quantiles between them.
    rows = rows.with_columns(mark=undrawable(gap), is_curve=pl.len().over("segment", "model") > 2)
    return panels(view, "Coverage", layers, rows, order)


def error_histogram(table: pl.DataFrame | pl.LazyFrame, *, limit: int = 12) -> Chart:
    """The `share` of each bin of `error_histogram`, as a bar's area. Open-ended bins are paler."""
    view = Table(table, "error_histogram", "lower", ["upper", "share"])
    rows = view.rows(lower="lower", upper="upper", share="share", count="count")
    lower, upper, share = pl.col("lower"), pl.col("upper"), pl.col("share")
    widths = (rows["upper"] - rows["lower"]).to_frame("width").filter(pl.col("width").is_finite())
    width = widths.select(pl.col("width").median()).item() or 1.0
    is_open = lower.is_infinite() | upper.is_infinite()
    if beyond := rows.filter(is_open)["count"].sum():
        view.notes.append(f"The pale outer bars hold {beyond:,} errors beyond the edges")
    if nan := rows.filter(lower.is_nan())["count"].sum():
        view.notes.append(f"{nan:,} errors are NaN")
    rows = rows.with_columns(
        start=pl.when(lower.is_infinite()).then(upper - width).otherwise(lower),
        end=pl.when(upper.is_infinite()).then(lower + width).otherwise(upper),
        errors=pl.format("{} to {}", lower.round_sig_figs(4), upper.round_sig_figs(4)),
        is_open=is_open,
        mark=undrawable(share),
        # A segment with a NaN has no shares, but its other rows are still worth seeing.
        share=share.fill_nan(pl.col("count") / pl.col("count").sum().over("segment", "model")),
    )
    title = "share"
    if ((widths["width"] / width - 1).abs() > 0.01).any():  # or a wide bin would pass for the mode
        title = f"share per {shown(width)} of error"
        rows = rows.with_columns(height=share * width / (pl.col("end") - pl.col("start")))
    else:
        rows = rows.with_columns(height=share)
    size = ((pl.col("start") + pl.col("end")).abs() * share).fill_nan(math.inf).sum()
    rows, order = view.worst(rows, size, limit)
    # Outlines stay apart where filled bars of several models would blend.
    base = alt.Chart().encode(
        x=alt.X("start:Q", title="error (predicted − actual)", axis=number_axis()),
        y=alt.Y("height:Q", title=title, axis=alt.Axis(format="%", tickCount=5)),
        color=view.colour(rows),
        tooltip=view.tooltips(errors="", count=",", share=".2%"),
    )
    is_alone = rows["model"].n_unique() < 2
    paleness = alt.when("datum.is_open").then(alt.value(0.25)).otherwise(alt.value(0.7 * is_alone))
    layers = [
        base.mark_rect().encode(x2="end:Q", y2=alt.datum(0), opacity=paleness),
        alt.Chart().mark_rule(color="black").encode(x=alt.datum(0)),
    ]
    if not is_alone:
        before = pl.col("height").shift(fill_value=0).over("segment", "model")
        rows, inner = rows.with_columns(before=before), base.transform_filter("!datum.is_open")
        outline = inner.mark_rule(strokeWidth=1.5, strokeCap="square")
        layers += [outline.encode(x2="end:Q"), outline.encode(y2="before:Q")]
    return panels(view, "Errors", layers, rows, order)


def cutpoints(
    table: pl.DataFrame | pl.LazyFrame,
    scores: tuple[str, ...] = ("precision", "recall", "f1"),
    *,
    limit: int = 12,
) -> Chart:
    """Scores of `cutpoints` along the cutpoint. Long curves are thinned, keeping their peaks."""
    if "youden" in scores:
        table = table.with_columns(youden=pl.col("recall") + pl.col("specificity") - 1)
    view = Table(table, "cutpoints", "cutpoint", scores)
    view.count_undrawable(pl.concat(view.source[s] + 0 * view.source["cutpoint"] for s in scores))
    _thin(view, scores)
    rows = view.rows(cutpoint="cutpoint", **{score: score for score in scores})
    rows, order = view.worst(rows, (-pl.col(scores[-1])).fill_nan(math.inf).min(), limit)
    rows = rows.unpivot(scores, index=["segment", "model", "cutpoint"], variable_name="score")
    value, curve = pl.col("value"), ["segment", "model", "score"]
    rows = rows.with_columns(mark=undrawable(value + 0 * pl.col("cutpoint")))
    few = rows.select(pl.len().over(curve).max() <= 20).item()
    lines = (
        alt.Chart()
        .mark_line(point=bool(few))
        .encode(
            x=alt.X(
                "cutpoint:Q",
                title="cutpoint",
                scale=alt.Scale(zero=rows["cutpoint"].n_unique() == 1),
                axis=number_axis(),
            ),
            y=alt.Y("value:Q", title="score", scale=alt.Scale(domain=[0, 1], clamp=True)),
            color=view.colour(rows, "score", "score"),
            strokeDash=alt.StrokeDash(
                "model:N", sort=None, legend=alt.Legend() if view.has_models else None
            ),
            tooltip=view.tooltips(score="", cutpoint=".5~g", value=".4~f"),
        )
    )
    # Precision and recall alone are best at the ends, which is no optimum.
    score = next((s for s in reversed(scores) if s not in _ONE_SIDED), "")
    is_best = (pl.col("score") == score) & (
        pl.int_range(pl.len()) == value.fill_nan(None).arg_max()
    )
    text = pl.format(
        "best {} {} at {}", "score", value.round(3), pl.col("cutpoint").round_sig_figs(3)
    )
    if view.has_models:
        text = pl.format("{}: {}", "model", text)
    best = pl.when(is_best).then(text).over(curve)
    rows = rows.with_columns(best=best, line=pl.col("model").rank("dense"))
    optimum = alt.Chart().transform_filter("datum.best")
    layers = [
        lines,
        optimum.mark_point(color="black", size=60).encode(x="cutpoint:Q", y="value:Q"),
        optimum.mark_text(align="left", dy=alt.expr("-13 * datum.line + 5")).encode(
            x=alt.value(4), y=alt.value(0), text="best:N"
        ),
    ]
    return panels(view, "Scores at each cutpoint", layers, rows, order)


def _thin(view: Table, scores: tuple[str, ...]) -> None:
    """Keep evenly spaced cutpoints, and each score's peak and first value that cannot be drawn."""
    place, stride = pl.int_range(pl.len()), (pl.len() + _MOST_POINTS - 1) // _MOST_POINTS
    is_kept = (place % stride == 0) | (place == pl.len() - 1)
    for score in map(pl.col, scores):
        is_odd = ~score.is_finite().fill_null(False)
        is_kept |= (place == score.arg_max()) | (place == is_odd.arg_max())
    thinned = view.source.filter(within(is_kept, [column_named(key) for key in view.labels]))
    if thinned.height < view.source.height:
        view.notes.append(f"About {_MOST_POINTS} cutpoints of each curve")
    view.source = thinned


def path(
    fit: StepwiseFit | pl.DataFrame, criterion: str | None = None, *, limit: int = 12
) -> Chart:
    """A criterion along the steps of `stepwise`, from its result or from its `path`."""
    criterion = criterion or (fit.criterion if isinstance(fit, StepwiseFit) else "aic")
    view = Table(
        fit.path if isinstance(fit, StepwiseFit) else fit, "stepwise", "step", ["action", "term"]
    )
    check_choice("criterion", criterion, [name for name in SCORES if name in view.source])
    share = "r2" if "r2" in view.source else "d2"
    if isinstance(fit, StepwiseFit) and (unfitted := fit.selected["features"].null_count()):
        view.notes.append(f"{unfitted:,} segments have no model; see their notes")
    rows = view.rows(
        step="step", action="action", term="term", size="n_features", fit=share, value=criterion
    )
    view.count_undrawable(rows["value"])
    action, term = pl.col("action"), pl.col("term")
    rows = rows.with_columns(
        move=pl.when(action == "best")
        .then(pl.col("size").cast(pl.String))
        .otherwise(action.replace({"add": "+ ", "drop": "− "}) + term.fill_null("")),
        mark=undrawable(pl.col("value")),
    )
    rows, order = view.worst(rows, -pl.col("fit").last(), limit)
    # A line for each step keeps every term legible, however long the path is.
    rows = rows.with_columns(move=pl.format("{}  {}", "step", "move"))
    base = alt.Chart().encode(
        x=alt.X(
            "value:Q", title=criterion, scale=alt.Scale(zero=False, padding=12), axis=number_axis()
        ),
        y=alt.Y("move:N", title=None, sort=None, axis=alt.Axis(labelLimit=200, grid=True)),
        order="step:Q",
        tooltip=view.tooltips(action="", term="", size="d", value=".6~g"),
    )
    line = base.mark_line(color=PALETTE[0], point=alt.OverlayMarkDef(color=PALETTE[0]))
    height = 40 + 14 * (rows.select(pl.len().over("segment").max()).item() or 0)
    return panels(
        view, f"The search's {criterion}", [line], rows, order, own_axes="xy", height=height
    )
