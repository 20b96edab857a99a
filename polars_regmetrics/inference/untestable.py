"""Why a pair of values has no test, or no interval."""

import math
from enum import StrEnum, auto

import polars as pl

from polars_regmetrics.engine.frames import MODEL
from polars_regmetrics.inference.events import MIN_EVENTS
from polars_regmetrics.inference.paired import IS_BETTER, IS_TIED, PAIRED, gap


class Reason(StrEnum):
    NO_ROWS = auto()
    UNLIKE_SCALES = auto()
    BAD_WEIGHT = auto()
    NAN_ACTUAL = auto()
    NAN_PREDICTION = auto()
    NAN_BASELINE = auto()
    INFINITE_INPUT = auto()
    OUTSIDE_DOMAIN = auto()
    UNDEFINED = auto()
    INFINITE = auto()
    FEW_UNITS = auto()
    RESTS_ON_ONE_UNIT = auto()
    FEW_EVENTS = auto()
    # With the rest there is a test.
    ROUNDING = auto()
    MANY_TESTS = auto()
    NO_SPREAD = auto()
    WITHIN_MARGIN = auto()


REASON = pl.col("reason")
_MOSTLY_ONES = PAIRED.n_not_one < PAIRED.n_nonzero / 2
EVENTS = pl.when(_MOSTLY_ONES).then(PAIRED.n_not_one).otherwise(PAIRED.n_nonzero)


def least_units(alpha: float) -> int:
    """With fewer units, the least p-value, 2^(1 − n), is not below alpha."""
    return math.floor(1 - math.log2(alpha)) + 1


def first_of(reasons: dict[Reason, pl.Expr]) -> pl.Expr:
    """The first reason whose condition holds, or null."""
    return pl.coalesce(pl.when(holds).then(pl.lit(str(r))) for r, holds in reasons.items())


def with_reason(table: pl.LazyFrame, alpha: float) -> pl.LazyFrame:
    """Add `REASON` to a table of `paired.measure`. It is null where a test is possible."""
    new, old = PAIRED.value, PAIRED.baseline_value
    is_nan = new.is_nan() | old.is_nan()
    sizes = PAIRED.actual_size + PAIRED.model_size + PAIRED.baseline_size
    reasons = {
        Reason.NO_ROWS: PAIRED.count == 0,
        Reason.UNLIKE_SCALES: ~PAIRED.is_fair,
        Reason.BAD_WEIGHT: is_nan & PAIRED.has_bad_weight,
        Reason.NAN_ACTUAL: is_nan & PAIRED.actual_size.is_nan(),
        Reason.NAN_PREDICTION: is_nan & PAIRED.model_size.is_nan(),
        Reason.NAN_BASELINE: is_nan & PAIRED.baseline_size.is_nan(),
        Reason.INFINITE_INPUT: is_nan & sizes.is_infinite(),
        Reason.OUTSIDE_DOMAIN: is_nan,
        Reason.UNDEFINED: new.is_null() | old.is_null(),
        Reason.INFINITE: new.is_infinite() | old.is_infinite(),
        Reason.FEW_UNITS: PAIRED.n_units < least_units(alpha),
        Reason.RESTS_ON_ONE_UNIT: ~gap().error.is_finite(),
        Reason.FEW_EVENTS: _has_few_events() & ~IS_TIED,
    }
    return table.with_columns(reason=first_of(reasons))


def _has_few_events() -> pl.Expr:
    """Whether events are rare, and too few both occurred and are expected by the worse model.

    A segment without events favours whichever model predicts less, however wrong that is.
    """
    count, size = PAIRED.count, PAIRED.actual_size
    predicted = pl.when(IS_BETTER).then(PAIRED.baseline_size).otherwise(PAIRED.model_size)
    mean = predicted / PAIRED.total_weight
    # The mean size of an event in all segments turns predicted amounts into a number of events.
    total, events = (pl.when(size.is_finite()).then(c).sum() for c in (size, PAIRED.n_nonzero))
    event_size = (total / events).over(MODEL).fill_nan(None)
    # With no event anywhere, amounts and probabilities look alike. A hundred rows then suffice.
    unsized = count * mean.clip(upper_bound=MIN_EVENTS / 100)
    expected = (
        pl.when(_MOSTLY_ONES)
        .then(count * (1 - mean).abs())
        .otherwise(pl.coalesce(predicted / event_size, unsized))
    )
    return (pl.max_horizontal(EVENTS, expected) < MIN_EVENTS) & (count > 2 * EVENTS)
