"""The `note` of a comparison: its `Reason` in plain words."""

import functools

import polars as pl

from polars_regmetrics.formula.metric_set import UNLIKE_GRIDS
from polars_regmetrics.inference.events import MIN_EVENTS
from polars_regmetrics.inference.paired import PAIRED
from polars_regmetrics.inference.untestable import EVENTS, REASON, Reason, least_units


@functools.lru_cache(maxsize=8)
def note(alpha: float, *, has_time: bool) -> pl.Expr:
    """For a table of `paired.measure` with its `REASON`, and a column `metric`."""
    units, new = PAIRED.units, PAIRED.value
    is_own = new.is_nan() | (new.is_infinite() & PAIRED.baseline_value.is_not_nan())
    whose = pl.when(is_own).then(pl.lit("the model's ")).otherwise(pl.lit("the baseline's "))
    score = whose + pl.col("metric")
    # With time, a few long series need not be clusters.
    advice = pl.when((units == "clusters") & has_time).then(
        pl.lit("; make the cluster a key, or leave it out")
    )
    texts = {
        Reason.NO_ROWS: pl.lit("no row has an actual and both predictions"),
        Reason.UNLIKE_SCALES: pl.lit(UNLIKE_GRIDS),
        Reason.BAD_WEIGHT: pl.lit("a weight is negative, infinite or NaN"),
        Reason.NAN_ACTUAL: pl.lit("an actual is NaN"),
        Reason.NAN_PREDICTION: pl.lit("the model predicts NaN"),
        Reason.NAN_BASELINE: pl.lit("the baseline predicts NaN"),
        Reason.INFINITE_INPUT: pl.format("an infinite value makes {} NaN", score),
        Reason.OUTSIDE_DOMAIN: pl.format("{} is NaN: a value is outside its domain", score),
        Reason.UNDEFINED: pl.format("{} is undefined on these rows", "metric"),
        Reason.INFINITE: pl.format("{} is infinite", score),
        Reason.FEW_UNITS: pl.format(
            f"too few {{}}: {{}}, and a test needs {least_units(alpha)}{{}}",
            units,
            PAIRED.n_units,
            advice.otherwise(pl.lit("")),
        ),
        Reason.RESTS_ON_ONE_UNIT: pl.format(
            "too few {}: without one of them, {} is undefined", units, "metric"
        ),
        Reason.FEW_EVENTS: pl.format(
            f"too few events: {{}}, and a test needs about {MIN_EVENTS}", EVENTS
        ),
        Reason.ROUNDING: pl.lit("the two values are equal, or differ by rounding alone"),
        Reason.MANY_TESTS: pl.format("too few {} to stand out among so many tests", units),
        Reason.NO_SPREAD: pl.lit("no interval: the difference never varies"),
        Reason.WITHIN_MARGIN: pl.lit(
            "there is a difference, but it is not shown to exceed the margin"
        ),
    }
    return pl.coalesce(pl.when(REASON.eq(str(reason))).then(texts[reason]) for reason in Reason)
