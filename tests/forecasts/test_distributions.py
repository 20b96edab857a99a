"""Intervals, quantiles, normal distributions and ensembles, wherever a prediction goes."""

import math
import random

import numpy as np
import polars as pl
import pytest
import scoringrules
from scipy import stats

import polars_regmetrics as rm
from tests.forecasts.oracle import CASES, KINDS, expected
from tests.support import assert_same, close_to, configured, each_weighting, streams


def dirty():
    rng, rows = random.Random(1), []
    for group in range(60):
        odd = rng.choice([[], [], [None], [None, math.nan, -1.0]])

        def draw(odd=odd):
            return rng.choice(odd) if odd and rng.random() < 0.1 else rng.randint(0, 8) / 2

        for _ in range(rng.choice([1, 2, 5, 9])):
            members = [draw() for _ in range(rng.choice([0, 1, 2, 3, 4, 4, 8]))]
            row = {name: draw() for name in ("y", "a", "b", "c", "sd", "w")}
            rows.append(row | {"g": group, "members": members if rng.random() < 0.95 else None})
    return pl.DataFrame(rows, schema_overrides={"members": pl.List(pl.Float64)})


DIRTY = dirty()
RNG = np.random.default_rng(0)
MEAN, SD = RNG.normal(50, 10, 900), RNG.uniform(1, 3, 900)
Y, MEMBERS = RNG.normal(MEAN, SD), RNG.normal(MEAN[:, None], SD[:, None], (900, 11))
CLEAN = pl.DataFrame({"y": Y, "mean": MEAN, "sd": SD, "members": MEMBERS})


def interval(stretch, level=0.8):
    half = pl.col("sd") * stats.norm.ppf(0.5 + level / 2) * stretch
    return rm.Interval(pl.col("mean") - half, pl.col("mean") + half, level)


@pytest.mark.parametrize(("name", "options"), CASES)
@pytest.mark.parametrize("kind", KINDS)
@each_weighting
def test_every_context_gives_the_exact_value(kind, name, options, weight):
    model, metric = KINDS[kind], configured(name, options)
    groups = (DIRTY if weight else DIRTY.with_columns(w=1.0)).partition_by("g")
    right = close_to([expected(kind, name, group.to_dicts(), **options) for group in groups])
    value = metric("y", model, weight=weight)
    query = DIRTY.lazy().group_by("g").agg(value)
    assert streams(query)
    arguments = {"by": "g", "weight": weight, "metrics": metric}
    states = [rm.accumulate(DIRTY.gather_every(2, i), "y", model, **arguments) for i in (0, 1)]
    for table in (
        DIRTY.group_by("g").agg(value),
        query.collect(),
        rm.evaluate(DIRTY, "y", model, **arguments),
        rm.finalize(states),
    ):
        assert table.sort("g")[name].to_list() == right


def test_agreement_with_scoringrules():
    lower, upper, shares = MEAN - 2, MEAN + 3, np.array([0.1, 0.9])
    for found, right in [
        (rm.crps(Y, rm.Normal(MEAN, SD)), scoringrules.crps_normal(Y, MEAN, SD)),
        (rm.crps(Y, rm.Ensemble(MEMBERS)), scoringrules.crps_ensemble(Y, MEMBERS, estimator="nrg")),
        (
            CLEAN.select(rm.crps("y", rm.Ensemble("members"), fair=True)).item(),
            scoringrules.crps_ensemble(Y, MEMBERS, estimator="fair"),
        ),
        (
            rm.crps(Y, rm.Quantiles({0.1: lower, 0.9: upper})),
            scoringrules.crps_quantile(Y, np.c_[lower, upper], shares),
        ),
        (
            rm.interval_score(Y, rm.Interval(lower, upper, 0.8)),
            scoringrules.interval_score(Y, lower, upper, 0.2),
        ),
        (rm.crps(Y, MEAN), np.abs(Y - MEAN)),
    ]:
        assert found == close_to(right.mean())


def test_an_ensemble_of_a_selector():
    wide = CLEAN.select("y", pl.col("members").arr.to_struct([f"m{i}" for i in range(11)])).unnest(
        "members"
    )
    model, right = rm.Ensemble(pl.selectors.starts_with("m")), rm.crps(Y, rm.Ensemble(MEMBERS))
    assert wide.select(rm.crps("y", model)).item() == close_to(right)
    assert rm.evaluate(wide, "y", model)["crps"].item() == close_to(right)


@pytest.mark.parametrize(
    ("models", "columns"),
    [
        ([interval(1)], "coverage interval_width interval_score"),
        ([KINDS["quantiles"]], "crps coverage interval_width mae rmse bias"),
        ([KINDS["normal"], KINDS["list"]], "crps coverage_80 interval_width_80 mae rmse bias"),
        (
            [KINDS["normal"], KINDS["quantiles"]],
            "coverage interval_width interval_score mae rmse bias",
        ),
        ([KINDS["normal"], "a"], "mae rmse bias wape r2"),
    ],
)
def test_default_metrics_suit_the_models(models, columns):
    table = rm.evaluate(DIRTY.with_columns(mean=1), "y", dict(enumerate(models)))
    assert table.columns[3:] == columns.split()


def test_models_share_the_rows_on_which_all_have_the_parts():
    frame = pl.DataFrame({"y": 1.0, "a": [0, None, 0], "b": [0, 0, 2], "c": 3})
    models = {name: rm.Interval(name, "c", 0.8) for name in "ab"}
    table = rm.evaluate(frame, "y", models, metrics="coverage")
    assert table.rows() == [("a", 2, 1, 1.0), ("b", 2, 1, 0.5)]
    table = rm.compare(frame, "y", {"a": models["a"]}, baseline=models["b"], metrics="coverage")
    assert table["count", "n_missing", "baseline_missing"].row(0) == (2, 1, 0)


@pytest.mark.parametrize(
    ("model", "metric", "message"),
    [
        (KINDS["quantiles"], rm.coverage.with_options(level=0.8), "its levels are 0.5"),
        (KINDS["quantiles"], rm.pinball.with_options(quantile=0.9), "are 0.25, 0.5, 0.75"),
        (rm.Interval("a", "c", 0.8), rm.mae, "point="),
        (KINDS["normal"], rm.coverage, r"level=0\.8"),
        ("a", rm.coverage.with_options(level=0.8), r"rm\.Interval"),
        (rm.Normal("b", "text"), rm.crps, "not a number"),
        (rm.Ensemble(["a", "text"]), rm.crps, "not a number"),
    ],
)
def test_refusals(model, metric, message):
    frame = DIRTY.with_columns(text=pl.lit("1"))
    with pytest.raises((TypeError, ValueError), match=message):
        rm.evaluate(frame, "y", model, metrics=metric)
    with pytest.raises((ValueError, pl.exceptions.InvalidOperationError), match=message):
        frame.select(metric("y", model))


def test_a_level_in_percent_is_refused():
    for call in (lambda: rm.Interval("a", "b", 80), lambda: rm.coverage.with_options(level=80)):
        with pytest.raises(ValueError, match="between 0 and 1"):
            call()


@pytest.mark.parametrize(("stretch", "verdict"), [(0.6, "worse"), (2, "worse"), (1.01, "unclear")])
def test_coverage_is_better_nearer_its_level(stretch, verdict):
    models = {"new": interval(stretch), "old": interval(1)}
    table = rm.compare(CLEAN, "y", models, baseline="old")
    assert table["metric"].to_list() == ["interval_score", "coverage"]
    row = table.row(1, named=True)
    assert row["verdict"] == verdict
    assert row["value"] == CLEAN.select(rm.coverage("y", models["new"])).item()
    assert row["difference"] == close_to(abs(row["value"] - 0.8) - abs(row["baseline_value"] - 0.8))
    assert rm.gate(CLEAN, "y", models, baseline="old").passed == (verdict != "worse")


def test_the_gate_sees_every_part():
    assert rm.gate(CLEAN, "y", interval(1.5), require={"coverage": 0.75})
    assert not rm.gate(CLEAN, "y", interval(0.5), require={"coverage": 0.75})
    gappy = rm.Normal("mean", pl.when(pl.col("sd") < 2.9).then("sd"))
    found = rm.gate(CLEAN, "y", gappy, baseline=rm.Normal("mean", "sd"))
    assert "has no prediction for" in found.failures[0]


def test_a_users_metric_gets_each_models_own_parts():
    @rm.metric(direction="level")
    def above_lower(s, *, level=0.5):
        return s.mean(s.actual >= s.part("lower", level)) - s.mean(
            s.actual > s.part("quantile", 0.75)
        )

    table = rm.evaluate(
        CLEAN,
        "y",
        {"a": interval(1, 0.5), "b": rm.Ensemble("members")},
        metrics=[above_lower, rm.coverage],
    )
    assert table["above_lower"].to_list() == close_to(table["coverage"].to_list())


def test_states_of_other_quantiles_do_not_merge():
    states = [
        rm.accumulate(DIRTY, "y", rm.Quantiles({share: "a", 0.9: "c"}), metrics="crps")
        for share in (0.1, 0.2)
    ]
    with pytest.raises(ValueError, match="the states differ"):
        rm.merge(states)


def test_the_coverage_curve():
    models = {"normal": rm.Normal("mean", "sd"), "interval": interval(1)}
    table = rm.coverage_curve(CLEAN, "y", models)
    assert table["model"].value_counts(sort=True).rows() == [("normal", 11), ("interval", 2)]
    right = [np.mean(stats.norm.cdf(Y, MEAN, SD) <= share) for share in table["nominal"]]
    assert table["observed"].to_list() == close_to(right)
    counts = pl.DataFrame({"y": [0, 0, 0, 4], "q": 0})
    assert rm.coverage_curve(counts, "y", rm.Quantiles({0.5: "q"})).row(0) == (0.5, 4, 0, 0.75)


def test_other_tables_take_the_point():
    found = rm.calibration(CLEAN, "y", rm.Ensemble("members"))
    assert_same(found, rm.calibration(CLEAN, "y", pl.col("members").arr.mean()))
    with pytest.raises(ValueError, match="point="):
        rm.error_histogram(CLEAN, "y", interval(1))


def test_the_interval_of_gini_is_that_of_the_jackknife():
    actual, predicted, weight = (
        np.exp(Y[:300] / 20),
        MEAN[:300].round(-1) + SD[:300].round() * 9,
        SD[:300],
    )
    frame = pl.DataFrame({"y": actual, "p": predicted, "w": weight})
    row = rm.evaluate(frame, "y", "p", weight="w", metrics="gini", ci=0.95).row(0, named=True)
    arrays = (actual, predicted, weight)
    without = [
        rm.gini(y, p, weight=w)
        for y, p, w in ([np.delete(a, i) for a in arrays] for i in range(300))
    ]
    width = 2 * 1.968 * math.sqrt(299 * np.var(without))
    assert row["gini_upper"] - row["gini_lower"] == pytest.approx(width, rel=0.03)


def test_the_crps_of_unlike_quantiles_gets_no_verdict():
    models = {"few": interval(1), "all": rm.Normal("mean", "sd")}
    table = rm.compare(CLEAN, "y", models, baseline="all", metrics="crps")
    assert table["verdict"].item() is None
    assert "different quantiles" in table["note"].item()
    assert not rm.gate(CLEAN, "y", models, baseline="all", metrics="crps")
    with pytest.raises(ValueError, match="different quantiles"):
        rm.leaderboard(CLEAN, "y", models, over="sd", metric="crps")


def test_the_default_gate_judges_the_points_too():
    new, old = (rm.Interval(0, 99, 0.8, pl.col("mean") + shift) for shift in (9, 0))
    assert "rmse is" in rm.gate(CLEAN, "y", new, baseline=old).failures[0]


def test_a_level_may_follow_the_name():
    assert rm.gate(CLEAN, "y", rm.Normal("mean", "sd"), require={"coverage_80": (0.75, 0.85)})


def test_distributions_are_decided_by_their_proper_score_and_not_by_their_median():
    def model(shift):
        return rm.Quantiles({q: pl.col("mean") + shift + q for q in (0.1, 0.5, 0.9)})

    table = rm.compare(CLEAN, "y", {"new": model(0)}, baseline=model(3))
    assert table["metric"].to_list() == ["crps", "coverage"]
    models, series = {"new": model(0), "old": model(3)}, pl.int_range(pl.len()).alias("id") % 5
    assert_same(
        *(rm.leaderboard(CLEAN, "y", models, over=series, metric=m) for m in (None, "crps"))
    )
