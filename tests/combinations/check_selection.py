"""`stepwise` and its predictions, against a search with NumPy's least squares."""

import dataclasses
import math

import numpy as np
import polars as pl
import pytest

import polars_regmetrics as rm
from tests.combinations.registry import covers
from tests.combinations.truth import assert_rows, counted, counts, in_order, segments

FEATURES = ["x", "kind", "noise", "grade"]
LABELS = ["kind", "grade"]


def features(case):
    """A date is no feature until an expression makes it a number."""
    if case.types != "dates":
        return FEATURES
    return [pl.col(name).dt.day().alias(name) if name in LABELS else name for name in FEATURES]


class Regression:
    """Weighted least squares, with an indicator for each level of a category but the first."""

    def __init__(self, case, rows, terms):
        self.case, self.rows, self.terms, schema = case, rows, terms, case.frame.schema
        self.levels = {
            name: in_order([row[name] for row in rows], schema[name])
            for name in terms
            if name in LABELS and case.types in ("text", "categories")
        }
        root = np.sqrt([row["w"] for row in rows])
        design = np.array([self.columns(row) for row in rows]) * root[:, None]
        actual = np.array([row["y"] for row in rows]) * root
        self.slopes, _, self.rank, _ = np.linalg.lstsq(design, actual)
        self.sse = float(np.sum((actual - design @ self.slopes) ** 2))

    def columns(self, row):
        values = [1]
        for name in self.terms:
            if name in self.levels:
                values += [row[name] == level for level in self.levels[name][1:]]
            else:
                values.append(getattr(row[name], "day", row[name]))
        return values

    @property
    def aic(self):
        return len(self.rows) * math.log(self.sse / len(self.rows)) + 2 * self.rank

    def without(self, term):
        return Regression(self.case, self.rows, [name for name in self.terms if name != term])

    def scores(self):
        return {"n_features": self.rank - 1, "sse": self.sse, "aic": float(self.aic)}

    def coefficients(self):
        slopes = iter(self.slopes.tolist())
        yield {"term": "(intercept)", "level": None, "estimate": next(slopes)}
        for name in self.terms:
            for i, level in enumerate(self.levels.get(name, [None])):
                is_reference = name in self.levels and i == 0
                yield {
                    "term": name,
                    "level": level,
                    "estimate": 0.0 if is_reference else next(slopes),
                }

    def predict(self, row):
        unseen = any(row[name] not in levels for name, levels in self.levels.items())
        if unseen or any(row[name] is None for name in self.terms):
            return None
        return float(self.slopes @ self.columns(row))


def backward_search(case, rows):
    """The models on the way from the full one; none if there are too few rows for that."""
    rows = counted(rows, "y", *FEATURES)
    if not rows or len(rows) <= (full := Regression(case, rows, FEATURES)).rank:
        return []
    path = [full]
    while smaller := [m for m in map(path[-1].without, path[-1].terms) if m.aic < path[-1].aic]:
        path.append(min(smaller, key=lambda model: model.aic))
    return path


def predictions(trained, scored):
    """For the rows of one case, what the models of another predict."""
    paths = {
        tuple(labels.values()): backward_search(trained, rows) for labels, rows in segments(trained)
    }
    ((_, rows),) = segments(scored, by=[])
    found = [paths.get(tuple(row[key] for key in scored.by)) for row in rows]
    return [
        {"predicted": path[-1].predict(row) if path else None, "noise": row["noise"]}
        for path, row in zip(found, rows, strict=True)
    ]


@covers("stepwise", "StepwiseFit.keys")
def stepwise(case):
    if case.types == "dates":
        with pytest.raises(TypeError, match="'kind' is Date"):
            rm.stepwise(case.data, "y", FEATURES, **case.options)
    selected, steps, coefficients = [], [], []
    for labels, rows in segments(case):
        path = backward_search(case, rows)
        chosen = {"features": path[-1].terms, **path[-1].scores()} if path else {"features": None}
        selected.append(labels | counts(rows, "y", *FEATURES) | chosen)
        steps += [labels | {"step": i} | model.scores() for i, model in enumerate(path)]
        coefficients += [labels | row for model in path[-1:] for row in model.coefficients()]
    fit = rm.stepwise(case.data, "y", features(case), **case.options)
    assert list(fit.keys) == case.by
    assert_rows(fit.selected, selected)
    assert_rows(fit.path, steps)
    assert_rows(fit.coefficients, coefficients)


@covers("StepwiseFit.predict", "StepwiseFit.expr")
def predict(case):
    """Fit on the case and predict many rows, and the other way round."""
    many = dataclasses.replace(case, size="many_rows")
    for trained, scored in [(case, case)] if case == many else [(case, many), (many, case)]:
        fit = rm.stepwise(trained.data, "y", features(case), **case.options)
        expected = predictions(trained, scored)
        assert_rows(case.collected(fit.predict(scored.data)), expected)
        assert_rows(scored.in_polars().with_columns(fit.expr()).lazy().collect(), expected)


@covers("stepwise")
def events_and_counts(case):
    """At the greatest likelihood the errors add up to 0, also when multiplied by a feature."""
    outcomes = {"binomial": pl.col("noise").sin().abs(), "poisson": pl.col("noise").abs().ceil()}
    for family, outcome in outcomes.items():
        options = {"family": family, "keep": "x", "offset": pl.col("x").sin(), **case.options}
        fit = rm.stepwise(case.data, outcome.alias("outcome"), "x", **options)
        scored = case.in_polars().with_columns(fit.expr(), outcome=outcome).lazy().collect()
        added = scored.select("predicted", "outcome").to_dicts()
        ((_, everything),) = segments(case, by=[])
        for (labels, _), row in zip(segments(case), fit.selected.to_dicts(), strict=True):
            own = [r | more for r, more in zip(everything, added, strict=True) if r | labels == r]
            own = counted(own, "x", "outcome")
            assert row["count"] == len(own)
            assert row["features"] == ["x"] or len(own) < 5
            if row["features"]:
                errors = np.array([r["w"] * (r["outcome"] - r["predicted"]) for r in own])
                sums = errors @ [[1, r["x"]] for r in own]
                assert np.abs(sums).max() < 1e-6 * len(own)


@covers("stepwise")
def folds(case):
    """The score out of fold is that of a search on the other rows."""
    fold = (pl.col("noise") > pl.col("x")).fill_null(False)
    fit = rm.stepwise(case.data, "y", features(case), folds=fold, **case.options)
    for (_, rows), found in zip(segments(case), fit.selected["cv_rmse"], strict=True):
        rows = counted(rows, "y", *FEATURES)
        sides = [[r for r in rows if (r["noise"] > r["x"]) == side] for side in (False, True)]
        paths = [backward_search(case, side) for side in reversed(sides)]
        if not all(paths):
            assert found is None
            continue
        pairs = [
            (r, path[-1].predict(r)) for side, path in zip(sides, paths, strict=True) for r in side
        ]
        assert found > 0
        # Where terms are collinear, predictions for other rows are not unique.
        is_unique = all(path[0].rank == len(path[0].slopes) for path in paths)
        if is_unique and all(predicted is not None for _, predicted in pairs):
            total = sum(r["w"] * (r["y"] - predicted) ** 2 for r, predicted in pairs)
            assert found == pytest.approx(math.sqrt(total / sum(r["w"] for r in rows)))
