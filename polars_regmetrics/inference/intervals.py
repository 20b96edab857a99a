"""Confidence intervals for the metrics of `evaluate`."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from statistics import NormalDist

import polars as pl

from polars_regmetrics.engine.frames import MODEL
from polars_regmetrics.engine.labels import LEVEL, outputs
from polars_regmetrics.engine.plan import Subject
from polars_regmetrics.engine.scoring import Scoring
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.metric_set import MetricSet, own_counts
from polars_regmetrics.formula.traits import Range
from polars_regmetrics.inference.events import MIN_EVENTS, EventCounts, event_counts
from polars_regmetrics.inference.jackknife import Jackknife, has_replicates
from polars_regmetrics.inference.quantile_bounds import is_one_quantile, quantile_bounds
from polars_regmetrics.inference.skewed_t import Estimate
from polars_regmetrics.inference.spread import Spread
from polars_regmetrics.inference.units import Units
from polars_regmetrics.metrics.descriptive import actual_mean

_AT_END = 1e-14
# An interval is null if it is narrower than this share of its value: the units are all alike.
_NARROWEST = 1e-10
# On a log or logit scale, it is also null if an end is over a thousand times the estimate.
_WIDEST = math.log(1000)
# Cochran's rule: Student's t needs at least 25 times as many units as their squared skewness.
_MOST_SKEW = 0.2


def has_interval(metric: Metric[...]) -> bool:
    return not metric.traits.in_sample and (has_replicates(metric) or is_one_quantile(metric))


def has_width(lower: pl.Expr, upper: pl.Expr) -> pl.Expr:
    return (upper - lower).fill_nan(0.0) > _NARROWEST * upper.abs()


def table_with_intervals(scoring: Scoring, units: Units, *, totals: bool) -> pl.LazyFrame:
    request, names = scoring.request, column_names(scoring.metrics, units, totals)
    levels = [_level(scoring, Jackknife(units, keys)) for keys in request.labels.key_sets(totals)]
    return request.labels.table(levels, names, totals)


def column_names(metrics: MetricSet, units: Units, totals: bool) -> list[str]:
    if not any(map(has_interval, metrics.values())):
        raise ValueError(
            f"there is no interval for {' or '.join(metrics) or 'count'}; leave out ci,"
            " or add a metric that has one (see `interval` in the catalogue)"
        )
    names = ["count", "n_missing", *units.count_names]
    for name, metric in metrics.items():
        names += [name, f"{name}_lower", f"{name}_upper"] if has_interval(metric) else [name]
    names += own_counts(metrics)
    units.request.check_output([*([LEVEL] if totals else []), *names])
    return names


class BoundedRow:
    """One model's row of a table with intervals.

    It collects the `figures` that bounds follow from. `finished` then computes the bounds once for
    the rows of all models, which is far less to plan than for each model.
    """

    def __init__(self, alpha: float, critical_t: Callable[[pl.Expr], pl.Expr]) -> None:
        """`critical_t` takes degrees of freedom."""
        self._alpha, self._critical_t = alpha, critical_t
        self.figures: dict[str, pl.Expr] = {}
        self._columns: list[pl.Expr] = []
        self._stages: list[list[list[pl.Expr]]] = []

    def add(self, *columns: pl.Expr) -> None:
        for column in columns:
            self.figures[name := f"value {len(self._columns)}"] = column
            self._columns.append(pl.col(name))

    def add_estimate(self, value: pl.Expr, spread: Spread, ends: Range) -> None:
        """A value and its bounds, which stay between the `ends`."""
        self._add_bounded(value, self._of_spread(spread) | {"is rare": pl.lit(False)}, ends)

    def add_metric(
        self,
        jackknife: Jackknife,
        metric: Metric[...],
        subject: Subject,
        value: pl.Expr,
        counts: EventCounts,
    ) -> None:
        """Its value, and its bounds if it has any."""
        if not has_interval(metric):
            return self.add(value)
        # A hundred rows without any event are taken for a constant actual.
        is_rare = counts.are_few & ((counts.events > 0) | (counts.rows < 10 * MIN_EVENTS))
        figures = {"is rare": is_rare if 0 in subject.recipe.reads else pl.lit(False)}
        if is_one_quantile(metric):
            ends = quantile_bounds(jackknife.units, jackknife.plan, subject, jackknife.keys)
            figures["lower"], figures["upper"] = jackknife.attach(ends, ["lower", "upper"])
            return self._add_bounded(value, figures, None)
        spread = jackknife.spread(metric, subject, jackknife.replicates(metric, subject))
        figures |= self._of_spread(spread)
        if metric.traits.is_share or metric.formula is actual_mean.formula:
            is_share = metric.traits.is_share or counts.is_binary.all()
            trials = self._trials(value, spread, counts.rows)
            figures["trials"] = pl.when(is_share & (spread.n_units > 1)).then(trials)
        return self._add_bounded(value, figures, metric.range)

    def finished(self, figures: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """The `outputs`, from a frame of the figures."""
        for stages in zip(*self._stages, strict=True):
            figures = figures.with_columns(itertools.chain(*stages))
        return figures.select(*keys, MODEL, **outputs(self._columns))

    def _of_spread(self, spread: Spread) -> dict[str, pl.Expr]:
        return {
            "error": spread.error,
            "skew": spread.skew,
            "plain": self._critical_t(spread.degrees),
            "transformed": self._critical_t(spread.n_units - 1.0),
        }

    def _trials(self, share: pl.Expr, spread: Spread, rows: pl.Expr) -> pl.Expr:
        """How many independent rows would give a share this error (Korn and Graubard, 1998)."""
        trials = (share * (1 - share) / spread.error**2 * rows / (rows - 1)).clip(upper_bound=rows)
        trials *= (self._critical_t(rows - 1.0) / self._critical_t(spread.degrees)) ** 2
        # A share of 0 or 1 shows no spread, so each unit counts as one row.
        is_inside = share.is_between(_AT_END, 1 - _AT_END)
        return pl.when(is_inside).then(trials).otherwise(spread.n_units)

    def _add_bounded(self, value: pl.Expr, figures: dict[str, pl.Expr], ends: Range | None) -> None:
        place = len(self._columns)
        self.add(value)
        self.figures |= {f"{name} {place}": column for name, column in figures.items()}
        self._columns += [pl.col(f"{end} {place}") for end in ("lower", "upper")]
        self._stages.append(_stages(place, ends, self._alpha if "trials" in figures else None))


def _level(scoring: Scoring, jackknife: Jackknife) -> pl.LazyFrame:
    plan, rows = jackknife.plan, []
    for required, subjects in scoring.tasks:
        model = plan.model(required, subjects)
        row = BoundedRow(jackknife.units.alpha, jackknife.critical_t)
        row.add(pl.col(model.n_rows), pl.col(model.n_missing), *jackknife.unit_counts(required))
        for metric, subject, score in zip(
            scoring.metrics.values(), subjects, model.scores, strict=True
        ):
            counts = event_counts(plan, subject.required)
            row.add_metric(jackknife, metric, subject, score.value, counts)
        row.add(*map(pl.col, model.own_counts))
        rows.append(row)
    figures = jackknife.run().per_model([row.figures for row in rows])
    return rows[0].finished(figures, jackknife.keys)


@functools.lru_cache(maxsize=256)
def _stages(place: int, ends: Range | None, share_alpha: float | None) -> list[list[pl.Expr]]:
    """From a metric's figures to its `lower` and `upper`. Without `ends`, those are figures too."""
    names = ("value", "lower", "upper", "error", "skew", "plain", "transformed", "is rare")
    value, lower, upper, error, skew, plain, transformed, is_rare = (
        pl.col(f"{name} {place}") for name in names
    )
    is_supported = has_width(lower, upper) & ~is_rare
    bounds = pl.when(value.is_nan()).then(math.nan).when(is_supported)
    stages: list[list[pl.Expr]] = [[], [], [bounds.then(lower), bounds.then(upper)]]
    if share_alpha is not None:
        wilson = _wilson(value, pl.col(f"trials {place}").fill_nan(None), share_alpha)
        stages[2] = list(map(pl.Expr.fill_null, wilson, stages[2], strict=True))
    if ends is not None:
        # A sample tends to lack the far units of its skewed side, so the step there is longer.
        long = Estimate(pl.lit(0.0), error, skew).interval(plain, transformed)
        for side, own, step in zip((-1, 1), long, (lower, upper), strict=True):
            stages[0].append(
                pl.when(side * skew > _MOST_SKEW).then(own).otherwise(side * plain * error)
            )
            is_finite = step.is_finite() & value.is_finite()
            stages[1].append(pl.when(is_finite).then(_moved(value, step, *ends)))
    aliases = (f"lower {place}", f"upper {place}")
    return [list(map(pl.Expr.alias, stage, aliases, strict=False)) for stage in stages]


def _wilson(share: pl.Expr, trials: pl.Expr, alpha: float) -> list[pl.Expr]:
    pull = NormalDist().inv_cdf(alpha / 2) ** 2 / trials
    half_width = (pull * share * (1 - share) + pull**2 / 4).sqrt()
    lower, upper = ((share + pull / 2 + side * half_width) / (1 + pull) for side in (-1, 1))
    return [lower.clip(0, share), upper.clip(share, 1)]


def _moved(value: pl.Expr, step: pl.Expr, low: float, high: float) -> pl.Expr:
    """`value + step`, taken on a scale on which the metric's range has no ends."""
    above, below = value - low, high - value
    if low == -math.inf and high == math.inf:
        return value + step
    if high == math.inf:
        shift = step / above
        moved = low + above * shift.exp()
    elif low == -math.inf:
        shift = step / below
        moved = high - below * (-shift).exp()
    else:
        # The logit, which for a correlation is Fisher's z. A share of 0 or 1 shows no spread
        # however small its sample, so it has no interval.
        shift = pl.when((above > _AT_END) & (below > _AT_END)).then(
            step * (high - low) / (above * below)
        )
        moved = low + (high - low) / (1 + below / above * (-shift).exp())
    return pl.when((above > 0) & (below > 0) & (shift.abs() <= _WIDEST)).then(moved)
