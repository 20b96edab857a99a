"""Charts with a panel per segment."""

import math

import altair as alt
import polars as pl

from polars_regmetrics.checks import check_choice
from polars_regmetrics.plot.panels import panels
from polars_regmetrics.plot.table import PALETTE, Chart, Table, undrawable
from polars_regmetrics.selection.criterion import SCORES
from polars_regmetrics.selection.fit import StepwiseFit

_MOST_POINTS = 200
_LEFT_OUT = "Without a place on the axes"


def calibration(table: pl.DataFrame | pl.LazyFrame, *, limit: int = 12) -> Chart:
    """The mean actual against the mean prediction, from `calibration`. The diagonal is perfect."""
    view = Table(table, "calibration", "bin", ["predicted_mean", "actual_mean"])
    rows = view.rows(predicted="predicted_mean", actual="actual_mean", count="count")
    gap = pl.col("actual") - pl.col("predicted")
    view.count_undrawable(rows.select(gap).to_series(), _LEFT_OUT)
    rows, order = view.worst(rows, gap.abs().fill_nan(math.inf).max(), limit)
    scale = alt.Scale(zero=False)
    base = alt.Chart().encode(x=alt.X("predicted:Q", title="mean prediction", scale=scale))
    layers = [
        base.mark_line(color=PALETTE[7], strokeDash=[4, 3]).encode(
            y=alt.Y("predicted:Q", title="mean actual")
        ),
        base.mark_line(point=True).encode(
            y=alt.Y("actual:Q", title="mean actual", scale=scale),
            color=view.colour(rows),
            tooltip=view.tooltips(count=",", predicted=".5~g", actual=".5~g"),
        ),
    ]
    return panels(
        view, "Calibration", layers, rows.with_columns(mark=undrawable(gap)), order, shared=False
    )


def coverage_curve(table: pl.DataFrame | pl.LazyFrame, *, limit: int = 12) -> Chart:
    """The observed against the nominal shares of `coverage_curve`. The diagonal is perfect."""
    view = Table(table, "coverage_curve", "nominal", ["observed"])
    rows = view.rows(nominal="nominal", observed="observed", below="below", count="count")
    gap = pl.col("observed") - pl.col("nominal")
    view.count_undrawable(rows["observed"], _LEFT_OUT)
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
    return panels(view, "Coverage", layers, rows, order, shared=True)


def error_histogram(table: pl.DataFrame | pl.LazyFrame, *, limit: int = 12) -> Chart:
    """The share of rows in each bin of `error_histogram`. Open-ended bins are paler."""
    view = Table(table, "error_histogram", "lower", ["upper", "share"])
    rows = view.rows(lower="lower", upper="upper", share="share", count="count")
    lower, upper, share = pl.col("lower"), pl.col("upper"), pl.col("share")
    widths = (rows["upper"] - rows["lower"]).to_frame("width").filter(pl.col("width").is_finite())
    width = widths.select(pl.col("width").median()).item() or 1.0
    is_open = lower.is_infinite() | upper.is_infinite()
    if beyond := rows.filter(is_open)["count"].sum():
        view.notes.append(f"The pale outer bars hold {beyond:,} errors beyond the edges")
    if nan := rows.filter(lower.is_nan())["count"].sum():
        view.notes.append(f"{_LEFT_OUT}: {nan:,} NaN errors")
    rows = rows.with_columns(
        start=pl.when(lower.is_infinite()).then(upper - width).otherwise(lower),
        end=pl.when(upper.is_infinite()).then(lower + width).otherwise(upper),
        errors=pl.format("{} to {}", lower.round_sig_figs(4), upper.round_sig_figs(4)),
        is_open=is_open,
        mark=undrawable(share),
        # A segment with a NaN has no shares, but its other rows are still worth seeing.
        share=share.fill_nan(pl.col("count") / pl.col("count").sum().over("segment", "model")),
    )
    size = ((pl.col("start") + pl.col("end")).abs() * share).fill_nan(math.inf).sum()
    rows, order = view.worst(rows, size, limit)
    bars = (
        alt.Chart()
        .mark_rect()
        .encode(
            x=alt.X("start:Q", title="error (predicted − actual)"),
            x2="end:Q",
            y=alt.Y("share:Q", title="share", axis=alt.Axis(format="%")),
            y2=alt.datum(0),
            color=view.colour(rows),
            opacity=alt.when("datum.is_open").then(alt.value(0.25)).otherwise(alt.value(0.6)),
            tooltip=view.tooltips(errors="", count=",", share=".2%"),
        )
    )
    zero = alt.Chart().mark_rule(color="black").encode(x=alt.datum(0))
    return panels(view, "Errors", [bars, zero], rows, order, shared=True)


def cutpoints(
    table: pl.DataFrame | pl.LazyFrame,
    scores: tuple[str, ...] = ("precision", "recall", "f1"),
    *,
    limit: int = 12,
) -> Chart:
    """Scores of `cutpoints` along the cutpoint. Long curves are thinned, keeping their peaks."""
    view = Table(table, "cutpoints", "cutpoint", scores)
    rows = view.rows(cutpoint="cutpoint", **{score: score for score in scores})
    rows, order = view.worst(rows, (-pl.col(scores[-1])).fill_nan(math.inf).min(), limit)
    rows = rows.unpivot(scores, index=["segment", "model", "cutpoint"], variable_name="score")
    value, curve = pl.col("value"), ["segment", "model", "score"]
    placed = value + 0 * pl.col("cutpoint")
    view.count_undrawable(rows.select(placed).to_series(), _LEFT_OUT)
    place, stride = pl.int_range(pl.len()), (pl.len() + _MOST_POINTS - 1) // _MOST_POINTS
    is_kept = (place % stride == 0) | (place == pl.len() - 1) | (place == value.arg_max())
    rows = rows.with_columns(mark=undrawable(placed))
    thinned = rows.filter((is_kept | pl.col("mark").is_first_distinct()).over(curve))
    if thinned.height < rows.height:
        view.notes.append(f"About {_MOST_POINTS} cutpoints of each curve")
    few = rows.select(pl.len().over(curve).max() <= 20).item()
    lines = (
        alt.Chart()
        .mark_line(point=bool(few))
        .encode(
            x=alt.X("cutpoint:Q", title="cutpoint", scale=alt.Scale(zero=False)),
            y=alt.Y("value:Q", title="score", scale=alt.Scale(domain=[0, 1])),
            color=view.colour(rows, "score", "score"),
            strokeDash=alt.StrokeDash(
                "model:N", sort=None, legend=alt.Legend() if view.has_models else None
            ),
            tooltip=view.tooltips(score="", cutpoint=".5~g", value=".4~f"),
        )
    )
    return panels(view, "Scores at each cutpoint", [lines], thinned, order, shared=True)


def path(
    fit: StepwiseFit | pl.DataFrame, criterion: str | None = None, *, limit: int = 12
) -> Chart:
    """A criterion along the steps of `stepwise`, from its result or from its `path`."""
    criterion = criterion or (fit.criterion if isinstance(fit, StepwiseFit) else "aic")
    check_choice("criterion", criterion, SCORES)
    view = Table(
        fit.path if isinstance(fit, StepwiseFit) else fit, "stepwise", "step", ["action", "term"]
    )
    if isinstance(fit, StepwiseFit) and (unfitted := fit.selected["features"].null_count()):
        view.notes.append(f"{unfitted:,} segments have no model; see their notes")
    rows = view.rows(
        step="step", action="action", term="term", size="n_features", r2="r2", value=criterion
    )
    view.count_undrawable(rows["value"], _LEFT_OUT)
    action, term = pl.col("action"), pl.col("term")
    rows = rows.with_columns(
        move=pl.when(action == "best")
        .then(pl.col("size").cast(pl.String))
        .otherwise(action.replace({"add": "+ ", "drop": "− "}) + term.fill_null("")),
        mark=undrawable(pl.col("value")),
    )
    rows, order = view.worst(rows, -pl.col("r2").last(), limit)
    base = alt.Chart().encode(
        x=alt.X(
            "step:Q",
            title="step",
            axis=alt.Axis(tickMinStep=1, format="d"),
            scale=alt.Scale(padding=20, nice=False),
        ),
        y=alt.Y("value:Q", title=criterion, scale=alt.Scale(zero=False, padding=40)),
        tooltip=view.tooltips(action="", term="", size="d", value=".6~g"),
    )
    layers = [
        base.mark_line(color=PALETTE[0], point=alt.OverlayMarkDef(color=PALETTE[0])),
        base.mark_text(align="left", angle=305, dx=6, limit=70).encode(text="move:N"),
    ]
    return panels(view, f"The search's {criterion}", layers, rows, order, shared=False)
