"""A metric as a scorer for scikit-learn's model selection."""

import math
from typing import Any

lazy from sklearn.metrics import make_scorer

from polars_regmetrics.formula.metric import Metric, find


def scorer(metric: str | Metric[...], **options: object) -> Any:
    """A scorer for `cross_val_score` and `GridSearchCV`, in which greater is better.

    A loss is negated, and a metric that is best at zero gives minus its size. An undefined value
    is NaN. A metric of probabilities takes those of a classifier's second class.

    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.model_selection import cross_val_score
    >>> flown = rm.datasets.flights().drop_nulls()
    >>> x, y = flown.select("linear"), flown["air_time"]
    >>> cross_val_score(LinearRegression(), x, y, scoring=rm.scorer("wape"), cv=2).round(2)
    array([-0.07, -0.07])
    """
    chosen = (find(metric) if isinstance(metric, str) else metric).with_options(**options)
    _ = chosen.recipe  # a missing option is refused now, not in every fold
    if chosen.direction is None:
        raise ValueError(f"{chosen.name} has no direction, so it cannot rank models")
    is_probability = chosen.family == "probability"
    return make_scorer(
        _Score(chosen),
        greater_is_better=chosen.direction == "maximize",
        response_method=("predict_proba", "predict") if is_probability else "predict",
    )


class _Score:
    """A class, because a nested function could not be pickled for `n_jobs`."""

    def __init__(self, metric: Metric[...]) -> None:
        self.metric, self.__name__ = metric, metric.name

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
        value: Any = self.metric(y_true, y_pred, weight=sample_weight)
        if value is None:
            return math.nan
        return float(abs(value) if self.metric.direction == "zero" else value)
