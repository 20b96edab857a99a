"""The segments in which a model is weak, found unasked."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from polars_regmetrics.checks import check_number, check_whole
from polars_regmetrics.columns import IntoColumn, as_list
from polars_regmetrics.engine.delivery import lazy_in_lazy_out
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.labels import outputs
from polars_regmetrics.engine.plan import Plan
from polars_regmetrics.engine.request import ModelColumns, Request
from polars_regmetrics.engine.segments import SegmentStatistics
from polars_regmetrics.finder import confirmation
from polars_regmetrics.finder.confirmation import Evidence
from polars_regmetrics.finder.features import Feature, can_search, features_of
from polars_regmetrics.finder.halves import Half, halves
from polars_regmetrics.finder.scores import RowScores
from polars_regmetrics.finder.search import Floats, Mask, Rule, Search, rows_in
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.metric_set import (
    UNLIKE_GRIDS,
    IntoMetric,
    is_comparable,
    resolve_metrics,
)
from polars_regmetrics.formula.prediction import IntoPrediction, to_prediction
from polars_regmetrics.inference.units import Units
from polars_regmetrics.inference.verdicts import adjusted
from polars_regmetrics.progress import progress
from polars_regmetrics.sources import Data
from polars_regmetrics.sources.wanted import Wanted

_ALPHA = 0.05
_LEAST_ROWS = 12
_FIGURES = ("share", "value", "reference_value", "difference", "lower", "upper", "q_value")
_SCHEMA = pl.Schema(
    {"rule": pl.String(), "count": pl.Int64(), **dict.fromkeys(_FIGURES, pl.Float64())}
)


class CannotSearchError(ValueError):
    """The metric or the data allows no search."""


@lazy_in_lazy_out
def weak_segments(
    data: Data,
    actual: IntoColumn,
    predicted: IntoPrediction,
    features: IntoKeys = None,
    *,
    baseline: IntoPrediction | None = None,
    metric: IntoMetric = "mae",
    weight: IntoColumn | None = None,
    cluster: IntoKeys = None,
    time: str | pl.Expr | None = None,
    depth: int = 2,
    min_share: float = 0.005,
    top: int = 10,
) -> pl.LazyFrame:
    """Find rules under which a model is worse than on the other rows, or worse than a baseline.

    Half of the rows are searched, and a rule is a finding only if the other half confirms it. The
    table has a row per finding, the most harmful first: that with the largest `share` times
    `difference`. `data.filter(pl.sql_expr(rule))` gives its rows. `count`, `value` and
    `reference_value` come from all rows, and the 95% interval and `q_value` from those kept aside.

    Parameters
    ----------
    data, actual, weight, cluster, time
        As in `evaluate`.
    predicted
        One model.
    features
        Names or a selector; by default all columns with no other role, but no identifiers.
    baseline
        The predictions to compare with on the same rows. Without it, the other rows are the
        reference.
    metric
        One that merges and has a direction.
    depth
        The most features in a rule, from 1 to 3.
    min_share, top
        The least share of the rows in a finding, and the most findings.

    Examples
    --------
    >>> found = rm.weak_segments(flights, "air_time", "boosted", ["carrier", "distance"], top=1)
    >>> found.select("rule", "count", pl.col("value", "reference_value").round(1)).row(0)
    ('"distance" >= 1100', 11545, 14.5, 6.9)
    """
    check_whole("depth", depth, 1, 3)
    check_whole("top", top, 1, 100)
    check_number("min_share", min_share, 0, 0.5)
    models = [to_prediction(model) for model in (predicted, baseline) if model is not None]
    (chosen,) = resolve_metrics([metric], (), models=models).values()
    if chosen.direction is None or chosen.traits.in_sample or not chosen.recipe.merges:
        raise CannotSearchError(
            "the search needs a metric that merges and has a direction, such as mae, not"
            f" {chosen.name}"
        )
    if not is_comparable(chosen, models):
        raise CannotSearchError(f"{chosen.name} cannot be used: {UNLIKE_GRIDS}")
    offered = as_list(cs.all() if features is None else features)
    further = [*(c for model in models[1:] for c in model.columns()), *chosen.recipe.columns]
    labels = [*as_list(cluster), *as_list(time)]
    request = Request(data, actual, models[0], None, weight, further, labels, offered)
    if len(request.models) > 1:
        raise ValueError("predicted must be one model")
    finder = _Finder(request, chosen, [request.model(model, "baseline") for model in models[1:]])
    roles = Wanted.by([actual, weight, *models[0].columns(), *further, *labels]).names
    names = _offered(request, offered, roles)
    units = Units(request, cluster, time, 1 - _ALPHA)
    search = progress("Searching")(finder.run)
    return pl.defer(lambda: search(units, names, depth, min_share, top), schema=_SCHEMA)


def _offered(request: Request, offered: Sequence[object], roles: Sequence[str]) -> dict[str, str]:
    """The user's name of each feature, by its private name."""
    found = {}
    for value in offered:
        if isinstance(value, cs.Selector) and not cs.expand_selector(request.schema, value):
            continue
        for name, source in request.expand(value, "feature"):
            if not source.meta.is_column_selection():
                raise ValueError(f"a rule can name only columns; add the feature {name!r} as one")
            is_searchable = can_search(request.schema[name])
            if not isinstance(value, cs.Selector) and not is_searchable:
                raise TypeError(f"the feature {name!r} is {request.schema[name]}; leave it out")
            if not isinstance(value, cs.Selector) or (is_searchable and name not in roles):
                found[name] = source
    if not found:
        raise CannotSearchError("the data has no further column to search; add features to it")
    return {request.select(source, "feature"): name for name, source in found.items()}


class _Finder:
    def __init__(
        self, request: Request, metric: Metric[...], baselines: Sequence[ModelColumns]
    ) -> None:
        peers = [*request.models, *baselines]
        self._request, self._metric, self._has_baseline = request, metric, bool(baselines)
        self._subjects = request.subjects(metric.recipe, peers)
        self._scores = [RowScores(subject, request.weight) for subject in self._subjects]

    def run(
        self, units: Units, names: dict[str, str], depth: int, min_share: float, top: int
    ) -> pl.DataFrame:
        weight, required = self._request.weight, self._subjects[0].required
        rows = units.rows.filter(self._subjects[0].unshared_rows(Plan(weight).weight).counts)
        (n_rows, *values), *_ = self._values(rows, [])
        if n_rows < 2 * _LEAST_ROWS:
            return pl.DataFrame(schema=_SCHEMA)
        if not all(value is not None and math.isfinite(value) for value in values):
            raise CannotSearchError(
                f"{self._metric.name} is {values} on all rows, so no segment can be compared; leave"
                " out the rows with a NaN or an infinity (worst_rows shows them), or use"
                " another metric"
            )
        features = features_of(rows, names, min_share)
        read = dict.fromkeys(
            [*(c for s in self._subjects for c in s.inputs), *required, *as_list(weight)]
        )
        searched, kept = halves(rows, features, [*map(str, read)], units)
        for role, numbers in (("cluster", kept.clusters), ("time", kept.times)):
            if numbers is not None and len(np.unique(numbers)) < confirmation.LEAST_UNITS:
                raise CannotSearchError(
                    f"{role} has too few values to confirm a finding; pass a finer one, or none if"
                    " the rows are independent"
                )
        if not features or min(searched.numbers.height, kept.numbers.height) < _LEAST_ROWS:
            return pl.DataFrame(schema=_SCHEMA)
        rules, estimates, residuals = [], [], []
        score, left = (self._score(half.numbers) for half in (searched, kept))
        kinds = {"against_zero": self._has_baseline, "has_sides": self._metric.ideal is not None}
        search = Search(features, searched.codes, score, depth, min_share, **kinds)
        is_worse_overall = self._has_baseline and (kinds["has_sides"] or _is_above_zero(score))
        everything: list[tuple[Rule, float]] = [({}, np.sign(score.mean()))] * is_worse_overall
        for rule, sign in [*itertools.islice(search.rules(), top + 2), *everything]:
            inside = rows_in(rule, kept.codes)
            rules.append(rule)
            residuals.append(self._beyond_earlier(kept, inside, sign * left, is_all=not rule))
            left[inside] -= sign * max(residuals[-1].value, 0.0)
            is_smooth = self._scores[0].is_smooth
            estimates.append(self._evidence(kept, inside) if is_smooth else residuals[-1])
        if not rules:
            return pl.DataFrame(schema=_SCHEMA)
        table, beyond = (confirmation.tested(found, _ALPHA) for found in (estimates, residuals))
        table = table.with_columns(
            pl.max_horizontal("p_value", beyond["p_value"]), **{"is better": False}
        )
        for stage in adjusted(pl.lit(True), _ALPHA):
            table = table.with_columns(**stage)
        is_confirmed = table["q_value"] < _ALPHA
        confirmed = list(itertools.compress(rules, is_confirmed))
        table = table.filter(is_confirmed).hstack(
            self._on_all_rows(rows, features, confirmed, n_rows)
        )
        return self._finished(table.filter(pl.col("share") >= min_share)).head(top)

    def _score(self, rows: pl.DataFrame) -> Floats:
        """Higher is worse, or for a metric such as bias, farther from 0."""
        own, *other = (scores.of(rows)[1] for scores in self._scores)
        return (own - (other[0] if other else self._metric.ideal or 0)) * (
            -1 if self._metric.direction == "maximize" else 1
        )

    def _evidence(self, kept: Half, inside: Mask) -> Evidence:
        """The metric's own difference, turned so that above 0 is worse."""
        sides = [inside, inside if self._has_baseline else ~inside]
        influence, value = np.zeros(len(inside)), 0.0
        for sign, side, scores in zip(
            (1, -1), sides, (self._scores[0], self._scores[-1]), strict=True
        ):
            if side.sum() < 2:
                return Evidence(0.0, math.nan, 0.0, 1.0, 2.0)
            own, pseudo = scores.of(kept.numbers.filter(side))
            ideal = self._metric.ideal
            turn = (
                -1
                if (self._metric.direction == "maximize" if ideal is None else own < ideal)
                else 1
            )
            value += sign * turn * (own - (ideal or 0))
            influence[side] += sign * turn * (pseudo - pseudo.mean()) / len(pseudo)
        return confirmation.evidence(value, influence, sides, kept.clusters, kept.times)

    def _beyond_earlier(self, kept: Half, inside: Mask, left: Floats, *, is_all: bool) -> Evidence:
        """The excess of the score that earlier rules have `left`."""
        if inside.sum() < 2 or (inside.all() and not is_all):
            return Evidence(0.0, math.nan, 0.0, 1.0, 2.0)
        own, others = left[inside].mean(), 0.0 if is_all else left[~inside].mean()
        is_against_zero = is_all or (
            self._has_baseline and others < 0 and self._metric.ideal is None
        )
        sides = [inside] if is_against_zero else [inside, ~inside]
        influence = np.where(inside, (left - own) / inside.sum(), 0.0)
        if not is_against_zero:
            influence -= np.where(inside, 0.0, (left - others) / (~inside).sum())
        excess = own - (0.0 if is_against_zero else others)
        return confirmation.evidence(excess, influence, sides, kept.clusters, kept.times)

    def _values(self, rows: pl.LazyFrame, rules: Sequence[pl.Expr]) -> list[tuple[Any, ...]]:
        """The count and each model's value: for each rule outside and inside it, or on all rows."""
        plan = Plan(self._request.weight)
        model = plan.model(self._subjects[0].required, self._subjects)
        keys = {f"rule {i}": rule.fill_null(False) for i, rule in enumerate(rules)}
        cells = self._request.measure(plan, rows.with_columns(**keys), list(keys)).collect().lazy()
        segments = SegmentStatistics(cells, list(keys), plan.statistics, [])
        columns = outputs([pl.col(model.n_rows), *(score.value for score in model.scores)])
        sides = [cells.filter(pl.col(key) == side) for key in keys for side in (False, True)] or [
            cells
        ]
        queries = [segments.with_frame(side).roll_up([]).frame.select(**columns) for side in sides]
        return [frame.row(0) for frame in pl.collect_all(queries)]

    def _on_all_rows(
        self, rows: pl.LazyFrame, features: Sequence[Feature], rules: Sequence[Rule], n_rows: int
    ) -> pl.DataFrame:
        def sql(rule: Rule, *, is_private: bool) -> str:
            own = ((features[f], codes) for f, codes in rule.items())
            return (
                " AND ".join(f.condition(c, f.column if is_private else f.name) for f, c in own)
                or "TRUE"
            )

        values = (
            self._values(rows, [pl.sql_expr(sql(r, is_private=True)) for r in rules])
            if rules
            else []
        )
        found = [
            (sql(rule, is_private=False), count, count / n_rows, own, *(old or outside[1:]))
            for rule, outside, (count, own, *old) in zip(
                rules, values[::2], values[1::2], strict=True
            )
        ]
        return pl.DataFrame(found, dict(list(_SCHEMA.items())[:5]), orient="row")

    def _finished(self, table: pl.DataFrame) -> pl.DataFrame:
        """The interval is widened, if need be, to hold the difference on all rows."""
        metric = self._metric
        harm = metric.loss(pl.col("value")) - metric.loss(pl.col("reference_value"))
        turn = -1 if metric.direction == "maximize" else 1
        ends = [turn * column for column in (harm, pl.col("lower"), pl.col("upper"))]
        has_interval = pl.when(self._scores[0].is_smooth)
        table = table.filter(harm > 0).with_columns(
            difference=turn * harm,
            lower=has_interval.then(pl.min_horizontal(ends)),
            upper=has_interval.then(pl.max_horizontal(ends)),
        )
        table = table.sort(harm * pl.col("share"), "rule", descending=True)
        return table.unique("rule", maintain_order=True).select(*_SCHEMA)


def _is_above_zero(score: Floats) -> bool:
    return bool(score.sum() > 2 * math.sqrt((score**2).sum()))
