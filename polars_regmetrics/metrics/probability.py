"""Models of an actual that is 0 or 1. Any other actual is NaN.

A prediction at or above the cutpoint is positive. A share of no rows is null.
"""

import polars as pl

from polars_regmetrics.checks import check_number
from polars_regmetrics.formula.metric import built_in
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.metrics import influence
from polars_regmetrics.metrics.shared import LOSS, SHARE, nonzero


@built_in("probability", direction="minimize", range=SHARE, strict=True, elicits_mean=True)
def brier(s: Sample) -> pl.Expr:
    """Brier score: `mean(e²)`, for probabilities from 0 to 1.

    >>> df = pl.DataFrame({"y": [0, 0, 1, 1, 1], "pred": [0.1, 0.6, 0.4, 0.7, 0.9]})
    >>> round(df.select(pl.col("y").reg.brier("pred")).item(), 3)
    0.166
    """
    _check_probabilities(s)
    return s.mean(s.error**2).clip(0, 1)


@built_in("probability", direction="minimize", range=LOSS, strict=True, elicits_mean=True)
def log_loss(s: Sample) -> pl.Expr:
    """Log loss: `mean(−ln(the probability given to what happened))`.

    It is infinite if something happened that was given the probability 0.

    >>> df = pl.DataFrame({"y": [0, 0, 1, 1, 1], "pred": [0.1, 0.6, 0.4, 0.7, 0.9]})
    >>> df.select(pl.col("y").reg.log_loss("pred")).item()
    0.4799...
    """
    _check_probabilities(s)
    given = pl.when(s.actual == 1).then(s.predicted).otherwise(1 - s.predicted)
    return s.mean(given.log().abs())


@built_in(
    "probability", direction="maximize", range=SHARE, strict=True, influence=influence.on_roc_auc
)
def roc_auc(s: Sample) -> pl.Expr:
    """Area under the ROC curve: `P(a positive is predicted above a negative)`, ties counting half.

    >>> df = pl.DataFrame({"y": [0, 0, 1, 1, 1], "pred": [0.1, 0.6, 0.4, 0.7, 0.9]})
    >>> df.select(pl.col("y").reg.roc_auc("pred")).item()
    0.8333...
    """
    event = _event(s)
    mean_rank = s.mean(s.rank(s.predicted) * event) / nonzero(s.mean(event))
    return (0.5 + (mean_rank - 0.5) / nonzero(s.mean(~event))).clip(0, 1)


@built_in("probability", direction="maximize", range=SHARE, is_share=True)
def accuracy(s: Sample, *, cutpoint: float = 0.5) -> pl.Expr:
    """The share of rows in the right class: `(tp + tn) / n`.

    >>> df = pl.DataFrame({"y": [0, 0, 1, 1, 1], "pred": [0.1, 0.6, 0.4, 0.7, 0.9]})
    >>> df.select(pl.col("y").reg.accuracy("pred")).item()
    0.6
    """
    return s.mean(_event(s) == _positive(s, cutpoint))


@built_in("probability", direction="maximize", range=SHARE)
def precision(s: Sample, *, cutpoint: float = 0.5) -> pl.Expr:
    """The share of predicted positives that are right: `tp / (tp + fp)`.

    >>> df = pl.DataFrame({"y": [0, 0, 1, 1, 1], "pred": [0.1, 0.6, 0.4, 0.7, 0.9]})
    >>> df.select(pl.col("y").reg.precision("pred")).item()
    0.6666...
    """
    return s.mean(pl.when(_positive(s, cutpoint)).then(_event(s)))


@built_in("probability", direction="maximize", range=SHARE)
def recall(s: Sample, *, cutpoint: float = 0.5) -> pl.Expr:
    """The share of actual positives that are found: `tp / (tp + fn)`.

    >>> df = pl.DataFrame({"y": [0, 0, 1, 1, 1], "pred": [0.1, 0.6, 0.4, 0.7, 0.9]})
    >>> df.select(pl.col("y").reg.recall("pred")).item()
    0.6666...
    """
    return s.mean(pl.when(_event(s)).then(_positive(s, cutpoint)))


@built_in("probability", direction="maximize", range=SHARE)
def specificity(s: Sample, *, cutpoint: float = 0.5) -> pl.Expr:
    """The share of actual negatives that are cleared: `tn / (tn + fp)`.

    >>> df = pl.DataFrame({"y": [0, 0, 1, 1, 1], "pred": [0.1, 0.6, 0.4, 0.7, 0.9]})
    >>> df.select(pl.col("y").reg.specificity("pred")).item()
    0.5
    """
    return s.mean(pl.when(~_event(s)).then(~_positive(s, cutpoint)))


@built_in("probability", direction="maximize", range=SHARE)
def f1(s: Sample, *, cutpoint: float = 0.5) -> pl.Expr:
    """The harmonic mean of precision and recall: `2tp / (2tp + fp + fn)`.

    >>> df = pl.DataFrame({"y": [0, 0, 1, 1, 1], "pred": [0.1, 0.6, 0.4, 0.7, 0.9]})
    >>> df.select(pl.col("y").reg.f1("pred")).item()
    0.6666...
    """
    event, positive = _event(s), _positive(s, cutpoint)
    overlap = s.mean(pl.when(event | positive).then(event & positive))
    return 2 * overlap / (1 + overlap)


def is_binary(actual: pl.Expr) -> pl.Expr:
    return (actual == 0) | (actual == 1)


def _event(s: Sample) -> pl.Expr:
    s.domain(is_binary(s.actual))
    return s.actual == 1


def _positive(s: Sample, cutpoint: float) -> pl.Expr:
    check_number("cutpoint", cutpoint)
    return s.predicted >= cutpoint


def _check_probabilities(s: Sample) -> None:
    s.domain(is_binary(s.actual) & s.predicted.is_between(0, 1))
