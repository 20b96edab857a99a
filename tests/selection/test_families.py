"""Logistic and Poisson searches, folds, and what real tables bring."""

import json
import math

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import polars_regmetrics as rm
from polars_regmetrics.cli import main
from tests.support import assert_same, close_to

FEATURES = ["a", "b", "c", "d", "kind", "grade"]
FAMILIES = {
    "gaussian": sm.families.Gaussian,
    "binomial": sm.families.Binomial,
    "poisson": sm.families.Poisson,
}


def rows(family, seed=0, n=400):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 4)) + rng.normal(size=(n, 1)) * 0.7
    kind, grade = rng.choice(4, n, p=[0.5, 0.3, 0.12, 0.08]), rng.integers(0, 3, n)
    offset = rng.normal(0, 0.3, n)
    eta = x @ [0.6, -0.2, 0.1, 0] + 0.5 * (kind == 2) + offset
    y = {
        "gaussian": rng.normal(eta),
        "binomial": rng.random(n) < 1 / (1 + np.exp(-eta)),
        "poisson": rng.poisson(np.exp(eta)),
    }
    return pl.DataFrame(x * [1, 100, 1, 1] + [0, 5000, 0, 0], [*"abcd"]).with_columns(
        kind=kind.astype(str),
        grade=grade.astype(str),
        y=y[family],
        o=offset,
        w=rng.uniform(0.5, 2, n),
        g=np.arange(n) % 2,
        fold=rng.integers(0, 3, n),
    )


def glm(frame, terms, family):
    columns = [
        frame[t].to_dummies(drop_first=False)[:, 1:] if t in ("kind", "grade") else frame[t]
        for t in terms
    ]
    x = np.column_stack([np.ones(frame.height), *(c.to_numpy() for c in columns)])
    y, offset, weight = (frame[name].cast(pl.Float64).to_numpy() for name in "yow")
    return sm.GLM(y, x, FAMILIES[family](), offset=offset, freq_weights=weight).fit(tol=1e-12)


def criterion_of(fit, name, n):
    k = len(fit.params)
    return (
        -2 * fit.llf + {"aic": 2 * k, "aicc": 2 * k * n / (n - k - 1), "bic": k * math.log(n)}[name]
    )


def brute_force(frame, family, direction, name):
    def score(terms):
        return criterion_of(glm(frame, terms, family), name, frame.height)

    terms = [] if direction == "forward" else FEATURES
    path = [(None, score(terms))]
    while True:
        may_move = [
            t for t in FEATURES if direction == "both" or (t in terms) == (direction == "backward")
        ]
        moves = {t: [f for f in FEATURES if (f in terms) != (f == t)] for t in may_move}
        least, best = min(
            ((score(moved), t) for t, moved in moves.items()), default=(math.inf, None)
        )
        if least >= path[-1][1]:
            return path, terms
        path, terms = [*path, (best, least)], moves[best]


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize(
    ("direction", "name", "seed"),
    [("backward", "aic", 0), ("forward", "bic", 1), ("both", "aicc", 2), ("forward", "aic", 3)],
)
def test_a_search_over_statsmodels_fits(family, direction, name, seed):
    frame = rows(family, seed)
    options = {"family": family, "direction": direction, "criterion": name}
    fit = rm.stepwise(frame, "y", FEATURES, by="g", weight="w", offset="o", **options)
    for (g,), part in frame.group_by("g"):
        path, terms = brute_force(part, family, direction, name)
        assert fit.path.filter(g=g)["term", name].rows() == [
            (t, close_to(v, 1e-8)) for t, v in path
        ]
        right = glm(part, terms, family)
        estimates = fit.coefficients.filter(g=g).filter(pl.col("level").ne_missing("0"))["estimate"]
        assert estimates.to_list() == close_to(right.params.tolist(), 1e-7)
        assert fit.predict(part)["predicted"].to_list() == close_to(right.mu.tolist(), 1e-7)
        assert fit.selected.filter(g=g)["deviance", "note"].row(0) == (
            close_to(right.deviance, 1e-8),
            None,
        )


def test_the_default_family_and_the_criteria_of_a_logit():
    frame = rows("binomial").with_columns(w=1.0, o=0.0)
    right = glm(frame, ["a"], "binomial")
    for actual in ("y", pl.col("y").cast(pl.Float32)):
        fit = rm.stepwise(frame, actual, "a")
        assert (fit.family, fit.selected["aic"].item()) == ("binomial", close_to(right.aic))
    for name in ("aic", "aicc", "bic"):
        found = getattr(rm, name)(frame["y"], right.mu, n_features=1, family="binomial")
        assert found == close_to(criterion_of(right, name, frame.height))
    assert rm.stepwise(frame, pl.col("y") * 2, "a").family == "gaussian"
    with pytest.raises(ValueError, match="family='gaussian'"):
        rm.stepwise(frame, "y", "a", criterion="adj_r2")


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_separation_and_bad_actuals_get_notes(family):
    frame = rows(family).with_columns(y=pl.col("y").cast(pl.Float64) * (pl.col("kind") != "3"))
    fit = rm.stepwise(frame, "y", FEATURES, family=family)
    assert "separation by 'kind' predicts" in fit.selected["note"].item()
    assert fit.selected["deviance"].item() == pytest.approx(
        rm.stepwise(
            frame.filter(pl.col("kind") != "3"),
            "y",
            fit.selected["features"][0],
            keep=fit.selected["features"][0],
            family=family,
        )
        .selected["deviance"]
        .item()
    )
    table = rm.stepwise(
        frame.with_columns(y=pl.col("y") - pl.col("g")), "y", "a", by="g", family=family
    ).selected
    assert table["features"].to_list() == [["a"], None]
    assert "'y' has a" in table["note"][1]


def test_complete_separation():
    fit = rm.stepwise(rows("binomial").with_columns(y=pl.col("a") > 0), "y", FEATURES)
    assert fit.selected["features"].to_list() == [["a"]]
    assert "separation by 'a'" in fit.selected["note"].item()


def test_rows_that_do_not_fit_in_memory(monkeypatch):
    right = rm.stepwise(rows("poisson"), "y", FEATURES, family="poisson", by="g").path
    monkeypatch.setattr("polars_regmetrics.selection.store._MOST_BYTES_IN_MEMORY", 20_000)
    monkeypatch.setattr("polars_regmetrics.selection.reader._BATCH_ROWS", 70)
    assert_same(
        rm.stepwise(rows("poisson"), "y", FEATURES, family="poisson", by="g").path, right, rel=1e-8
    )


@pytest.mark.parametrize(
    ("family", "direction"),
    [
        ("gaussian", "both"),
        ("gaussian", "exhaustive"),
        ("binomial", "backward"),
        ("poisson", "forward"),
    ],
)
def test_out_of_fold_scores_equal_a_loop(family, direction):
    frame = rows(family, n=700)
    options = {"family": family, "direction": direction, "by": "g", "weight": "w"}
    options |= {} if family == "gaussian" else {"offset": "o"}
    fit = rm.stepwise(frame, "y", FEATURES, folds="fold", **options)
    fits = [rm.stepwise(frame.remove(fold=fold), "y", FEATURES, **options) for fold in range(3)]
    held = pl.concat(one.predict(frame.filter(fold=fold)) for fold, one in enumerate(fits))
    metrics = {
        "gaussian": {"cv_rmse": "rmse", "cv_r2": "r2"},
        "binomial": {"cv_deviance": "log_loss"},
        "poisson": {"cv_deviance": "poisson_deviance"},
    }[family]
    right = rm.evaluate(held, "y", "predicted", by="g", weight="w", metrics=metrics).select(
        *metrics
    )
    assert_same(fit.selected.select(*metrics), right * (2 if family == "binomial" else 1), rel=1e-7)
    assert_same(fit.path, rm.stepwise(frame, "y", FEATURES, **options).path, rel=1e-8)
    assert fit.stability.rows() == [
        (g, term, sum(term in one.selected["features"][g] for one in fits), 3)
        for g in (0, 1)
        for term in FEATURES
    ]


def test_folds_expose_a_search_that_only_memorises():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(40, 60))).with_columns(y=rng.normal(size=40))
    row = rm.stepwise(frame, "y", direction="forward", folds=5).selected.row(0, named=True)
    assert row["r2"] > 0.99 > 0 > row["cv_r2"]
    assert "criterion='aicc'" in row["note"]


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5, 6, 7, 8], [8, 0, 1, 2, 3, 4, 5, 6, 7]])
def test_a_level_that_one_fold_alone_has_gets_the_mean_effect(order):
    frame = pl.DataFrame(
        {"c": [*"aaaabbbbz"], "y": [0.0, 0, 1, 1, 8, 8, 9, 9, 7], "fold": [0, 1] * 4 + [0]}
    )
    fit = rm.stepwise(frame[order], "y", "c", keep="c", folds="fold")
    assert fit.selected["cv_rmse"].item() == close_to(math.sqrt((8 * 0.25 + 2.5**2) / 9))


def test_lost_rows_are_named_and_can_be_a_level():
    frame = rows("gaussian").with_columns(pl.col("kind").replace("2", None), pl.col("c").shift(3))
    lost = frame["kind"].null_count()
    assert f"rows are lost to nulls in 'kind' ({lost}), 'c' (3) (missing='level'" in repr(
        rm.stepwise(frame, "y", FEATURES)
    )
    fit = rm.stepwise(frame, "y", FEATURES, missing="level", keep="kind")
    filled = frame.fill_null("(null)")
    right = rm.stepwise(filled, "y", FEATURES, keep="kind").predict(filled)["predicted"]
    assert fit.predict(frame)["predicted"].to_list() == close_to(right.to_list())
    assert fit.coefficients.filter(term="kind")["level"].to_list() == ["0", "1", "3", "(null)"]


def test_transformed_columns_are_shown_as_such():
    a, b = pl.col("a"), pl.col("b")
    features = [
        a,
        a**2,
        b.log(),
        a * b,
        pl.col("g").cast(pl.String),
        pl.col("c").abs().alias("size"),
    ]
    fit = rm.stepwise(rows("gaussian"), "y", features, keep=["a", "b"], folds=2)
    assert fit.stability["term"].to_list() == ["a", "a.pow(2)", "b.log()", "a * b", "g", "size"]
    assert "b.log()" in fit.selected["features"].item()


def test_a_feature_that_looks_at_other_rows_predicts_nothing():
    fit = rm.stepwise(rows("gaussian"), "y", [pl.col("a") - pl.col("a").mean()])
    with pytest.raises(ValueError, match="looks at other rows"):
        fit.expr()


def test_a_key_may_look_like_a_pattern():
    frame = rows("gaussian").rename({"g": "^a.*$"})
    found = rm.stepwise(frame, "y", "a", by="^a.*$").predict(frame)["predicted"]
    assert found.equals(
        rm.stepwise(rows("gaussian"), "y", "a", by="g").predict(rows("gaussian"))["predicted"]
    )


def test_the_command(tmp_path, capsys):
    frame = rows("poisson").with_columns(pl.col("o").exp()).select("y", "a", "d", "o")
    frame.write_csv(path := tmp_path / "a.csv")
    flags = (
        f"--actual y --family poisson --exposure o --folds 4 --format json --plot {tmp_path}/a.svg"
    )
    assert main(["stepwise", str(path), *flags.split()]) == 0
    right = rm.stepwise(frame, "y", family="poisson", offset=pl.col("o").log(), folds=4).selected
    assert_same(pl.DataFrame(json.loads(capsys.readouterr().out), right.schema), right, rel=1e-8)


@pytest.mark.parametrize(
    "features", [pl.all(), pl.col(pl.Float64), pl.all().abs().name.suffix("_abs"), "y"]
)
def test_the_actual_does_not_leak_into_its_own_transformation(features):
    frame = rows("gaussian").select("a", "y")
    with pytest.raises(ValueError, match=r"cannot be a feature too.*exclude\('y'\)"):
        rm.stepwise(frame, pl.col("y").exp(), features)
    fit = rm.stepwise(frame, pl.col("y").exp(), [pl.all().exclude("y"), pl.col("y").shift()])
    assert fit.path["n_features"][0] == 2


def test_an_exposure_without_its_logarithm_gives_no_model():
    row = rm.stepwise(rows("poisson"), "y", "a", family="poisson", offset="b").selected.to_dicts()[
        0
    ]
    assert row["features"] is None
    assert "an offset is the logarithm of an exposure" in row["note"]


def test_a_wide_offset_converges():
    frame = rows("poisson").with_columns(o=pl.col("o") * 40, w=1.0)
    fit = rm.stepwise(frame, "y", "a", keep="a", family="poisson", offset="o")
    assert fit.predict(frame)["predicted"].sum() == pytest.approx(frame["y"].sum())


def test_separation_without_a_fold_is_noted():
    frame = pl.DataFrame({"x": [*"ab"] * 20, "k": [0, 0, 1, 1] * 10})
    frame = frame.with_columns(y=pl.int_range(40).is_in([0, 1, 2, 4, 6]))
    note = rm.stepwise(frame, "y", "x", keep="x", folds="k").selected["note"].item()
    assert note.startswith("without a fold the fit does not converge: separation by 'x'")


def test_the_advice_for_overdispersed_counts_works():
    frame = rows("poisson")
    options = {"family": "poisson", "offset": "o"}
    plain = rm.stepwise(frame, "y", FEATURES, **options).selected
    frame = frame.with_columns(pl.col("y") * 20)
    assert "times as much as Poisson's" in repr(rm.stepwise(frame, "y", FEATURES, **options))
    corrected = rm.stepwise(frame, "y", FEATURES, weight=1 / 20, **options).selected
    assert_same(corrected.select("features", "note"), plain.select("features", "note"))


def test_a_label_as_the_actual(tmp_path, capsys):
    frame = rows("binomial").select("a", y=pl.when("y").then(pl.lit("bad")).otherwise(pl.lit("ok")))
    with pytest.raises(TypeError, match="name the event"):
        rm.stepwise(frame, "y")
    frame.write_csv(path := tmp_path / "a.csv")
    command = ["stepwise", str(path), "--actual", "y", "--format", "json"]
    assert main(command) == main([*command, "--event", "badd"]) == 2
    assert "--footer" not in capsys.readouterr().err
    assert main([*command, "--event", "bad"]) == 0
    right = rm.stepwise(frame, pl.col("y") == "bad").selected["aic"].item()
    assert json.loads(capsys.readouterr().out)[0]["aic"] == close_to(right)


def test_an_offset_needs_a_family():
    with pytest.raises(ValueError, match="name the family"):
        rm.stepwise(rows("poisson"), "y", "a", offset="o")


def test_a_share_above_one_spoils_its_segment():
    frame = rows("binomial").with_columns(y=pl.col("y") * (1 + pl.col("g")))
    selected = rm.stepwise(frame, "y", "a", by="g", family="binomial").selected
    assert selected["note"].to_list() == [None, "'y' has a value that is NaN, or not from 0 to 1"]


def test_a_surveys_weights_get_a_note_whose_advice_works():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(500, 8))).with_columns(
        y=rng.random(500) < 0.4, w=rng.uniform(900, 1100, 500)
    )
    heavy = rm.stepwise(frame, "y", weight="w").selected
    assert "divide them by their mean" in heavy["note"].item()
    scaled = rm.stepwise(frame, "y", weight=pl.col("w") / pl.col("w").mean()).selected
    assert scaled["note"].item() is None
    assert scaled["n_features"].item() < heavy["n_features"].item() - 3
