"""What the rows say about a model against a baseline, before any verdict."""

import functools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import polars as pl

from polars_regmetrics.engine.kinds import Sum
from polars_regmetrics.engine.plan import Plan, Subject
from polars_regmetrics.engine.request import ModelColumns, Request
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.metric_set import is_comparable
from polars_regmetrics.formula.reducer import is_rounding
from polars_regmetrics.inference.events import event_counts
from polars_regmetrics.inference.jackknife import Jackknife, has_replicates
from polars_regmetrics.inference.skewed_t import Estimate
from polars_regmetrics.inference.spread import Spread
from polars_regmetrics.inference.units import Units

# Two values that agree to this many digits differ by rounding, however steadily they do.
_ROUNDING = 1e-12
# Leaving out a row that outweighs all others keeps about eight digits of the baseline's error.
_REPLICATE_ROUNDING = 1e-6
# Over the number of rows, the skew that a sample may hide. It is set by benchmarks/verdicts.py.
_UNSEEN_SKEW = 5


@dataclass(frozen=True)
class Figures:
    """The columns of `measure`, for each segment and pair."""

    value: pl.Expr
    baseline_value: pl.Expr
    origin: pl.Expr
    """The metric's best value, or 0 if it has no finite one."""
    is_maximized: pl.Expr
    is_two_sided: pl.Expr
    """Whether values on either side of the origin are worse, as for `bias`."""
    is_fair: pl.Expr
    """Whether the two values are on one scale."""
    count: pl.Expr
    n_nonzero: pl.Expr
    n_not_one: pl.Expr
    n_missing: pl.Expr
    baseline_missing: pl.Expr
    has_bad_weight: pl.Expr
    total_weight: pl.Expr
    actual_size: pl.Expr
    """The weighted sum of the absolute actuals. The next two are those of the predictions."""
    model_size: pl.Expr
    baseline_size: pl.Expr
    units: pl.Expr
    """What the units are: "rows", "clusters" or "periods"."""
    n_units: pl.Expr
    degrees: pl.Expr
    baseline_error: pl.Expr
    """The standard error of `baseline_value`, where the replicates' rounding depends on it."""


PAIRED = Figures(*(pl.col(field.name) for field in fields(Figures)))
NEW, OLD = PAIRED.value - PAIRED.origin, PAIRED.baseline_value - PAIRED.origin
"""The two values, measured from the best one."""
DIFFERENCE, IS_BETTER = pl.col("difference"), pl.col("is_better")
NOISE = pl.col("noise")
"""The largest difference that rounding can cause."""
IS_TIED = DIFFERENCE.abs() <= NOISE


def gap(stretch: float = 1) -> Estimate:
    """`NEW − stretch·OLD`, for a stretch that was measured. It is 0 where NEW is that multiple."""
    return Estimate(NEW - stretch * OLD, _of_gap("error", stretch), _of_gap("skew", stretch))


def cautious_gap(stretch: float) -> Estimate:
    """Its error is at least that of independent periods. From few, it can be tiny by chance."""
    own = gap(stretch)
    return own._replace(error=pl.max_horizontal(own.error, _of_gap("independent_error", stretch)))


def _of_gap(figure: str, stretch: float) -> pl.Expr:
    return pl.col(f"{figure} of gap {float(stretch)}")


class Pair(NamedTuple):
    """One metric of a model and of the baseline, on the rows that both predicted."""

    metric: Metric[...]
    new: Subject
    old: Subject
    predicted: tuple[tuple[str, ...], ...]
    """For each of the two, the columns that are not null on a row that it predicted."""
    is_fair: bool

    @classmethod
    def of(cls, request: Request, metric: Metric[...], new: ModelColumns) -> Self:
        assert request.baseline is not None
        recipe, both = metric.recipe, [new, request.baseline]
        own, other = request.subjects(recipe, both)
        predicted = tuple(request.required([model], [recipe]) for model in both)
        is_fair = is_comparable(metric, [model.prediction for model in both])
        return cls(metric, own, other, predicted, is_fair)


def check_comparable(metric: Metric[...]) -> None:
    if metric.direction is None:
        raise ValueError(f"{metric.name} has no direction, so no value of it is better; drop it")
    if not has_replicates(metric):
        raise ValueError(
            f"{metric.name} has no paired test; compare by a metric that averages, such as rmse"
        )


def measure(
    units: Units, pairs: Sequence[Pair], keys: Sequence[str], stretches: Collection[float]
) -> pl.LazyFrame:
    """A row per segment and pair, with the columns above and the `gap` of each stretch."""
    jackknife = Jackknife(units, keys)
    pairs = [pair._replace(new=_without_rounding(jackknife.plan, pair)) for pair in pairs]
    columns = [_columns(jackknife, pair, sorted({1.0, *stretches})) for pair in pairs]
    table = jackknife.run().per_model(columns)
    plain = PAIRED.value - PAIRED.baseline_value
    table = table.with_columns(
        difference=pl.when(PAIRED.is_two_sided).then(NEW.abs() - OLD.abs()).otherwise(plain),
        noise=_ROUNDING * PAIRED.baseline_value.abs() + _REPLICATE_ROUNDING * PAIRED.baseline_error,
    )
    table = table.with_columns(is_better=(DIFFERENCE > 0) == PAIRED.is_maximized)
    return table.with_columns(_with_unseen_skew(stretch) for stretch in {1.0, *stretches} - {0})


def _with_unseen_skew(stretch: float) -> pl.Expr:
    """A gap's skew, with more against the winner where large values may be yet to come.

    That is where the winner predicts less than the loser, and the actual is lower still. A few
    rows without a large claim look just so, and show none of the skew that they lack.
    """
    new, old, (value, _, skew) = PAIRED.model_size, PAIRED.baseline_size, gap(stretch)
    is_below_both = PAIRED.actual_size < 0.9 * pl.min_horizontal(new, old)
    away = -value.sign()
    against = (away * skew).clip(lower_bound=0) + _UNSEEN_SKEW / PAIRED.count
    is_suspect = ((new < old) == IS_BETTER) & is_below_both
    return pl.when(is_suspect).then(away * against).otherwise(skew).alias(skew.meta.output_name())


def _columns(jackknife: Jackknife, pair: Pair, stretches: Sequence[float]) -> dict[str, pl.Expr]:
    metric, plan, subject = pair.metric, jackknife.plan, pair.new
    rows, counts = plan.rows(subject.required), event_counts(plan, subject.required)
    value, baseline_value = plan.score(subject).value, plan.score(pair.old).value
    new, old = jackknife.replicates(metric, subject), jackknife.replicates(metric, pair.old)

    def count(mask: pl.Expr) -> pl.Expr:
        return pl.col(plan.count(mask))

    def size(column: str) -> pl.Expr:
        return pl.col(plan.record(Sum((rows.weighted(pl.col(column).abs()),))))

    @functools.cache
    def spread_of(stretch: float) -> Spread:
        if not metric.traits.is_root:
            return jackknife.spread(metric, subject, new - stretch * old)
        # a − b is (a² − b²) / (a + b). The squares are means, for which the test is made.
        both = value + stretch * baseline_value
        squares = jackknife.spread(metric, subject, new**2 - (stretch * old) ** 2)
        return squares.times(pl.when(both == 0).then(0.0).otherwise(1 / both))

    # Only a two-sided metric is tested with a negative stretch.
    columns = {
        _of_gap(figure, stretch).meta.output_name(): getattr(spread_of(stretch), figure)
        if stretch >= 0 or metric.ideal is not None
        else pl.lit(None, pl.Float64)
        for stretch in stretches
        for figure in ("error", "independent_error", "skew")
    }
    spread = spread_of(1.0)
    figures = Figures(
        value=value,
        baseline_value=baseline_value,
        origin=pl.lit(metric.best if math.isfinite(metric.best) else 0.0, pl.Float64),
        is_maximized=pl.lit(metric.direction == "maximize"),
        is_two_sided=pl.lit(metric.ideal is not None),
        is_fair=pl.lit(pair.is_fair),
        count=counts.rows,
        n_nonzero=counts.nonzero,
        n_not_one=counts.not_one,
        n_missing=count(~plan.rows(pair.predicted[0]).complete),
        baseline_missing=count(~plan.rows(pair.predicted[1]).complete),
        has_bad_weight=pl.lit(False) if rows.weight is None else count(rows.invalid([])) > 0,
        total_weight=plan.reducer(subject).total_weight(),
        actual_size=size(subject.inputs[0]),
        model_size=size(subject.inputs[1]),
        baseline_size=size(pair.old.inputs[1]),
        units=spread.units,
        n_units=spread.n_units,
        degrees=spread.degrees,
        # Only replicates that come from subtracting a unit can lose their digits.
        baseline_error=pl.lit(0.0, pl.Float64)
        if jackknife.is_plain_mean(subject)
        else jackknife.spread(metric, subject, old).error,
    )
    return vars(figures) | columns


def _without_rounding(plan: Plan, pair: Pair) -> Subject:
    """The model, with the baseline's prediction where the two differ by rounding alone."""
    inputs = list(pair.new.inputs)
    for place, names in enumerate(zip(pair.new.inputs, pair.old.inputs, strict=True)):
        if len(set(names)) > 1:
            new, old = map(pl.col, names)
            snapped = pl.when(is_rounding((new - old).abs(), old)).then(old).otherwise(new)
            inputs[place] = plan.share(snapped).meta.output_name()
    return pair.new._replace(inputs=tuple(inputs))
