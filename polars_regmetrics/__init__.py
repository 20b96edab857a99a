"""Regression metrics for Polars. Importing the package registers `pl.Expr.reg`.

What expressions do not need is imported lazily, which keeps the import quick.
"""

from polars_regmetrics import datasets
from polars_regmetrics.formula.distributions import Ensemble, Interval, Normal, Quantiles
from polars_regmetrics.formula.metric import Metric, metric
from polars_regmetrics.formula.prediction import Prediction
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.metrics.correlation import ccc, gini, pearson_r, spearman_r
from polars_regmetrics.metrics.criteria import aic, aicc, bic
from polars_regmetrics.metrics.descriptive import actual_mean, count, predicted_mean, ssr, sst
from polars_regmetrics.metrics.deviance import (
    d2_absolute_error,
    d2_pinball,
    d2_tweedie,
    gamma_deviance,
    pinball,
    poisson_deviance,
    tweedie_deviance,
)
from polars_regmetrics.metrics.distribution import (
    coverage,
    crossing_rate,
    crps,
    interval_score,
    interval_width,
    wql,
)
from polars_regmetrics.metrics.error import (
    bias,
    error_quantile,
    huber,
    log_cosh,
    mae,
    max_error,
    median_ae,
    mse,
    rmse,
    sse,
    within,
)
from polars_regmetrics.metrics.fit import adj_r2, explained_variance, multiple_r, r2
from polars_regmetrics.metrics.probability import (
    accuracy,
    brier,
    f1,
    log_loss,
    precision,
    recall,
    roc_auc,
    specificity,
)
from polars_regmetrics.metrics.relative import (
    mape,
    median_ape,
    msle,
    nrmse,
    relative_bias,
    rmsle,
    smape,
    wape,
)
from polars_regmetrics.metrics.summary import SUMMARY, summary
from polars_regmetrics.metrics.yardstick import mase, rmsse, skill
from polars_regmetrics.namespace import RegNamespace
lazy from polars_regmetrics import distributed
lazy from polars_regmetrics import plot as plot
lazy from polars_regmetrics.finder.weak_segments import weak_segments
lazy from polars_regmetrics.forecasts.naming import find_forecasts
lazy from polars_regmetrics.forecasts.scales import add_scales
lazy from polars_regmetrics.gating.gate import GateResult, gate
lazy from polars_regmetrics.monitoring.drift import drift
lazy from polars_regmetrics.monitoring.explain_change import explain_change
lazy from polars_regmetrics.reporting.report import Report, report
lazy from polars_regmetrics.scikit_learn import scorer
lazy from polars_regmetrics.selection.fit import StepwiseFit
lazy from polars_regmetrics.selection.stepwise import stepwise
lazy from polars_regmetrics.sources import scan
lazy from polars_regmetrics.sources.pairing import pair
lazy from polars_regmetrics.states.operations import accumulate, finalize, merge
lazy from polars_regmetrics.states.trailing import trailing
lazy from polars_regmetrics.tables.calibration import calibration
lazy from polars_regmetrics.tables.catalogue import catalogue
lazy from polars_regmetrics.tables.compare import compare
lazy from polars_regmetrics.tables.coverage_curve import coverage_curve
lazy from polars_regmetrics.tables.cutpoints import cutpoints
lazy from polars_regmetrics.tables.error_histogram import error_histogram
lazy from polars_regmetrics.tables.evaluate import evaluate
lazy from polars_regmetrics.tables.leaderboard import leaderboard
lazy from polars_regmetrics.tables.worst_rows import worst_rows

# `plot` is left out, or `import *` and `help` would need its extra.
__all__ = [
    "SUMMARY",
    "Ensemble",
    "GateResult",
    "Interval",
    "Metric",
    "Normal",
    "Prediction",
    "Quantiles",
    "RegNamespace",
    "Report",
    "Sample",
    "StepwiseFit",
    "accumulate",
    "accuracy",
    "actual_mean",
    "add_scales",
    "adj_r2",
    "aic",
    "aicc",
    "bias",
    "bic",
    "brier",
    "calibration",
    "catalogue",
    "ccc",
    "compare",
    "count",
    "coverage",
    "coverage_curve",
    "crossing_rate",
    "crps",
    "cutpoints",
    "d2_absolute_error",
    "d2_pinball",
    "d2_tweedie",
    "datasets",
    "distributed",
    "drift",
    "error_histogram",
    "error_quantile",
    "evaluate",
    "explain_change",
    "explained_variance",
    "f1",
    "finalize",
    "find_forecasts",
    "gamma_deviance",
    "gate",
    "gini",
    "huber",
    "interval_score",
    "interval_width",
    "leaderboard",
    "log_cosh",
    "log_loss",
    "mae",
    "mape",
    "mase",
    "max_error",
    "median_ae",
    "median_ape",
    "merge",
    "metric",
    "mse",
    "msle",
    "multiple_r",
    "nrmse",
    "pair",
    "pearson_r",
    "pinball",
    "poisson_deviance",
    "precision",
    "predicted_mean",
    "r2",
    "recall",
    "relative_bias",
    "report",
    "rmse",
    "rmsle",
    "rmsse",
    "roc_auc",
    "scan",
    "scorer",
    "skill",
    "smape",
    "spearman_r",
    "specificity",
    "sse",
    "ssr",
    "sst",
    "stepwise",
    "summary",
    "trailing",
    "tweedie_deviance",
    "wape",
    "weak_segments",
    "within",
    "worst_rows",
    "wql",
]


def __dir__() -> list[str]:
    return __all__
