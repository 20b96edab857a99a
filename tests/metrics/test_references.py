"""Agreement with scikit-learn, SciPy, statsmodels and utilsforecast on clean data."""

import functools

import numpy as np
import polars as pl
import pytest
import scipy.stats
import statsmodels.api as sm
from sklearn import metrics as sk
from utilsforecast import losses

import polars_regmetrics as rm
from tests.support import clean, close_to, each_weighting


def at_half(score, **options):
    return lambda y, p, sample_weight: score(y, p >= 0.5, sample_weight=sample_weight, **options)


SCIKIT_LEARN = [
    (rm.mse, sk.mean_squared_error),
    (rm.rmse, sk.root_mean_squared_error),
    (rm.mae, sk.mean_absolute_error),
    (rm.mape, sk.mean_absolute_percentage_error),
    (rm.r2, sk.r2_score),
    (rm.explained_variance, sk.explained_variance_score),
    (rm.max_error, lambda y, p, sample_weight: sk.max_error(y, p)),
    (rm.median_ae, sk.median_absolute_error),
    (rm.msle, sk.mean_squared_log_error),
    (rm.rmsle, sk.root_mean_squared_log_error),
    (rm.poisson_deviance, sk.mean_poisson_deviance),
    (rm.gamma_deviance, sk.mean_gamma_deviance),
    (rm.d2_absolute_error, sk.d2_absolute_error_score),
    *(
        (ours.with_options(quantile=share), functools.partial(theirs, alpha=share))
        for ours, theirs in (
            (rm.pinball, sk.mean_pinball_loss),
            (rm.d2_pinball, sk.d2_pinball_score),
        )
        for share in (0.1, 0.5, 0.75)
    ),
    *(
        (ours.with_options(power=power), functools.partial(theirs, power=power))
        for ours, theirs in (
            (rm.tweedie_deviance, sk.mean_tweedie_deviance),
            (rm.d2_tweedie, sk.d2_tweedie_score),
        )
        for power in (-1, 0, 1, 1.5, 2, 3)
    ),
    (rm.brier, sk.brier_score_loss),
    (rm.log_loss, sk.log_loss),
    (rm.roc_auc, sk.roc_auc_score),
    (rm.accuracy, at_half(sk.accuracy_score)),
    (rm.precision, at_half(sk.precision_score)),
    (rm.recall, at_half(sk.recall_score)),
    (rm.specificity, at_half(sk.recall_score, pos_label=0)),
    (rm.f1, at_half(sk.f1_score)),
]


@each_weighting
@pytest.mark.parametrize(
    ("metric", "reference"), SCIKIT_LEARN, ids=[repr(m) for m, _ in SCIKIT_LEARN]
)
def test_scikit_learn(metric, reference, weight):
    frame = clean()
    columns = ("event", "chance") if metric.family == "probability" else ("y", "pred")
    weights = frame[weight].to_numpy() if weight else None
    right = close_to(
        reference(*(frame[c].to_numpy() for c in columns), sample_weight=weights), 1e-12, 0
    )
    assert frame.select(metric(*columns, weight=weight)).item() == right
    assert rm.evaluate(frame, *columns, metrics=metric, weight=weight)[metric.name].item() == right


def test_scipy():
    frame = clean().with_columns(pl.col("y", "pred").round())
    y, pred, w = frame["y", "pred", "w"].to_numpy().T
    covariance = np.cov(y, pred, aweights=w)
    right = [
        scipy.stats.pearsonr(y, pred).statistic,
        scipy.stats.spearmanr(y, pred).statistic,
        scipy.special.huber(1, pred - y).mean(),
        covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]),
    ]
    ours = [m("y", "pred") for m in (rm.pearson_r, rm.spearman_r, rm.huber)]
    found = frame.select(*ours, weighted=rm.pearson_r("y", "pred", weight="w"))
    assert list(found.row(0)) == close_to(right, 1e-12, 0)


@each_weighting
def test_statsmodels(weight):
    frame = clean()
    features = sm.add_constant(frame["other", "day"].to_numpy())
    fit = sm.WLS(frame["y"].to_numpy(), features, frame[weight].to_numpy() if weight else 1.0).fit()
    criteria = [m.with_options(convention="statsmodels") for m in (rm.aic, rm.bic)]
    metrics = ["sse", "ssr", "sst", "r2", "adj_r2", *criteria]
    summary = rm.summary(
        "y", pl.lit(fit.fittedvalues), metrics=metrics, weight=weight, n_features=2
    )
    right = [fit.ssr, fit.ess, fit.centered_tss, fit.rsquared, fit.rsquared_adj, fit.aic, fit.bic]
    assert list(frame.select(summary).item().values()) == close_to(right, 1e-12, 0)


def test_the_forecasting_recipe_agrees_with_utilsforecast():
    series = clean().select("y", "pred", unique_id="g", ds=pl.int_range(pl.len()).over("g"))
    train, test = series.filter(pl.col("ds") < 70), series.filter(pl.col("ds") >= 70)
    step = pl.col("y").sort_by("ds").diff(7)
    scales = train.group_by("unique_id").agg(
        absolute=step.abs().mean(), squared=step.pow(2).mean().sqrt()
    )
    metrics = [rm.mase.with_options(scale="absolute"), rm.rmsse.with_options(scale="squared")]
    table = rm.evaluate(
        test.join(scales, on="unique_id"), "y", "pred", by="unique_id", metrics=metrics
    )
    for name in ("mase", "rmsse"):
        history = train.drop("pred").sort("unique_id", "ds").to_pandas()
        right = getattr(losses, name)(test.to_pandas(), ["pred"], 7, history)
        assert table[name].mean() == close_to(right["pred"].mean(), 1e-12, 0)


@each_weighting
@pytest.mark.parametrize("by", [None, "g"])
def test_many_batches_of_which_some_are_all_null(weight, by):
    row = pl.int_range(pl.len())
    frame = clean(400_000).with_columns(
        pl.when(~row.is_between(0, 150_000), row % 5 > 0).then("pred"), w=pl.col("w") ** 6
    )
    rows = frame.drop_nulls().filter(g="a") if by else frame.drop_nulls()
    weights = rows[weight] if weight else None
    references = {"r2": sk.r2_score, "explained_variance": sk.explained_variance_score}
    right = [f(rows["y"], rows["pred"], sample_weight=weights) for f in references.values()]
    summary = rm.summary("y", "pred", metrics=list(references), weight=weight)
    query = frame.lazy().group_by(by).agg(summary).sort(by) if by else frame.lazy().select(summary)
    assert list(query.collect()["summary"][0].values()) == close_to(right)
    for data in (frame, frame.lazy()):
        table = rm.evaluate(data, "y", "pred", by=by, metrics=list(references), weight=weight)
        assert list(table.lazy().collect().row(0)[-2:]) == close_to(right)
