"""Why a row of `compare` cannot be tested, in plain words. It reads the columns of `paired`."""

import math
from collections.abc import Iterator, Sequence

import polars as pl

from polars_regmetrics.engine.frames import MODEL
from polars_regmetrics.engine.labels import LEVEL
from polars_regmetrics.engine.plan import Plan
from polars_regmetrics.formula.metric_set import UNLIKE_GRIDS

MIN_EVENTS = 10
# In standard errors. With normal errors, `mae` hardly notices a smaller bias.
_CLEARLY_TOO_HIGH = 5
FAVOURS_LOW = "mae favours too low a model where the actual is skewed or mostly 0; see rmse"

WINS_BY_BEING_LOW = "the winner is mostly just lower, and its total too low; judge by a deviance"
_NEW, _OLD, _COUNT, _NAME = map(pl.col, ("value", "baseline_value", "count", "metric name"))


def event_counts(plan: Plan, required: Sequence[str]) -> dict[str, pl.Expr]:
    """How many rows count, and how many of them have an actual other than 0, and other than 1.

    The actual is the first of the `required` columns.
    """
    counts, actual = plan.rows(required).counts, pl.col(required[0])
    masks = {"count": counts, "not 0": counts & (actual != 0), "not 1": counts & (actual != 1)}
    return {name: pl.col(plan.count(mask)) for name, mask in masks.items()}


def stages(alpha: float) -> Iterator[dict[str, pl.Expr]]:
    """The columns that lead to `note`: the first reason that applies, or null."""
    yield from _events()
    # With fewer units, the least p-value, 2^(1 − n), is not below alpha.
    least = math.floor(1 - math.log2(alpha)) + 1
    units, n_units = pl.col("units"), pl.col("n units")
    seen, expected = pl.col("events"), pl.col("expected events")
    is_rare = (
        (seen < MIN_EVENTS) & (2 * seen < _COUNT) & (expected < MIN_EVENTS) & ~pl.col("is tied")
    )
    whose = pl.when(_NEW.is_finite()).then(pl.lit("baseline")).otherwise(pl.lit("model"))
    # With time, a few long series need not be clusters.
    advice = pl.when((units == "clusters") & pl.col("has time")).then(
        pl.lit("; make the cluster a key, or leave it out")
    )
    reasons = [
        (_COUNT == 0, pl.lit("no row has an actual and both predictions")),
        (~pl.col("is fair"), pl.lit(UNLIKE_GRIDS)),
        (_NEW.is_nan() | _OLD.is_nan(), _cause_of_nan()),
        (_NEW.is_null() | _OLD.is_null(), pl.format("{} is undefined on these rows", _NAME)),
        (
            _NEW.is_infinite() | _OLD.is_infinite(),
            pl.format("the {}'s {} is infinite", whose, _NAME),
        ),
        (
            n_units < least,
            pl.format(
                "too few {}: {}, and a test needs {}{}",
                units,
                n_units,
                least,
                advice.otherwise(pl.lit("")),
            ),
        ),
        (
            ~pl.col("gap error").is_finite(),
            pl.format("too few {}: without one of them, {} is undefined", units, _NAME),
        ),
        *_favouring_too_low(),
        (is_rare, pl.format("too few events: {}, and a test needs about {}", seen, MIN_EVENTS)),
    ]
    yield {"note": pl.coalesce(pl.when(applies).then(reason) for applies, reason in reasons)}


def _favouring_too_low() -> list[tuple[pl.Expr, pl.Expr]]:
    """Where a default metric would reward a model for predicting too little, and the note.

    `mae` rewards the median of a skewed actual. So it would where most actuals are 0, and where
    the winner's total in all segments is a tenth too low while the loser's is nearer. Since a small
    sample often lacks its large values, it also would where the winner is little else than a tenth
    lower, and the loser is not clearly too high.

    `rmse` can do so for expected counts where an event ends the exposure, as a death does.
    """

    def total(column: str) -> pl.Expr:
        return pl.when(pl.col("difference").is_finite()).then(column).sum().over(MODEL, LEVEL)

    def of_loser(figure: str) -> pl.Expr:
        return (
            pl.when("is better")
            .then(total(f"baseline {figure}"))
            .otherwise(total(f"model {figure}"))
        )

    actual, loser, weight = total("actual size"), of_loser("size"), total("weight")
    winner = total("model size") + total("baseline size") - loser
    is_too_low = (winner < 0.9 * actual) & ((loser - actual).abs() < actual - winner)
    is_shifted = (winner < 0.9 * loser) & (total("distance") < 1.5 * (loser - winner))
    bias = (loser - actual) / weight
    variance = (of_loser("squares") / weight - bias**2).clip(0) / total("count")
    may_be_too_low = is_shifted & (bias < _CLEARLY_TOO_HIGH * variance.sqrt())
    applies, has_no_negatives = pl.col("is default") & ~pl.col("is tied"), total("negatives") == 0
    for_mae = (2 * pl.col("not 0") < _COUNT) | (has_no_negatives & (is_too_low | may_be_too_low))
    for_rmse = has_no_negatives & is_too_low & is_shifted
    return [
        (applies & (_NAME == "mae") & for_mae, pl.lit(FAVOURS_LOW)),
        (applies & (_NAME == "rmse") & for_rmse, pl.lit(WINS_BY_BEING_LOW)),
    ]


def _cause_of_nan() -> pl.Expr:
    whose = pl.when(_NEW.is_nan()).then(pl.lit("model")).otherwise(pl.lit("baseline"))
    is_infinite = (
        pl.col("actual size") + pl.col("model size") + pl.col("baseline size")
    ).is_infinite()
    return (
        pl.when("has bad weight").then(pl.lit("a weight is negative, infinite or NaN"))
        .when(pl.col("actual size").is_nan()).then(pl.lit("an actual is NaN"))
        .when(pl.col("model size").is_nan()).then(pl.lit("the model predicts NaN"))
        .when(pl.col("baseline size").is_nan()).then(pl.lit("the baseline predicts NaN"))
        .when(is_infinite).then(pl.format("an infinite value makes the {}'s {} NaN", whose, _NAME))
        .otherwise(pl.format("the {}'s {} is NaN: a value is outside its domain", whose, _NAME))
    )  # fmt: skip


def _events() -> Iterator[dict[str, pl.Expr]]:
    """How many events there were, and how many the losing model expects.

    An event is an actual other than 0, or other than 1 where that is rarer. A segment without any
    favours whichever model predicts less, however wrong that is.
    """
    loser, size = pl.col("loser size"), pl.col("actual size")
    # The mean size of an event in all segments turns predicted amounts into a number of events.
    total, events = (pl.when(size.is_finite()).then(c).sum() for c in (size, pl.col("not 0")))
    yield {
        "loser size": pl.when("is better").then("baseline size").otherwise("model size"),
        "event size": (total / events).over(MODEL, LEVEL).fill_nan(None),
    }
    mean = loser / pl.col("weight")
    # With no event anywhere, amounts and probabilities look alike. A hundred rows then suffice.
    unsized = _COUNT * mean.clip(upper_bound=MIN_EVENTS / 100)
    mostly_ones = pl.when(pl.col("not 1") < pl.col("not 0") / 2)
    yield {
        "events": mostly_ones.then("not 1").otherwise("not 0"),
        "expected events": mostly_ones.then(_COUNT * (1 - mean).abs()).otherwise(
            pl.coalesce(loser / pl.col("event size"), unsized)
        ),
    }
