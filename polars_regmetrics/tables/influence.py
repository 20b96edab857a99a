"""Each row's influence on the metrics that rank, which stands in for leaving it out."""

from collections.abc import Callable, Sequence

import polars as pl

from polars_regmetrics.core.order import weight_below
from polars_regmetrics.core.statistics import Statistic
from polars_regmetrics.metrics.correlation import spearman_r
from polars_regmetrics.metrics.probability import roc_auc
from polars_regmetrics.tables.inputs import within
from polars_regmetrics.tables.plan import Plan, Subject


class _Segment:
    """Row-level columns that look at the row's whole segment."""

    def __init__(self, plan: Plan, subject: Subject, keys: Sequence[str]) -> None:
        self._plan, self._keys = plan, keys
        self.actual, self.predicted = map(subject.rows.keep, subject.inputs)
        self.weight = subject.rows.weighted(pl.lit(1.0))

    def sum(self, term: pl.Expr) -> pl.Expr:
        return self._plan.share(within(term.sum(), self._keys))

    def below(self, term: pl.Expr, weight: pl.Expr) -> pl.Expr:
        return self._plan.share(within(weight_below(term, weight), self._keys))

    def replicate(self, influence: pl.Expr) -> pl.Expr:
        """Influences add up to 0, so their sum without a unit is minus that unit's."""
        return pl.col(self._plan.record(Statistic("sum", (self._plan.share(influence),))))


def _delong(plan: Plan, subject: Subject, keys: Sequence[str], clustered: bool) -> pl.Expr:
    segment = _Segment(plan, subject, keys)
    event = segment.actual == 1
    positive, negative = segment.weight * event, segment.weight * ~event
    positives, negatives = segment.sum(positive), segment.sum(negative)
    beats = segment.below(segment.predicted, negative) / negatives
    beaten = 1 - segment.below(segment.predicted, positive) / positives
    area = segment.sum(positive * beats) / positives
    influence = positive / positives * (beats - area) + negative / negatives * (beaten - area)
    if not clustered:  # DeLong's variances have a degree of freedom less in each class
        peers = pl.when(event).then(segment.sum(event)).otherwise(segment.sum(~event))
        rows = segment.sum(subject.rows.counts)
        influence *= (peers / (peers - 1.0) * (rows - 1.0) / rows).sqrt()
    both_classes_remain = (pl.col(plan.count(event)) > 0) & (pl.col(plan.count(~event)) > 0)
    return pl.when(both_classes_remain).then(segment.replicate(influence))


def _spearman(plan: Plan, subject: Subject, keys: Sequence[str], clustered: bool) -> pl.Expr:
    segment = _Segment(plan, subject, keys)
    share = plan.share(segment.weight / segment.sum(segment.weight))
    x, y = segment.actual, segment.predicted
    a, b = segment.below(x, share) - 0.5, segment.below(y, share) - 0.5
    ab, aa, bb = (segment.sum(share * product) for product in (a * b, a * a, b * b))
    # A row acts through its own ranks, and by moving the ranks of the rows above it.
    on_ab = a * b - segment.below(x, share * b) - segment.below(y, share * a)
    on_aa = a * a - 2 * segment.below(x, share * a)
    on_bb = b * b - 2 * segment.below(y, share * b)
    effect = plan.share((on_ab - ab / 2 * (on_aa / aa + on_bb / bb)) / (aa * bb).sqrt())
    return segment.replicate(share * (effect - segment.sum(share * effect)))


INFLUENCE: dict[object, Callable[[Plan, Subject, Sequence[str], bool], pl.Expr]] = {
    roc_auc.formula: _delong,
    spearman_r.formula: _spearman,
}
