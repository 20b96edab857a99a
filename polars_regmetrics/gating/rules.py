"""The rules against a baseline. A model fails if it is materially worse."""

import math
from collections.abc import Iterator

import polars as pl

from polars_regmetrics.engine.frames import MODEL
from polars_regmetrics.engine.labels import Labels
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.formula.traits import Traits
from polars_regmetrics.gating.checks import Rule, checks, located
from polars_regmetrics.gating.policy import Policy
from polars_regmetrics.inference import paired, skewed_t, verdicts
from polars_regmetrics.inference.events import EventCounts
from polars_regmetrics.inference.paired import DIFFERENCE, IS_TIED, OLD, PAIRED, cautious_gap
from polars_regmetrics.inference.untestable import REASON, with_reason
from polars_regmetrics.metrics.error import bias
from polars_regmetrics.tables.compare import Comparison

_TO_LOSS = pl.when(PAIRED.is_maximized).then(-1.0).otherwise(1.0)
_GROWTH = pl.when(IS_TIED).then(0.0).otherwise(_TO_LOSS * DIFFERENCE / OLD.abs())
"""The share by which the model is further from the best value than the baseline is."""
_SHOWN = frozendict(metric="metric", value="value", baseline_value="baseline_value")
_FIGURE, _BOUND, _T = map(pl.col, ("figure", "bound", "t"))
_ESTIMATE = ("estimate", "its error", "its skew")


def against_baseline(
    comparison: Comparison, segments: pl.DataFrame, policy: Policy
) -> Iterator[pl.DataFrame]:
    """`segments` is the comparison's `measure` of all its keys, for both of the margins."""
    labels, alpha = comparison.labels, comparison.units.alpha

    def judged(table: pl.DataFrame) -> pl.DataFrame:
        return _placed(table.remove(PAIRED.is_two_sided), comparison, labels)

    # In long form, all of a model's rows are those with its key.
    keys = [key for key, name in labels.keys.items() if name == "model"]
    has_segments = len(keys) < len(labels.keys)
    whole = comparison.measure(keys, [policy.margin]) if has_segments else segments.lazy()
    overall = judged(whole.collect(engine="in-memory"))
    yield _enough_events(overall, policy)
    yield _unpaired_rows(overall)
    yield _within_limit(overall, policy)
    yield _within_margin(overall, policy, alpha)
    if has_segments:
        yield _no_worse_segment(judged(segments), overall, policy, alpha)
    if any(metric.traits.elicits_mean for metric in comparison.metrics.values()):
        yield _no_worse_total(comparison, keys, policy)


def _enough_events(overall: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """With fewer, no rule would notice a model that predicts none."""
    events = EventCounts(PAIRED.count, PAIRED.n_nonzero, PAIRED.n_not_one).events
    table = overall.group_by("model", "segment", maintain_order=True).agg(n=events.min())
    bound = policy.min_events
    return checks(table, Rule.EVENTS, figure="n", bound=bound, passed=pl.col("n") >= bound)


def _unpaired_rows(overall: pl.DataFrame) -> pl.DataFrame:
    """A model may predict more rows than the baseline. They fail no rule, but are not judged."""
    more = (PAIRED.baseline_missing - PAIRED.n_missing).max().clip(0)
    table = overall.group_by("model", "segment", maintain_order=True).agg(n=more)
    return checks(table, Rule.UNPAIRED, figure="n", passed=True)


def _within_limit(overall: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """It needs no test, but it does need two values that can be compared."""
    is_comparable = PAIRED.is_fair & DIFFERENCE.is_finite()
    figure = pl.when(is_comparable).then(_GROWTH)
    passed = (figure <= policy.limit).fill_null(False)
    note = pl.when(figure.is_null()).then("note")
    return checks(
        overall, Rule.LIMIT, figure=figure, bound=policy.limit, passed=passed, note=note, **_SHOWN
    )


def _within_margin(overall: pl.DataFrame, policy: Policy, alpha: float) -> pl.DataFrame:
    table = overall.with_columns(figure=_GROWTH, bound=policy.margin)
    return _tested(table, Rule.MARGIN, alpha, _beyond(policy.margin))


def _no_worse_segment(
    segments: pl.DataFrame, overall: pl.DataFrame, policy: Policy, alpha: float
) -> pl.DataFrame:
    """The floor keeps a segment whose errors are tiny from failing over a trifle."""
    floors = overall.select("model", "metric", floor=policy.segment_floor * OLD.abs())
    floor = pl.col("floor")
    table = segments.join(floors, ["model", "metric"], maintain_order="left").with_columns(
        figure=_GROWTH,
        bound=pl.max_horizontal(policy.segment_margin, (floor / OLD.abs()).fill_nan(None)),
    )
    gap = cautious_gap(1)
    beyond_floor = gap._replace(value=gap.value - _TO_LOSS * floor)
    exceeds = (policy.segment_margin < _FIGURE) & (_TO_LOSS * beyond_floor.value > 0)
    estimates = (_beyond(policy.segment_margin), beyond_floor)
    return _tested(table, Rule.SEGMENT, alpha, *estimates, exceeds=exceeds)


def _no_worse_total(comparison: Comparison, keys: list[str], policy: Policy) -> pl.DataFrame:
    """Large claims drown any other difference in a loss, even that of predicting none."""
    request, units = comparison.request, comparison.units
    both = [(model, metric) for model in request.candidates for metric in (bias, _IMBALANCE)]
    pairs = [paired.Pair.of(request, metric, model) for model, metric in both]
    table = with_reason(paired.measure(units, pairs, keys, [0]), units.alpha)
    measured = table.with_columns(metric=pl.lit("bias")).collect(engine="in-memory")
    placed = _placed(
        measured, comparison, request.labels._replace(models=[m.name for m, _ in both])
    )
    biases, imbalances = (placed.gather_every(2, offset) for offset in (0, 1))
    to_share = PAIRED.total_weight / PAIRED.actual_size
    shares = biases.select(PAIRED.value * to_share, PAIRED.baseline_value * to_share)
    further = shares["value"].abs() - shares["baseline_value"].abs()
    tests = imbalances.with_columns(figure=further, bound=policy.total_margin)
    return _tested(tests, Rule.TOTAL, units.alpha, cautious_gap(0)).with_columns(shares)


def _imbalance(s: Sample) -> pl.Expr:
    """The bias over the MAE. It is 0 when the bias is, but one huge claim cannot make it noisy."""
    size = s.mean(s.error.abs())
    return pl.when(size == 0).then(0.0).otherwise(s.mean(s.error) / size)


_IMBALANCE = Metric(_imbalance, Traits(direction="zero", strict=True))


def _placed(table: pl.DataFrame, comparison: Comparison, labels: Labels) -> pl.DataFrame:
    ordered = table.sort(*(key for key in labels.keys if key in table), MODEL, nulls_last=True)
    return located(ordered.with_columns(note=comparison.note), labels)


def _beyond(margin: float) -> skewed_t.Estimate:
    """The gap to a loss that is larger than the baseline's by the margin."""
    grown, shrunk = cautious_gap(1 + margin), cautious_gap(1 - margin)
    is_positive = pl.when(_TO_LOSS * OLD >= 0)
    return skewed_t.Estimate(
        *(is_positive.then(a).otherwise(b) for a, b in zip(grown, shrunk, strict=True))
    )


def _tested(
    table: pl.DataFrame,
    rule: Rule,
    alpha: float,
    *estimates: skewed_t.Estimate,
    exceeds: pl.Expr = _FIGURE > _BOUND,
) -> pl.DataFrame:
    """A check fails if its figure exceeds its bound, and each estimate is significantly not 0."""
    rows, t = table.lazy().with_columns(t=pl.when(exceeds).then(math.inf).otherwise(0.0)), _T
    for estimate in estimates:  # as columns, because the statistic repeats each several times
        rows = rows.with_columns(**dict(zip(_ESTIMATE, estimate, strict=True)))
        _, transformed = skewed_t.Estimate(*map(pl.col, _ESTIMATE)).statistics()
        rows = rows.with_columns(t=pl.min_horizontal(t, transformed))
    p = skewed_t.p_value(t, t, PAIRED.degrees, PAIRED.n_units)
    rows = rows.with_columns(p_value=pl.when(REASON.is_null()).then(p))
    for stage in verdicts.adjusted(pl.col("model"), alpha, pl.lit(False)):
        rows = rows.with_columns(**stage)
    table = rows.collect(engine="in-memory")
    passed = pl.col("verdict").ne_missing("worse")
    named = {name: name for name in ("figure", "bound", "q_value", "note")}
    return checks(table, rule, passed=passed, **named, **_SHOWN)
