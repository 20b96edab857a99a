"""From the columns of `paired` to p-values, verdicts, and intervals that agree with them.

The test of a difference is that of its *gap*, value − baseline_value. The sizes of two values that
are best at zero differ only if their *mirror*, value + baseline_value, differs from 0 as well.
"""

import functools
import math
from collections.abc import Iterator

import polars as pl

from polars_regmetrics.engine.labels import LEVEL
from polars_regmetrics.inference import obstacles, skewed_t
from polars_regmetrics.inference.intervals import has_width

type Stage = dict[str, pl.Expr]

# Two values that agree to this many digits differ by rounding, however steadily they do.
_ROUNDING = 1e-12
# Leaving out a row that outweighs all others keeps about eight digits of the baseline's error.
_REPLICATE_ROUNDING = 1e-6
# Over the number of rows, the skew that a sample may hide. It is set by benchmarks/verdicts.py.
_HIDDEN_SKEW = 5

_NEW, _OLD, _DIFFERENCE, _P = map(pl.col, ("value", "baseline_value", "difference", "p_value"))
_IS_BETTER, _IS_TIED = pl.col("is better"), pl.col("is tied")
_IS_BEST_AT_ZERO = pl.col("ideal").is_not_null()
_APPLIES = frozendict(gap=pl.lit(True), mirror=_IS_BEST_AT_ZERO)
_KINDS = ("plain", "transformed")


def judge(
    table: pl.LazyFrame, n_keys: int, alpha: float, margin: float, *, has_mirror: bool
) -> pl.LazyFrame:
    """Add `difference`, `relative_difference`, `lower`, `upper`, the test and its `note`."""
    for stage in _stages(n_keys, alpha, margin, ("gap", "mirror") if has_mirror else ("gap",)):
        table = table.with_columns(**stage)
    return table


@functools.lru_cache(maxsize=32)
def _stages(n_keys: int, alpha: float, margin: float, sides: tuple[str, ...]) -> list[Stage]:
    """Each stage reads the columns of those before it."""
    # While it is tested, a value that is best at a level is measured from there.
    ideal = pl.col("ideal").fill_null(0.0)
    return [
        {"own": _NEW, "baseline's": _OLD, "value": _NEW - ideal, "baseline_value": _OLD - ideal},
        *_differences(),
        *obstacles.stages(alpha),
        *_p_values(margin, sides),
        *adjusted(pl.col(LEVEL) == n_keys, alpha),
        *_intervals(sides),
        {"value": pl.col("own"), "baseline_value": pl.col("baseline's")},
    ]


def _differences() -> Iterator[Stage]:
    yield {
        "difference": pl.when(_IS_BEST_AT_ZERO).then(_NEW.abs() - _OLD.abs()).otherwise(_NEW - _OLD)
    }
    noise = _ROUNDING * _OLD.abs() + _REPLICATE_ROUNDING * pl.col("baseline error")
    yield {
        "relative_difference": pl.when(_DIFFERENCE == 0)
        .then(0.0)
        .otherwise(_DIFFERENCE / _OLD.abs()),
        "is better": (_DIFFERENCE > 0) == (pl.col("direction") == "maximize"),
        "is tied": _DIFFERENCE.abs() <= noise,
        "has no spread": pl.col("gap error") <= noise,
        # No test without assumptions gives a lower p-value.
        "floor": 2.0 ** (1.0 - pl.col("n units")),
    }


def _p_values(margin: float, sides: tuple[str, ...]) -> Iterator[Stage]:
    """Two-sided, for the difference exceeding the margin."""
    yield {f"{side} skew": _allowing_for_unseen_claims(side) for side in sides}

    grows = (_DIFFERENCE > 0) == (_IS_BEST_AT_ZERO | (_OLD >= 0))
    tests = [(pl.lit(True), 1.0, "error")]
    if margin:
        tests += [(grows, 1 + margin, "error above"), (~grows, 1 - margin, "error below")]
    # Every test that applies must succeed, so the least statistic of each kind counts.
    found = [
        [
            pl.when(applies & _APPLIES[side]).then(t)
            for t in _estimate(side, stretch, error).statistics()
        ]
        for applies, stretch, error in tests
        for side in sides
    ]
    exceeds = ~_IS_TIED & (_DIFFERENCE.abs() > margin * _OLD.abs())
    yield {
        kind: pl.when(exceeds).then(pl.min_horizontal(statistics)).otherwise(0.0)
        for kind, statistics in zip(_KINDS, zip(*found, strict=True), strict=True)
    }
    p = skewed_t.p_value(*map(pl.col, _KINDS))
    yield {"p_value": pl.when(pl.col("note").is_null()).then(pl.max_horizontal(p, "floor"))}


def _estimate(side: str, stretch: float = 1, error: str = "error") -> skewed_t.Estimate:
    value = _NEW - stretch * _OLD if side == "gap" else _NEW + stretch * _OLD
    return skewed_t.Estimate(value, pl.col(f"{side} {error}"), pl.col(f"{side} skew"))


def _allowing_for_unseen_claims(side: str) -> pl.Expr:
    """The skew of a side, with more against the winner where large values may be yet to come.

    That is where the winner predicts less than the loser, and the actual is lower still. A few
    rows without a large claim look just so, and show none of the skew that they lack.
    """
    new, old, actual = (pl.col(f"{whose} size") for whose in ("model", "baseline", "actual"))
    is_suspect = ((new < old) == _IS_BETTER) & (actual < 0.9 * pl.min_horizontal(new, old))
    skew, away = pl.col(f"{side} skew"), -_estimate(side).value.sign()
    against = (away * skew).clip(lower_bound=0) + _HIDDEN_SKEW / pl.col("count")
    return pl.when(is_suspect).then(away * against).otherwise(skew)


def adjusted(family: pl.Expr, alpha: float) -> Iterator[Stage]:
    """Benjamini and Hochberg's q-values, and the `threshold` that p must be under in the end.

    It reads the columns `p_value` and "is better".
    """
    yield {"q_value": (_P * _P.count() / _P.rank("max")).over(family)}
    yield {"q_value": pl.col("q_value").cum_min().over(family, order_by=-_P)}
    is_decided = pl.col("q_value") < alpha
    side = pl.when(_IS_BETTER).then(pl.lit("better")).otherwise(pl.lit("worse"))
    yield {
        "verdict": pl.when(is_decided).then(side).when(~is_decided).then(pl.lit("unclear")),
        "threshold": (alpha * is_decided.sum().clip(lower_bound=1) / _P.count()).over(family),
    }


def _intervals(sides: tuple[str, ...]) -> Iterator[Stage]:
    """Intervals at the verdicts' own threshold (Benjamini and Yekutieli, 2005).

    Such an interval leaves out 0 exactly where there is a verdict.
    """
    lower, upper, note = map(pl.col, ("lower", "upper", "note"))
    yield dict(zip(_KINDS, skewed_t.critical_values(pl.col("threshold")), strict=True))
    ends = {"gap": ("lower", "upper"), "mirror": ("mirror lower", "mirror upper")}
    for side in sides:
        yield dict(zip(ends[side], _estimate(side).interval(*map(pl.col, _KINDS)), strict=True))
    if "mirror" in sides:
        # |a| − |b| is the smaller in size of a − b and a + b, with the sign of their product.
        corners = [
            (gap * mirror).sign() * pl.min_horizontal(gap.abs(), mirror.abs())
            for gap in (lower, upper)
            for mirror in map(pl.col, ends["mirror"])
        ]
        yield {
            "lower": pl.when(_IS_BEST_AT_ZERO).then(pl.min_horizontal(corners)).otherwise(lower),
            "upper": pl.when(_IS_BEST_AT_ZERO).then(pl.max_horizontal(corners)).otherwise(upper),
        }
    is_rounding = _IS_TIED & (pl.col("has no spread") | (lower * upper > 0))
    yield {
        "note": pl.when(_P.is_null()).then(note)
        .when(is_rounding).then(pl.lit("the two values are equal, or differ by rounding alone"))
        .when(pl.col("floor") >= pl.col("threshold"))
        .then(pl.format("too few {} to stand out among so many tests", "units"))
        .when(~has_width(lower, upper)).then(pl.lit("no interval: the difference never varies"))
    }  # fmt: skip
    bounded = pl.when(_DIFFERENCE.is_nan()).then(math.nan).when(note.is_null())
    is_within_margin = note.is_null() & (pl.col("verdict") == "unclear") & (lower * upper > 0)
    within_margin = pl.lit("there is a difference, but it is not shown to exceed the margin")
    yield {
        "lower": bounded.then(lower),
        "upper": bounded.then(upper),
        "note": pl.when(is_within_margin).then(within_margin).otherwise(note),
    }
