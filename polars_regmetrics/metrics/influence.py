"""Each row's influence on the metrics that rank. A segment's influences add up to 0."""

import polars as pl

from polars_regmetrics.formula.traits import SegmentRows


def on_roc_auc(rows: SegmentRows) -> pl.Expr:
    """DeLong's placement values, centred."""
    event = rows.actual == 1
    rows.require(event)
    rows.require(~event)
    positive, negative = rows.weight * event, rows.weight * ~event
    positives, negatives = rows.sum(positive), rows.sum(negative)
    beats = rows.below(rows.predicted, negative) / negatives
    beaten = 1 - rows.below(rows.predicted, positive) / positives
    area = rows.sum(positive * beats) / positives
    influence = positive / positives * (beats - area) + negative / negatives * (beaten - area)
    if rows.is_clustered:
        return influence
    # DeLong's variances have a degree of freedom less in each class.
    events, others = rows.sum(event), rows.sum(~event)
    peers, count = pl.when(event).then(events).otherwise(others), events + others
    return influence * (peers / (peers - 1.0) * (count - 1.0) / count).sqrt()


def on_spearman_r(rows: SegmentRows) -> pl.Expr:
    share = rows.share(rows.weight / rows.sum(rows.weight))
    x, y = rows.actual, rows.predicted
    a, b = rows.below(x, share) - 0.5, rows.below(y, share) - 0.5
    ab, aa, bb = (rows.sum(share * product) for product in (a * b, a * a, b * b))
    # A row acts through its own ranks, and by moving the ranks of the rows above it.
    on_ab = a * b - rows.below(x, share * b) - rows.below(y, share * a)
    on_aa = a * a - 2 * rows.below(x, share * a)
    on_bb = b * b - 2 * rows.below(y, share * b)
    effect = rows.share((on_ab - ab / 2 * (on_aa / aa + on_bb / bb)) / (aa * bb).sqrt())
    return share * (effect - rows.sum(share * effect))


def on_gini(rows: SegmentRows) -> pl.Expr:
    share = rows.share(rows.weight / rows.sum(rows.weight))
    centred = rows.share(rows.actual - rows.sum(share * rows.actual))
    covariances, effects = [], []
    for order in (rows.predicted, rows.actual):
        product = centred * (rows.below(order, share) - 0.5)
        covariances.append(rows.sum(share * product))
        # A row acts through its own rank, and by moving the ranks of the rows above it.
        effects.append(product - rows.below(order, share * centred))
    effect = rows.share(
        (effects[0] - covariances[0] / covariances[1] * effects[1]) / covariances[1]
    )
    return share * (effect - rows.sum(share * effect))
