"""Each metric's verdict in each segment of a timeline. None depends on another metric."""

import math
from collections.abc import Sequence

import polars as pl

from polars_regmetrics.engine.frames import join_on
from polars_regmetrics.engine.windows import SEGMENT
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.inference import verdicts
from polars_regmetrics.inference.events import MIN_EVENTS
from polars_regmetrics.monitoring import change, faults
from polars_regmetrics.monitoring.metrics import Watched
from polars_regmetrics.monitoring.reference import REFERENCE, without_faults, without_partial
from polars_regmetrics.states.reading import EVENTS
from polars_regmetrics.states.timeline import Timeline

_VALUE, _REFERENCE, _COUNT, _FAMILY = map(pl.col, ("value", "reference_value", "count", "family"))


def judge(
    groups: Sequence[tuple[Timeline, pl.DataFrame]],
    metrics: Sequence[Watched],
    alpha: float,
    margin: float,
    *,
    seeks_faults: bool,
) -> list[pl.DataFrame]:
    """For each metric, a row per segment. A fixed reference is not searched for faults.

    A group is some segments, and the windows in which they are tested.
    """
    figures: list[list[pl.DataFrame]] = [[] for _ in metrics]
    n_segments = sum(timeline.segments.height for timeline, _ in groups)
    alpha_of_faults = alpha / n_segments if seeks_faults else None
    for part, windows in ((part, own) for timeline, own in groups for part in timeline.in_parts()):
        # The one long window would slow down all the others.
        short, long = windows.remove(_FAMILY == REFERENCE), windows.filter(_FAMILY == REFERENCE)
        whole = without_partial(every := pl.concat([part.over(short), part.over(long)]))
        for watched, found in zip(metrics, figures, strict=True):
            usual, onsets = _usual_windows(every, whole, part, watched, alpha_of_faults)
            segments = _segments(usual.lazy(), watched.metric, grows=watched.grows_with_rows)
            found.append(join_on(segments, onsets.lazy(), [SEGMENT]).collect())
    stages = (
        *change.p_values(margin),
        *verdicts.adjusted(pl.lit(True), alpha, pl.col("is better")),
        change.usual_losses(),
        _ranges(),
    )
    tables = [pl.concat(found).lazy() for found in figures]
    for stage in stages:
        tables = [table.with_columns(**stage) for table in tables]
    return [table.collect() for table in tables]


def _usual_windows(
    every: pl.DataFrame, whole: pl.DataFrame, part: Timeline, watched: Watched, alpha: float | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The `whole` windows as `faults.marked` gives them, and the `faults.onsets`."""
    metric, scored = watched.metric, whole.with_columns(value=watched.value)
    if alpha is None or not (suspects := faults.suspects(scored, metric, alpha).to_list()):
        return faults.unmarked(scored), scored.clear().select(SEGMENT, onset="start")
    is_suspect = pl.col(SEGMENT).is_in(suspects)
    marked = faults.marked(scored.filter(is_suspect), metric, alpha)
    onsets = faults.onsets(marked, metric, alpha)
    usual = without_partial(without_faults(every.filter(is_suspect), marked, onsets, part))
    usual = faults.marked(usual.with_columns(value=watched.value), metric, alpha)
    return pl.concat([faults.unmarked(scored.remove(is_suspect)), usual]), onsets


def _segments(windows: pl.LazyFrame, metric: Metric[...], *, grows: bool) -> pl.LazyFrame:
    """A row per segment, with all that its test needs."""
    recent = windows.filter(_FAMILY == change.RECENT).select(SEGMENT, "count", "n_missing", "value")
    whole = windows.filter(_FAMILY == REFERENCE).select(
        SEGMENT, reference_value=_VALUE, earlier=_COUNT, events=pl.min_horizontal(EVENTS)
    )
    table = windows.select(SEGMENT).unique()
    for more in (recent, whole, change.of_windows(windows, metric)):
        table = join_on(table, more, [SEGMENT])
    least, greatest = metric.range
    # A share varies at least as that many tosses of a coin do, even if it has never left 0 or 1.
    earlier = pl.col("earlier")
    share = ((_REFERENCE * earlier + _VALUE * _COUNT + 2) / (earlier + _COUNT + 4)).fill_nan(0.5)
    is_share = (least, greatest) == (0, 1) and metric.recipe.is_mean
    table = table.with_columns(pl.col("count", "n_missing", "earlier").fill_null(0))
    columns = {
        "loss": metric.loss(_VALUE),
        "reference loss": metric.loss(_REFERENCE),
        "size": (_REFERENCE - (metric.ideal or 0)).abs().fill_nan(0.0),
        "least variance": share * (1 - share) / (earlier / change.n_windows()) * is_share,
        "best": pl.lit(metric.ideal, pl.Float64),
        "rises": pl.lit(metric.direction == "maximize"),
        "top": pl.lit(greatest if math.isfinite(greatest) else 0.0, pl.Float64),
        "least": pl.lit(least, pl.Float64),
        "greatest": pl.lit(greatest, pl.Float64),
        "note": _why_untested(metric, grows=grows),
    }
    return table.with_columns(**columns)


def _why_untested(metric: Metric[...], *, grows: bool) -> pl.Expr:
    """The first reason for which there is no test, or null."""
    earlier, events, windows = pl.col("earlier"), pl.col("events"), change.n_windows()
    is_rare = (events > 0) & (2 * events < earlier) & (events < MIN_EVENTS * windows)
    reasons: list[tuple[pl.Expr | bool, str]] = [
        (_COUNT + pl.col("n_missing") == 0, "the segment has stopped reporting: no recent rows"),
        (_COUNT == 0, "every recent row lacks its actual or its prediction"),
        (earlier == 0, "the segment is new: it has no rows in the reference"),
        (metric.direction is None, f"{metric.name} has no direction"),
        (grows, f"{metric.name} depends on the number of rows"),
        (_VALUE.is_null(), f"{metric.name} is undefined on the recent rows"),
        (~_VALUE.is_finite(), f"{metric.name} is NaN or infinite on the recent rows"),
        (
            windows < change.MIN_WINDOWS,
            f"too few earlier windows: a test needs {change.MIN_WINDOWS}",
        ),
        (is_rare, f"too few events: a test needs about {MIN_EVENTS} in a window"),
    ]
    return pl.coalesce(pl.when(applies).then(pl.lit(reason)) for applies, reason in reasons)


def _ranges() -> dict[str, pl.Expr]:
    """From losses back to values. The interval of the difference is the value less the usual."""
    low, high, loss = map(pl.col, ("least loss", "greatest loss", "loss"))
    best, top, rises = map(pl.col, ("best", "top", "rises"))
    has_sides = best.is_not_null()
    usual = [
        pl.when(has_sides).then(best + side * high).when(rises).then(top - other).otherwise(own)
        for side, own, other in ((-1, low, high), (1, high, low))
    ]
    onset = pl.col("onset").cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", "")
    lasting = pl.format("the reference ends at {}, since all windows after that are high", onset)
    invalid = pl.lit("earlier windows with a fault were left out of the usual range")
    remark = pl.coalesce(lasting, pl.when("has wild").then(invalid))
    return {
        "difference": pl.when(has_sides)
        .then(loss - pl.col("reference loss"))
        .otherwise(_VALUE - _REFERENCE),
        "lower": pl.when(has_sides).then(loss - high).otherwise(_VALUE - usual[1]),
        "upper": pl.when(has_sides).then(loss - low).otherwise(_VALUE - usual[0]),
        "usual_lower": usual[0].clip("least", "greatest"),
        "usual_upper": usual[1].clip("least", "greatest"),
        "note": pl.when(pl.col("p_value").is_not_null()).then(remark).otherwise("note"),
    }
