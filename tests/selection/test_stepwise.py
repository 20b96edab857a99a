"""`stepwise` against a brute-force search over statsmodels fits, and on awkward data."""

import functools
import itertools
import math
import warnings

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
import statsmodels.api as sm

import polars_regmetrics as rm
from polars_regmetrics.selection import batch, exhaustive, reader
from tests.support import assert_same, close_to, each_weighting

DIRECTIONS = ["backward", "forward", "both", "exhaustive"]
FEATURES = ["a", "kind", "b", "flag", "c", "d"]
each_direction = pytest.mark.parametrize("direction", DIRECTIONS)


@functools.cache
def segments(rows=400, count=5, seed=3):
    rng = np.random.default_rng(seed)
    g, a, b, c = rng.integers(0, count, rows), *rng.normal(size=(3, rows))
    kind = rng.integers(0, 4, rows) % (2 + g % 3)
    d = a + b + rng.normal(0, 0.3, rows)
    y = a * (g % 2) + 0.3 * b + 0.4 * (kind == 1) + 0.15 * c + rng.normal(size=rows)
    columns = {"g": g, "y": y + 50, "a": a, "kind": np.array(list("wxyz"))[kind], "b": b + 1000}
    more = {"flag": rng.random(rows) < 0.4, "c": c * 1e4, "d": d, "w": rng.uniform(0.2, 3, rows)}
    return pl.DataFrame(columns | more)


def ols(rows, terms, weight):
    columns = [np.ones((rows.height, 1))]
    for term in terms:
        column = rows[term]
        if column.dtype == pl.String:
            column = column.to_dummies()[:, 1:]
        columns.append(column.to_numpy().astype(float).reshape(rows.height, -1))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some tests fit aliased columns on purpose
        weights = rows[weight].to_numpy() if weight else 1.0
        return sm.WLS(rows["y"].to_numpy(), np.hstack(columns), weights).fit()


def brute_force(rows, features, weight, direction, criterion, keep=()):
    """The moves and the final terms."""

    @functools.cache
    def loss(terms):
        fit = ols(rows, sorted(terms), weight)
        k = fit.df_model + 1
        aicc = fit.aic + 2 * k * (k + 1) / (fit.nobs - k - 1)
        return {"aic": fit.aic, "bic": fit.bic, "aicc": aicc, "adj_r2": -fit.rsquared_adj}[
            criterion
        ]

    free = [name for name in features if name not in keep]
    if direction == "exhaustive":
        subsets = (c for n in range(len(free) + 1) for c in itertools.combinations(free, n))
        return None, min((frozenset({*c, *keep}) for c in subsets), key=lambda s: round(loss(s), 9))
    terms, moves = frozenset(keep if direction == "forward" else features), []
    while True:
        options = [
            t for t in free if direction == "both" or (t in terms) == (direction != "forward")
        ]
        move = min(options, key=lambda term: loss(terms ^ {term}), default=None)
        if move is None or loss(terms ^ {move}) > loss(terms) + (1e-9 if move in terms else -1e-9):
            return moves, terms
        moves.append(("drop" if move in terms else "add", move))
        terms ^= {move}


@each_direction
@each_weighting
@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic", "adj_r2"])
def test_the_search_matches_brute_force(direction, criterion, weight):
    data, keep = segments(), ["flag"] if criterion == "bic" else []
    options = {"weight": weight, "direction": direction, "criterion": criterion, "keep": keep}
    fit = rm.stepwise(data, "y", FEATURES, by="g", convention="statsmodels", **options)
    assert fit.selected["g"].to_list() == [0, 1, 2, 3, 4]
    for row in fit.selected.iter_rows(named=True):
        rows = data.filter(g=row["g"])
        moves, terms = brute_force(rows, FEATURES, **options)
        assert row["features"] == [name for name in FEATURES if name in terms]
        if moves is not None:
            assert fit.path.filter(g=row["g"])["action", "term"].rows() == [("start", None), *moves]
        right = ols(rows, row["features"], weight)
        scores = [
            right.df_model,
            right.ssr,
            right.rsquared,
            right.rsquared_adj,
            right.aic,
            right.bic,
        ]
        found = [row[name] for name in ("n_features", "sse", "r2", "adj_r2", "aic", "bic")]
        assert found == close_to(scores, rel=1e-8)
        estimates = fit.coefficients.filter(pl.col("estimate") != 0, g=row["g"])["estimate"]
        assert estimates.to_list() == close_to(list(right.params), rel=1e-7)
        assert rows.select(fit.expr())["predicted"].to_list() == close_to(
            list(right.fittedvalues), 1e-8
        )


def test_a_dropped_term_can_return():
    returns = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(30, 7)) @ (np.eye(7) + rng.normal(size=(7, 7)))
        data = pl.DataFrame(x, schema=list("abcdefh")).with_columns(
            y=x @ rng.normal(0, 0.1, 7) + rng.normal(size=30)
        )
        path = rm.stepwise(data, "y", direction="both", criterion="bic").path
        if "add" in path["action"]:
            returns += 1
            assert (
                path[1:]["action", "term"].rows()
                == brute_force(data, "abcdefh", None, "both", "bic")[0]
            )
    assert returns


def test_exhaustive_lists_the_best_model_of_each_size(monkeypatch):
    monkeypatch.setattr(exhaustive, "_BLOCK_VALUES", 40)
    data = segments()
    path = rm.stepwise(data, "y", FEATURES, direction="exhaustive").path
    fits = [ols(data, c, None) for n in range(7) for c in itertools.combinations(FEATURES, n)]
    assert path["n_features"].to_list() == list(range(9))
    best = [min(fit.ssr for fit in fits if fit.df_model == size) for size in range(9)]
    assert path["sse"].to_list() == close_to(best, rel=1e-8)
    assert [ols(data, terms, None).ssr for terms in path["features"]] == close_to(best, rel=1e-8)


@each_direction
@pytest.mark.parametrize(
    ("columns", "right"),
    [
        pytest.param(
            {"x": [1, 2, 3, 4, 5, 6], "u": [2, 7, 1, 8, 2, 8], "y": [3, 5, 7, 9, 11, 13]},
            {"features": ["x"], "sse": 0, "aic": -math.inf},
            id="rounding noise on a perfect fit lets nothing in",
        ),
        pytest.param(
            {"x": [1, 2, 3, 4, 5, 6], "j": [1, 0, 0, 1, 0, None], "y": [1, 3, 2, 5, 4, 20]},
            {"features": ["x"], "count": 5, "n_missing": 1, "sse": 18 / 5},
            id="all candidates are scored on the same rows",
        ),
        pytest.param(
            {
                "a": range(1, 9),
                "b": [5, 1, 7, 3, 8, 2, 6, 4],
                "y": [61, 29, 100, 70, 129, 81, 130, 120],
            },
            {"features": ["a", "b"], "sse": 1706 / 437},
            id="nothing need be dropped",
        ),
        pytest.param(
            {"x": [1, 2, 3, 4], "y": [1, 2, 2, 1]},
            {"features": [], "sse": 1},
            id="all can be dropped",
        ),
        pytest.param(
            {
                "x": [1, 2, 3, 4, 5, 6],
                "z": [3, 1, 4, 1, 5, 9],
                "c": [4, 3, 7, 5, 10, 15],
                "y": [4, 6, 9, 7, 12, 15],
            },
            {"n_features": 2, "sse": 3870 / 1213},
            id="collinear features",
        ),
        pytest.param({"y": [1, 2, 4]}, {"features": [], "sse": 14 / 3}, id="no features"),
        pytest.param(
            {"x": [1, 2, 3, 4], "y": [0.1] * 4},
            {"features": [], "sse": 0, "r2": None},
            id="constant actual",
        ),
    ],
)
def test_known_faults(columns, right, direction):
    row = rm.stepwise(pl.DataFrame(columns), "y", direction=direction).selected.row(0, named=True)
    for name, value in right.items():
        assert row[name] == (value if name == "features" else close_to(value))


@each_direction
@pytest.mark.parametrize("criterion", ["aic", "adj_r2"])
def test_a_perfect_fit_far_from_zero_lets_no_junk_in(direction, criterion):
    rng = np.random.default_rng(0)
    data = pl.DataFrame(rng.normal(size=(3000, 5)), schema=list("abcde")).with_columns(
        pl.col("b") + 1e6, g=pl.int_range(3000) % 60
    )
    data = data.with_columns(y=0.3 * pl.col("b") - 3e5 + 0.7 * pl.col("d"))
    fit = rm.stepwise(data, "y", by="g", direction=direction, criterion=criterion)
    assert fit.selected["features"].to_list() == [["b", "d"]] * 60


@each_direction
def test_ties_go_to_the_feature_given_first(direction):
    half = {"a": [1, 2, 3, 5, 4, 7], "b": [2, 1, 4, 5, 6, 6], "y": [1, 3, 2, 9, 2, 7]}
    data = pl.DataFrame(
        {"a": half["a"] + half["b"], "b": half["b"] + half["a"], "y": half["y"] * 2}
    )
    for order in (["a", "b"], ["b", "a"]):
        fit = rm.stepwise(data, "y", order, direction=direction, criterion="bic")
        assert fit.selected["features"].to_list() == [order[:1]]


@each_direction
def test_nested_categories_keep_their_meaning(direction):
    rng = np.random.default_rng(1)
    town = rng.integers(0, 6, 200)
    data = pl.DataFrame(
        {"region": (town // 2).astype(str), "town": town.astype(str), "x": rng.normal(size=200)}
    )
    for effect in (town // 2, town % 2):
        rows = data.with_columns(y=effect + rng.normal(size=200))
        row = rm.stepwise(rows, "y", direction=direction, criterion="bic").selected.row(
            0, named=True
        )
        right = ols(rows, row["features"], None)
        assert [row["n_features"], row["sse"]] == close_to([right.df_model, right.ssr])
        if direction == "exhaustive":
            assert (
                set(row["features"]) == brute_force(rows, data.columns, None, direction, "bic")[1]
            )


def test_constant_and_collinear_columns_are_noted_and_keep_wins():
    data = segments().select("y", "a", "b", same=0.1, total=pl.col("a") + pl.col("b"))
    note = rm.stepwise(data, "y").selected["note"].item()
    assert "'same' is constant" in note
    assert "'total' is collinear" in note
    kept = rm.stepwise(data, "y", keep="total").selected.row(0, named=True)
    assert "total" in kept["features"]
    assert "'b' is collinear" in kept["note"]


@each_direction
def test_a_bad_segment_spoils_only_itself(direction):
    data = segments()
    first = pl.int_range(pl.len()).over("g") == 0
    faults = {"a": (0, math.nan), "y": (1, math.inf), "w": (2, -1.0)}
    dirty = data.with_columns(
        pl.when(first, g=g).then(bad).otherwise(name).alias(name)
        for name, (g, bad) in faults.items()
    ).with_columns(c=pl.when(pl.col("g") != 3).then("c"))
    search = functools.partial(rm.stepwise, actual="y", by="g", weight="w", direction=direction)
    fit = search(dirty)
    for name, (g, _) in faults.items():
        assert repr(name) in fit.selected["note"][g]
        assert math.isnan(fit.selected["aic"][g])
    assert fit.selected[3]["count", "sse"].row(0) == (0, None)
    assert_same(fit.selected[4:], search(data).selected[4:])
    assert fit.predict(dirty).drop_nulls("predicted")["g"].unique().to_list() == [4]


@each_direction
@pytest.mark.parametrize("by", [None, "g"])
def test_no_rows(direction, by):
    fit = rm.stepwise(segments().clear(), "y", by=by, direction=direction)
    assert (fit.selected.height, fit.path.height, fit.coefficients.height) == (by is None, 0, 0)
    assert fit.predict(segments())["predicted"].null_count() == 400


def test_forward_works_with_more_features_than_rows():
    data = pl.DataFrame(np.random.default_rng(0).normal(size=(8, 20))).with_columns(
        y=3 * pl.nth(17)
    )
    backward = rm.stepwise(data, "y").selected.row(0, named=True)
    assert backward["features"] is None
    assert "forward" in backward["note"]
    assert rm.stepwise(data, "y", direction="forward").selected["features"].to_list() == [
        ["column_17"]
    ]
    noise = rm.stepwise(data.drop("y"), "column_0", direction="forward").selected
    assert noise["n_features"].item() <= 6
    assert noise["sse"].item() > 0


@each_weighting
@pytest.mark.parametrize("by", [None, "g"])
def test_batches_change_nothing(monkeypatch, weight, by):
    data = segments(9000, 2).sort("kind", "g")
    search = functools.partial(rm.stepwise, data, "y", FEATURES, by=by, weight=weight, keep="kind")
    whole = search()
    monkeypatch.setattr(reader, "_BATCH_ROWS", 700)
    monkeypatch.setattr(batch, "_BLOCK_VALUES", 2000)
    assert_same(search().path, whole.path)
    assert_same(search().coefficients, whole.coefficients, rel=1e-8)


@pytest.mark.parametrize("rows", [60, 6000])
def test_an_ill_conditioned_polynomial_keeps_its_digits(rows):
    x = pl.int_range(rows) % 30 + 10
    powers = {f"x{k}": x**k for k in range(1, 7)}
    data = pl.select(**powers).with_columns(y=1 + pl.sum_horizontal(pl.all()))
    fit = rm.stepwise(data, "y", keep=list(powers))
    assert fit.coefficients["estimate"].to_list()[2:] == close_to([1] * 5, rel=1e-4)


def test_predictions_for_what_was_not_seen():
    data = segments().with_columns(h=pl.when(pl.col("flag")).then(pl.lit("u")))
    fit = rm.stepwise(
        data, "y", ["a", "kind", "c"], by=["g", "h"], keep=["a", "kind"], criterion="bic"
    )
    assert "c" not in fit.selected.filter(pl.col("h").is_null(), g=0)["features"].item()
    new = pl.DataFrame(
        {
            "g": pl.Series([0, 0, 9, 0, 0, 0], dtype=pl.Int8),
            "h": pl.Series([None, None, None, "v", None, None], dtype=pl.Categorical),
            "a": [1.0, 1.0, 1.0, 1.0, None, 1.0],
            "kind": pl.Series(list("wwwwwz"), dtype=pl.Enum(list("zw"))),
            "c": [0.0, None, 0.0, 0.0, 0.0, 0.0],
        }
    )
    predicted = fit.predict(new, name="p")["p"]
    assert predicted.is_null().to_list() == [False, False, True, True, True, True]
    assert predicted.to_list() == new.select(fit.expr()).to_series().to_list()
    assert_same(fit.predict(data.lazy()).collect(), data.with_columns(fit.expr()))
    table = rm.evaluate(data, "y", fit.expr(), by=["g", "h"], metrics="sse")
    assert table["sse"].to_list() == close_to(fit.selected["sse"].to_list(), rel=1e-8)
    assert repr(fit).splitlines()[1].startswith("g=0, h=u, ")


def test_a_selector_leaves_out_the_actual_the_keys_and_the_weight():
    fit = rm.stepwise(segments(), "y", cs.numeric(), by="g", weight="w", keep=list("abcd"))
    assert fit.selected["features"].to_list() == [list("abcd")] * 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["id"]}, "'id' has at least 2,500 levels"),
        ({"features": ["a", "y"]}, "actual 'y' cannot be a feature"),
        ({"features": ["day"]}, "feature column 'day' is Date"),
        ({"features": ["a"], "keep": ["aa"]}, "did you mean 'a'"),
        ({"direction": "up"}, "direction must be one of"),
        ({"criterion": "r2"}, "criterion must be one of"),
        (
            {"features": [pl.col("a").alias(str(i)) for i in range(25)], "direction": "exhaustive"},
            "at most 24",
        ),
    ],
)
def test_refusals(options, message):
    number = pl.int_range(pl.len())
    data = segments(2500).with_columns(id=number.cast(pl.String), day=number.cast(pl.Date))
    with pytest.raises((ValueError, TypeError), match=message):
        rm.stepwise(data, "y", **options)


@pytest.mark.parametrize(("spread", "digits"), [(2**10, 11.5), (2**22, 8)])
def test_nearly_collinear_columns_lose_only_the_digits_they_must(spread, digits):
    rng = np.random.default_rng(0)
    a, step = rng.integers(-spread, spread, 4000), rng.integers(-1, 2, 4000)
    # Each row comes with the residuals +9 and −9, so the coefficients are exactly 3 and 5.
    frame = pl.DataFrame({"a": a, "b": a + step})
    data = pl.concat(frame.with_columns(y=3 * pl.col("a") + 5 * pl.col("b") + r) for r in (9, -9))
    estimates = rm.stepwise(data, "y", keep=["a", "b"]).coefficients["estimate"]
    assert estimates[1:].to_list() == close_to([3, 5], rel=10**-digits, abs=0)


def test_a_category_predicts_without_segments():
    data = pl.DataFrame({"c": list("aabbcc"), "y": [1.0, 2, 11, 12, 21, 22]})
    fit, right = rm.stepwise(data, "y", ["c"]), close_to([1.5, 1.5, 11.5, 11.5, 21.5, 21.5])
    assert fit.predict(data)["predicted"].to_list() == right
    assert data.select(fit.expr())["predicted"].to_list() == right
    with pytest.raises(ValueError, match="the model's column 'c' is not in the data"):
        fit.predict(data.drop("c"))
