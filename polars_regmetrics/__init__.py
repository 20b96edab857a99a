"""Regression metrics for Polars. Importing the package registers `pl.Expr.reg`."""

import importlib
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    import polars_regmetrics.distributed as distributed
    from polars_regmetrics import plot as plot
    from polars_regmetrics.finder.weak_segments import weak_segments
    from polars_regmetrics.forecasts.naming import find_forecasts
    from polars_regmetrics.forecasts.scales import add_scales
    from polars_regmetrics.reporting.report import Report, report
    from polars_regmetrics.scikit_learn import scorer
    from polars_regmetrics.selection.fit import StepwiseFit
    from polars_regmetrics.selection.stepwise import stepwise
    from polars_regmetrics.sources import scan
    from polars_regmetrics.states.drift import drift
    from polars_regmetrics.states.operations import accumulate, finalize, merge
    from polars_regmetrics.states.trailing import trailing
    from polars_regmetrics.tables.calibration import calibration
    from polars_regmetrics.tables.catalogue import catalogue
    from polars_regmetrics.tables.compare import compare
    from polars_regmetrics.tables.coverage_curve import coverage_curve
    from polars_regmetrics.tables.cutpoints import cutpoints
    from polars_regmetrics.tables.error_histogram import error_histogram
    from polars_regmetrics.tables.evaluate import evaluate
    from polars_regmetrics.tables.gate import GateResult, gate
    from polars_regmetrics.tables.leaderboard import leaderboard
    from polars_regmetrics.tables.worst_rows import worst_rows
else:
    # What expressions do not need is loaded on first use, which keeps the import quick.
    _HOMES = {
        "StepwiseFit": "selection.fit",
        "stepwise": "selection.stepwise",
        "find_forecasts": "forecasts.naming",
        "add_scales": "forecasts.scales",
        "coverage_curve": "tables.coverage_curve",
        "leaderboard": "tables.leaderboard",
        "drift": "states.drift",
        "trailing": "states.trailing",
        "weak_segments": "finder.weak_segments",
        "worst_rows": "tables.worst_rows",
        "report": "reporting.report",
        "Report": "reporting.report",
        "scorer": "scikit_learn",
        "scan": "sources",
        "calibration": "tables.calibration",
        "catalogue": "tables.catalogue",
        "compare": "tables.compare",
        "cutpoints": "tables.cutpoints",
        "evaluate": "tables.evaluate",
        "gate": "tables.gate",
        "GateResult": "tables.gate",
        "error_histogram": "tables.error_histogram",
        "accumulate": "states.operations",
        "finalize": "states.operations",
        "merge": "states.operations",
    }

    def __getattr__(name):
        if name in ("distributed", "plot"):
            return importlib.import_module(f"{__name__}.{name}")
        if name in _HOMES:
            return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__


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
