"""Whether a recent window lies outside the spread of earlier windows of its length.

That spread holds whatever moves a metric in ordinary times: sampling, weekdays and lasting weather.
Each `_Test` is Student's prediction interval for one more window. A verdict needs them all, so the
*usual* range is the widest of their intervals.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from polars_regmetrics.engine.windows import SEGMENT
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.inference.distributions import critical_t, special

MIN_WINDOWS = 4
RECENT, CONSECUTIVE, SAME_WEEKDAYS, SLIDING = "recent", "consecutive", "same weekdays", "sliding"
"""The families of windows. Sliding ones lie between the consecutive, and sharpen their variance."""
# Overlapping batch means have up to 1.5 times the degrees of freedom (Meketon and Schmeiser, 1984).
_GAIN_BY_OVERLAP = 0.35
# A wild window is so many median deviations from the median, and so many times its size.
_WILD_DEVIATIONS, _WILD_FACTOR = 18, 3
ROUNDING = 1e-9
_VALUE, _REFERENCE, _COUNT, _FAMILY = map(pl.col, ("value", "reference_value", "count", "family"))


class _Test(NamedTuple):
    """On losses, or on their logarithms: those are nearer to normal, but only the rises."""

    family: str
    is_log: bool
    is_pooled: bool
    """Whether its centre is the whole reference's value, which a window's may differ from."""

    def __str__(self) -> str:
        return f"{self.family} {self.is_log} {self.is_pooled}"

    def column(self, figure: str) -> pl.Expr:
        return pl.col(f"{self} {figure}")

    def scaled(self, loss: pl.Expr) -> pl.Expr:
        return (loss + pl.col("offset")).clip(0).log() if self.is_log else loss

    def unscaled(self, scaled: pl.Expr) -> pl.Expr:
        return scaled.exp() - pl.col("offset") if self.is_log else scaled


_TESTS = [
    _Test(family, is_log, is_pooled)
    for family, is_pooled in ((CONSECUTIVE, True), (CONSECUTIVE, False), (SAME_WEEKDAYS, False))
    for is_log in (False, True)
]
_PLAIN = _Test(CONSECUTIVE, is_log=False, is_pooled=False)


def of_windows(windows: pl.LazyFrame, metric: Metric[...]) -> pl.LazyFrame:
    """Each segment's figures for the tests, from its windows as `faults.marked` gives them."""
    has_sides, loss, has_log = metric.ideal is not None, signed_loss(metric), takes_log(metric)
    is_valid = _VALUE.is_finite() & ~is_wild(loss).over(SEGMENT, _FAMILY == SAME_WEEKDAYS)
    is_valid &= ~pl.col("is faulty")
    is_earlier = _FAMILY.is_in([CONSECUTIVE, SAME_WEEKDAYS, SLIDING])
    windows = windows.filter(is_earlier, _VALUE.is_not_null())
    windows = windows.with_columns(loss=pl.when(is_valid).then(loss), is_valid=is_valid)
    windows = windows.with_columns(offset=log_offset(pl.col("loss")).over(SEGMENT))
    figures = {"offset": pl.col("offset").first(), "has wild": ~pl.col("is_valid").all()}
    for test in _TESTS:
        is_own = (test.family == _FAMILY) & (has_log or not test.is_log)
        values = pl.when(is_own).then(test.scaled(pl.col("loss")))
        n = values.count().cast(pl.Float64)
        every = values
        if test.family == CONSECUTIVE:
            is_sliding = (_FAMILY == SLIDING) & (has_log or not test.is_log)
            every = pl.when(is_own | is_sliding).then(test.scaled(pl.col("loss")))
        overlap = (every.count() / n - 1).clip(0, 1)
        figures |= {
            f"{test} centre": values.mean().abs() if has_sides else values.mean(),
            f"{test} variance": every.var(ddof=0) * n / (n - 1),
            f"{test} windows": n,
            f"{test} degrees": (n - 1) * (1 + _GAIN_BY_OVERLAP * overlap),
            f"{test} rows": 1 / pl.when(is_own & pl.col("is_valid")).then(1 / _COUNT).mean(),
        }
    return windows.group_by(SEGMENT).agg(**figures)


def signed_loss(metric: Metric[...]) -> pl.Expr:
    """For a metric that has an ideal value, the loss keeps the side on which it lies."""
    return metric.loss(_VALUE) if metric.ideal is None else _VALUE - metric.ideal


def takes_log(metric: Metric[...]) -> bool:
    """Whether its losses are never below 0."""
    return metric.ideal is None and math.isfinite(metric.best)


def log_offset(loss: pl.Expr) -> pl.Expr:
    """Without it, losses near 0 would have logarithms far below the others."""
    return loss.mean() / 4


def is_wild(loss: pl.Expr) -> pl.Expr:
    """A fill value or an earlier fault would widen the usual range until nothing stood out."""
    loss = pl.when(loss.is_finite()).then(loss)
    distance = (loss - loss.median()).abs()
    is_far = distance > _WILD_DEVIATIONS * distance.median()
    return is_far & (loss.abs() > _WILD_FACTOR * loss.abs().median()) & (loss.abs().median() > 0)


def n_windows() -> pl.Expr:
    return _PLAIN.column("windows").fill_null(0).cast(pl.Int64)


def p_values(margin: float) -> Iterator[dict[str, pl.Expr]]:
    """It reads `of_windows`, "loss", "reference loss", "size", "least variance" and `note`."""
    stage: dict[str, pl.Expr] = {}
    for test in _TESTS:
        n, variance = test.column("windows"), test.column("variance")
        if not test.is_log:
            variance = pl.max_horizontal(
                variance, "least variance", (ROUNDING * _REFERENCE).fill_nan(0.0) ** 2
            )
        # A window with fewer rows than usual varies more.
        variance *= (test.column("rows") / _COUNT).clip(1) + 1 / n
        centre = test.scaled(pl.col("reference loss")) if test.is_pooled else test.column("centre")
        applies = (n >= MIN_WINDOWS) & centre.is_finite() & variance.is_finite()
        applies &= ~pl.col("has wild") if test.is_pooled else True
        stage[f"{test} centre"] = pl.when(applies).then(centre)
        stage[f"{test} error"] = variance.sqrt()
    yield stage
    yield {"is better": pl.col("loss") < _PLAIN.column("centre")}
    side = pl.when("is better").then(-1.0).otherwise(1.0)
    loss = pl.col("loss") - side * margin * pl.col("size")
    found = []
    for test in _TESTS:
        t = side * (test.scaled(loss) - test.column("centre")) / test.column("error")
        p = 2 * special("stdtr", test.column("degrees"), -t.fill_nan(0.0).clip(0))
        found.append(pl.when(t.is_not_null()).then(p))
    yield {"p_value": pl.when(pl.col("note").is_null()).then(pl.max_horizontal(found))}


def usual_losses() -> dict[str, pl.Expr]:
    """The range within which a loss gets no verdict. It reads `threshold`."""
    ends: dict[int, list[pl.Expr]] = {-1: [], 1: []}
    for test in _TESTS:
        half_width = critical_t(test.column("degrees"), pl.col("threshold")) * test.column("error")
        for side, found in ends.items():
            found.append(test.unscaled(test.column("centre") + side * half_width))
    is_tested = pl.when(pl.col("p_value").is_not_null())
    return {
        "least loss": is_tested.then(pl.min_horizontal(ends[-1])),
        "greatest loss": is_tested.then(pl.max_horizontal(ends[1])),
    }
