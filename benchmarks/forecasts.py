"""Backtests of 30,000 series × 28 steps × 3 models, and ensembles."""

import numpy as np
import polars as pl
import scoringrules
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

import polars_regmetrics as rm
from benchmarks.harness import check_same, versus

MODELS, LEVELS = ["ETS", "Naive", "Theta"], [50, 80, 90, 95]


def series(steps: range, rng: np.random.Generator) -> pl.DataFrame:
    ids = pl.DataFrame({"unique_id": [f"item_{i:05}" for i in range(30_000)]})
    rows = ids.join(pl.DataFrame({"ds": steps}), how="cross", maintain_order="left_right")
    return rows.with_columns(pl.col("ds").cast(pl.Date), y=rng.gamma(9, 10, rows.height))


def same_scores(ours: pl.DataFrame, theirs: pl.DataFrame) -> None:
    for (name,), rows in theirs.group_by("metric"):
        own = {"scaled_crps": "wql", "winkler_score": "interval_score"}
        column = own.get(name.removesuffix("_level80"), name.removesuffix("_level80"))
        check_same(ours[column].to_numpy(), rows.sort("unique_id").select(MODELS).to_numpy(), 1e-10)


def run() -> None:
    rng = np.random.default_rng(0)
    train, test = series(range(200), rng), series(range(200, 228), rng)
    for model in MODELS:
        point = test["y"] * rng.lognormal(0, 0.2, test.height)
        bounds = {
            f"{model}-{side}-{level}": point * (1 + sign * level / 300)
            for level in LEVELS
            for side, sign in (("lo", -1), ("hi", 1))
        }
        test = test.with_columns(point.alias(model), **bounds)
    models = rm.find_forecasts(test)

    def ours(rows: pl.DataFrame, *metrics: object) -> pl.DataFrame:
        return rm.evaluate(rows, "y", models, by="unique_id", metrics=metrics)

    at_80 = [metric.with_options(level=0.8) for metric in (rm.coverage, rm.interval_score)]
    versus(
        "coverage and Winkler's score",
        {"`evaluate`": lambda: ours(test, *at_80)},
        {
            "utilsforecast": lambda: evaluate(
                test, [losses.coverage, losses.winkler_score], MODELS, level=[80]
            )
        },
        same_scores,
    )
    versus(
        "scaled CRPS of eight quantiles",
        {"`evaluate`": lambda: ours(test, rm.wql)},
        {"utilsforecast": lambda: evaluate(test, [losses.scaled_crps], MODELS, level=LEVELS)},
        same_scores,
    )

    def scaled(train: pl.DataFrame) -> pl.DataFrame:
        rows = rm.add_scales(test, train, "y", series="unique_id", time="ds", season=7)
        return ours(rows, rm.mase, rm.rmsse)

    def their_scaled(train: pl.DataFrame) -> pl.DataFrame:
        return pl.concat(
            loss(test, MODELS, 7, train).with_columns(metric=pl.lit(loss.__name__))
            for loss in (losses.mase, losses.rmsse)
        )

    versus(
        "MASE and RMSSE from 6M sorted rows",
        {"`add_scales` and `evaluate`": lambda: scaled(train)},
        {"utilsforecast": lambda: their_scaled(train)},
        same_scores,
    )
    shuffled = train.sample(fraction=1, shuffle=True, seed=0)
    versus(
        "the same from shuffled rows",
        {"`add_scales` and `evaluate`": lambda: scaled(shuffled)},
        {"utilsforecast after a sort": lambda: their_scaled(shuffled.sort("unique_id", "ds"))},
        same_scores,
    )
    actual, members = rng.normal(size=500_000), rng.normal(size=(500_000, 50))
    frame, model = pl.DataFrame({"y": actual, "members": members}), rm.Ensemble("members")
    versus(
        "CRPS of 500,000 ensembles of 50",
        {
            "`evaluate`": lambda: rm.evaluate(frame, "y", model, metrics="crps"),
            "a lazy expression": lambda: frame.lazy().select(rm.crps("y", model)).collect(),
            "an eager expression": lambda: frame.select(rm.crps("y", model)),
            "arrays": lambda: rm.crps(actual, rm.Ensemble(members)),
        },
        {
            "scoringrules": lambda: scoringrules.crps_ensemble(
                actual, members, backend="numpy"
            ).mean()
        },
    )
