"""From rows to findings: search one half, confirm on the other, and measure on all."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_regmetrics.engine.labels import outputs
from polars_regmetrics.engine.plan import Plan
from polars_regmetrics.engine.request import Request
from polars_regmetrics.engine.segments import SegmentStatistics
from polars_regmetrics.finder import confirmation
from polars_regmetrics.finder.confirmation import NO_EVIDENCE, Evidence
from polars_regmetrics.finder.features import Feature, features_of
from polars_regmetrics.finder.halves import Half, halves
from polars_regmetrics.finder.scores import RowScores
from polars_regmetrics.finder.search import Floats, Mask, Rule, Search, rows_in
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.inference.units import Units
from polars_regmetrics.inference.verdicts import adjusted

ALPHA = 0.05
_MEASURED = ("share", "value", "reference_value")
_ON_ALL_ROWS = frozendict(
    {"rule": pl.String, "count": pl.Int64, **dict.fromkeys(_MEASURED, pl.Float64)}
)
SCHEMA = _ON_ALL_ROWS | dict.fromkeys(("difference", "lower", "upper", "q_value"), pl.Float64)
_LEAST_ROWS = 12


class CannotSearchError(ValueError):
    """The metric or the data allows no search."""


class Finder:
    def __init__(self, request: Request, metric: Metric[...]) -> None:
        self._request, self._metric = request, metric
        self._has_baseline = request.baseline is not None
        self._subjects = request.subjects(metric.recipe, request.models)
        self._scores = [RowScores(subject, request.weight) for subject in self._subjects]
        self._has_sides = metric.ideal is not None
        self._to_loss = -1 if metric.direction == "maximize" else 1

    def run(
        self, units: Units, names: dict[str, str], depth: int, min_share: float, top: int
    ) -> pl.DataFrame:
        nothing, weight = pl.DataFrame(schema=SCHEMA), self._request.weight
        rows = units.rows.filter(self._subjects[0].unshared_rows(Plan(weight).weight).counts)
        (n_rows, *values), *_ = self._values(rows, [])
        if n_rows < 2 * _LEAST_ROWS:
            return nothing
        self._check_finite(values)
        features = features_of(rows, names, min_share)
        read = [name for subject in self._subjects for name in (*subject.inputs, *subject.required)]
        searched, kept = halves(
            rows, features, [*dict.fromkeys(filter(None, [*read, weight]))], units
        )
        _check_units(kept)
        if not features or min(searched.numbers.height, kept.numbers.height) < _LEAST_ROWS:
            return nothing
        candidates = self._candidates(features, searched, depth, min_share, top)
        if not candidates:
            return nothing
        tests = self._tested(candidates, kept)
        is_confirmed = tests["q_value"] < ALPHA
        rules = [rule for rule, _ in itertools.compress(candidates, is_confirmed)]
        table = tests.filter(is_confirmed).hstack(self._on_all_rows(rows, features, rules, n_rows))
        return self._finished(table.filter(pl.col("share") >= min_share)).head(top)

    def _check_finite(self, values: Sequence[float | None]) -> None:
        if not all(value is not None and math.isfinite(value) for value in values):
            raise CannotSearchError(
                f"{self._metric.name} is {values} on all rows, so no segment can be compared; leave"
                " out the rows with a NaN or an infinity (worst_rows shows them), or use"
                " another metric"
            )

    def _candidates(
        self, features: Sequence[Feature], half: Half, depth: int, min_share: float, top: int
    ) -> list[tuple[Rule, float]]:
        """Rules with the sign of their excess. The empty rule is for a model worse throughout."""
        score = self._score(half.numbers)
        kinds = {"against_zero": self._has_baseline, "has_sides": self._has_sides}
        search = Search(features, half.codes, score, depth, min_share, **kinds)
        found = list(itertools.islice(search.rules(), top + 2))  # a few may not be confirmed
        is_above_zero = score.sum() > 2 * math.sqrt((score**2).sum())
        if self._has_baseline and (self._has_sides or is_above_zero):
            found.append(({}, np.sign(score.mean())))
        return found

    def _tested(self, candidates: Sequence[tuple[Rule, float]], kept: Half) -> pl.DataFrame:
        """Each rule must be worse, and also worse than the rules before it explain."""
        left, estimates, residuals = self._score(kept.numbers), [], []
        for rule, sign in candidates:
            inside = rows_in(rule, kept.codes)
            residual = self._beyond_earlier(kept, inside, sign * left, is_all=not rule)
            left[inside] -= sign * max(residual.value, 0.0)
            residuals.append(residual)
            estimates.append(
                self._evidence(kept, inside) if self._scores[0].is_smooth else residual
            )
        table, beyond = (confirmation.tested(found, ALPHA) for found in (estimates, residuals))
        p_value = pl.max_horizontal("p_value", beyond["p_value"])
        table = table.with_columns(p_value)
        for stage in adjusted(pl.lit(True), ALPHA, pl.lit(False)):
            table = table.with_columns(**stage)
        return table

    def _score(self, rows: pl.DataFrame) -> Floats:
        """Higher is worse, or for a metric such as bias, farther from 0."""
        own, *other = (scores.of(rows)[1] for scores in self._scores)
        return (own - (other[0] if other else self._metric.ideal or 0)) * self._to_loss

    def _evidence(self, kept: Half, inside: Mask) -> Evidence:
        """The metric's own difference, turned so that above 0 is worse."""
        sides = [inside, inside if self._has_baseline else ~inside]
        if min(side.sum() for side in sides) < 2:
            return NO_EVIDENCE
        influence, value, ideal = np.zeros(len(inside)), 0.0, self._metric.ideal or 0
        models = (self._scores[0], self._scores[-1])
        for sign, side, scores in zip((1, -1), sides, models, strict=True):
            own, pseudo = scores.of(kept.numbers.filter(side))
            to_loss = -1 if self._has_sides and own < ideal else self._to_loss
            value += sign * to_loss * (own - ideal)
            influence[side] += sign * to_loss * (pseudo - pseudo.mean()) / len(pseudo)
        return confirmation.evidence(value, influence, sides, kept.clusters, kept.times)

    def _beyond_earlier(self, kept: Half, inside: Mask, left: Floats, *, is_all: bool) -> Evidence:
        """The excess of the score that earlier rules have `left`."""
        if inside.sum() < 2 or (inside.all() and not is_all):
            return NO_EVIDENCE
        own, others = left[inside].mean(), 0.0 if is_all else left[~inside].mean()
        influence = np.where(inside, (left - own) / inside.sum(), 0.0)
        # To be worse than the baseline, it is not enough to be less far ahead of it than others.
        if is_all or (self._has_baseline and others < 0 and not self._has_sides):
            return confirmation.evidence(own, influence, [inside], kept.clusters, kept.times)
        influence -= np.where(inside, 0.0, (left - others) / (~inside).sum())
        sides = [inside, ~inside]
        return confirmation.evidence(own - others, influence, sides, kept.clusters, kept.times)

    def _values(self, rows: pl.LazyFrame, rules: Sequence[pl.Expr]) -> list[tuple[Any, ...]]:
        """The count and each model's value: for each rule outside and inside it, or on all rows."""
        plan = Plan(self._request.weight)
        model = plan.model(self._subjects[0].required, self._subjects)
        keys = {f"rule {i}": rule.fill_null(False) for i, rule in enumerate(rules)}
        cells = self._request.measure(plan, rows.with_columns(**keys), list(keys)).collect().lazy()
        segments = SegmentStatistics(cells, list(keys), plan.statistics, [])
        columns = outputs([pl.col(model.n_rows), *(score.value for score in model.scores)])
        sides = [cells.filter(pl.col(key) == side) for key in keys for side in (False, True)]
        merged = (segments.with_frame(side).roll_up([]).frame for side in sides or [cells])
        return [frame.row(0) for frame in pl.collect_all(side.select(**columns) for side in merged)]

    def _on_all_rows(
        self, rows: pl.LazyFrame, features: Sequence[Feature], rules: Sequence[Rule], n_rows: int
    ) -> pl.DataFrame:
        def sql(rule: Rule, *, is_private: bool) -> str:
            own = ((features[f], codes) for f, codes in rule.items())
            conditions = (
                f.condition(codes, f.column if is_private else f.name) for f, codes in own
            )
            return " AND ".join(conditions) or "TRUE"

        masks = [pl.sql_expr(sql(rule, is_private=True)) for rule in rules]
        values = self._values(rows, masks) if rules else []
        sides = zip(rules, values[::2], values[1::2], strict=True)
        found = [
            (sql(rule, is_private=False), count, count / n_rows, own, *(old or outside[1:]))
            for rule, outside, (count, own, *old) in sides
        ]
        return pl.DataFrame(found, _ON_ALL_ROWS, orient="row")

    def _finished(self, table: pl.DataFrame) -> pl.DataFrame:
        """The interval is widened, if need be, to hold the difference on all rows."""
        harm = self._metric.loss(pl.col("value")) - self._metric.loss(pl.col("reference_value"))
        ends = [self._to_loss * column for column in (harm, pl.col("lower"), pl.col("upper"))]
        has_interval = pl.when(self._scores[0].is_smooth)
        table = table.filter(harm > 0).with_columns(
            difference=ends[0],
            lower=has_interval.then(pl.min_horizontal(ends)),
            upper=has_interval.then(pl.max_horizontal(ends)),
        )
        table = table.sort(harm * pl.col("share"), "rule", descending=True)
        return table.unique("rule", maintain_order=True).select(*SCHEMA)


def _check_units(kept: Half) -> None:
    for role, numbers in (("cluster", kept.clusters), ("time", kept.times)):
        if numbers is not None and len(np.unique(numbers)) < confirmation.LEAST_UNITS:
            raise CannotSearchError(
                f"{role} has too few values to confirm a finding; pass a finer one, or none if"
                " the rows are independent"
            )
