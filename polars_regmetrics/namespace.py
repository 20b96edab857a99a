"""The `.reg` namespace of Polars expressions."""

from typing import TYPE_CHECKING

import polars as pl

from polars_regmetrics.checks import suggestion
from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.formula.metric import CUSTOM, Namespace, known_metrics
from polars_regmetrics.formula.metric_set import IntoMetrics
from polars_regmetrics.formula.prediction import IntoPrediction
from polars_regmetrics.metrics import (
    correlation,
    criteria,
    descriptive,
    deviance,
    distribution,
    error,
    fit,
    probability,
    relative,
    yardstick,
)
from polars_regmetrics.metrics.summary import summary


@pl.api.register_expr_namespace("reg")
class RegNamespace(Namespace):
    """Metrics that judge a prediction of this expression: `pl.col("y").reg.rmse("pred")`."""

    count = descriptive.count
    actual_mean = descriptive.actual_mean
    predicted_mean = descriptive.predicted_mean
    ssr = descriptive.ssr
    sst = descriptive.sst

    sse = error.sse
    mse = error.mse
    rmse = error.rmse
    mae = error.mae
    bias = error.bias
    max_error = error.max_error
    median_ae = error.median_ae
    error_quantile = error.error_quantile
    within = error.within
    huber = error.huber
    log_cosh = error.log_cosh

    mape = relative.mape
    wape = relative.wape
    smape = relative.smape
    median_ape = relative.median_ape
    msle = relative.msle
    rmsle = relative.rmsle
    nrmse = relative.nrmse
    relative_bias = relative.relative_bias

    r2 = fit.r2
    multiple_r = fit.multiple_r
    explained_variance = fit.explained_variance
    adj_r2 = fit.adj_r2

    aic = criteria.aic
    aicc = criteria.aicc
    bic = criteria.bic

    pearson_r = correlation.pearson_r
    spearman_r = correlation.spearman_r
    ccc = correlation.ccc
    gini = correlation.gini

    pinball = deviance.pinball
    poisson_deviance = deviance.poisson_deviance
    gamma_deviance = deviance.gamma_deviance
    tweedie_deviance = deviance.tweedie_deviance
    d2_absolute_error = deviance.d2_absolute_error
    d2_pinball = deviance.d2_pinball
    d2_tweedie = deviance.d2_tweedie

    coverage = distribution.coverage
    interval_width = distribution.interval_width
    interval_score = distribution.interval_score
    crps = distribution.crps
    wql = distribution.wql
    crossing_rate = distribution.crossing_rate

    skill = yardstick.skill
    mase = yardstick.mase
    rmsse = yardstick.rmsse

    brier = probability.brier
    log_loss = probability.log_loss
    roc_auc = probability.roc_auc
    accuracy = probability.accuracy
    precision = probability.precision
    recall = probability.recall
    specificity = probability.specificity
    f1 = probability.f1

    def summary(
        self,
        predicted: IntoPrediction,
        *,
        metrics: IntoMetrics | None = None,
        weight: IntoColumn | None = None,
        n_features: IntoColumn | None = None,
    ) -> pl.Expr:
        return summary(
            self.actual, predicted, metrics=metrics, weight=weight, n_features=n_features
        )

    if not TYPE_CHECKING:  # or type checkers would accept any misspelt metric

        def __getattr__(self, name):
            if name in CUSTOM:
                return CUSTOM[name].__get__(self)
            hint = suggestion(name, known_metrics())
            raise AttributeError(f".reg has no metric {name!r}; {hint}")


RegNamespace.summary.__doc__ = summary.__doc__
