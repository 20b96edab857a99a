"""Each metric alone: 10M rows, 1,000 groups, lazy `group_by`."""

import functools
import inspect

import numpy as np
import polarbearings as pb
import polars as pl
import polars_ds as pds
from sklearn.metrics import precision_recall_curve

import polars_regmetrics as rm
from benchmarks.core import grouped
from benchmarks.harness import check_same, predictions, versus

# Our name, with the same metric in polarbearings and in polars-ds.
SHARED = {
    "mse": (pb.mse, pds.query_l2),
    "mae": (pb.mae, pds.query_l1),
    "mape": (pb.mape, pds.query_mape),
    "smape": (pb.smape, lambda y, pred: 2 * pds.query_smape(y, pred)),
    "msle": (pb.mean_squared_log_error, pds.query_msle),
    "rmsle": (pb.root_mean_squared_log_error, None),
    "max_error": (pb.max_error, pds.query_l_inf),
    "median_ae": (pb.median_absolute_error, None),
    "huber": (pb.huber_loss, None),
    "log_cosh": (pb.log_cosh_loss, pds.query_log_cosh),
    "pinball": (pb.mean_pinball_loss, None),
    "poisson_deviance": (pb.mean_poisson_deviance, None),
    "gamma_deviance": (pb.mean_gamma_deviance, None),
    "tweedie_deviance": (functools.partial(pb.mean_tweedie_deviance, power=1.3), None),
    "r2": (pb.r2_score, pds.query_r2),
    "explained_variance": (pb.explained_variance_score, None),
    "d2_tweedie": (pb.d2_tweedie_score, None),
    "d2_absolute_error": (pb.d2_absolute_error_score, None),
    "d2_pinball": (pb.d2_pinball_score, None),
    "brier": (pb.brier_score, None),
    "log_loss": (pb.log_loss, pds.query_log_loss),
    "roc_auc": (pb.roc_auc, pds.query_roc_auc),
    "accuracy": (pb.accuracy, None),
    "precision": (pb.precision, None),
    "recall": (pb.recall, None),
    "specificity": (pb.specificity, None),
    "f1": (pb.f1_score, None),
}
METRICS = {name: getattr(rm, name) for name in SHARED}
METRICS["tweedie_deviance"] = rm.tweedie_deviance.with_options(power=1.3)


def with_probabilities(frame: pl.DataFrame) -> pl.DataFrame:
    chance = pl.col("pred") / (pl.col("pred") + 100)
    event = pl.lit(np.random.default_rng(1).random(frame.height)) < chance
    return frame.with_columns(y=event.cast(pl.UInt32), pred=chance)


def one(frame: pl.DataFrame, name: str, weight: str | None) -> None:
    bearings, ds = SHARED[name]
    theirs = {}
    if weight is None:
        theirs = {"polarbearings": bearings("y", "pred")} | (
            {"polars-ds": ds("y", "pred")} if ds else {}
        )
    elif "weight" in inspect.signature(bearings).parameters:
        theirs = {"polarbearings": bearings("y", "pred", weight=weight)}
    ours = METRICS[name]("y", "pred", weight=weight)
    if theirs:
        versus(
            f"`{name}`",
            {"weighted" if weight else "unweighted": lambda: grouped(frame, ours)},
            {peer: functools.partial(grouped, frame, e) for peer, e in theirs.items()},
        )


def together(frame: pl.DataFrame, names: list[str], label: str) -> None:
    theirs = [SHARED[name][0]("y", "pred").alias(name) for name in names]
    metrics = [METRICS[name] for name in names]
    versus(
        f"all {len(names)} {label} metrics",
        {"`evaluate`": lambda: rm.evaluate(frame, "y", "pred", by="g", metrics=metrics)},
        {"polarbearings": lambda: grouped(frame, theirs)},
    )


def cutpoints() -> None:
    frame = with_probabilities(predictions(1_000_000, 100))
    pandas = frame.to_pandas()

    def curves() -> list[np.ndarray]:
        return [precision_recall_curve(d["y"], d["pred"])[0][:-1] for _, d in pandas.groupby("g")]

    versus(
        "1M rows, 100 groups",
        {"`cutpoints`": lambda: rm.cutpoints(frame, "y", "pred", by="g")},
        {"scikit-learn": curves},
        lambda ours, theirs: check_same(ours["precision"], np.concatenate(theirs)),
    )


def run() -> None:
    frame = predictions(10_000_000, 1_000)
    for label, rows in (("regression", frame), ("probability", with_probabilities(frame))):
        wanted = label == "probability"
        names = [n for n, metric in METRICS.items() if (metric.family == "probability") == wanted]
        for name in names:
            one(rows, name, None)
            one(rows, name, "w")
        together(rows, names, label)
    cutpoints()
