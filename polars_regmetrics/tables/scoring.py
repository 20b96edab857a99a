"""Which metrics a table computes for which models, on which rows."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias, get_args

import polars as pl

from polars_regmetrics.core.checks import check_choice, check_whole, suggestion
from polars_regmetrics.core.inputs import IntoColumn
from polars_regmetrics.core.metric import BUILT_IN, Metric
from polars_regmetrics.core.metric_set import IntoMetrics, MetricSet, resolve_metrics, reusable
from polars_regmetrics.core.recipe import Recipe
from polars_regmetrics.sources import Data
from polars_regmetrics.tables.inputs import IntoKeys
from polars_regmetrics.tables.plan import Plan, Subject, formula_of_stored
from polars_regmetrics.tables.request import IntoModels, Request

IntoSizes: TypeAlias = IntoColumn | Mapping[str, IntoColumn] | None
RowRule: TypeAlias = Literal["common", "each"]

DEFAULT_METRICS = ("mae", "rmse", "bias", "wape", "r2")


class Scoring:
    """The checked arguments of `evaluate` and `accumulate`."""

    def __init__(
        self,
        data: Data,
        actual: IntoColumn,
        predicted: IntoModels,
        by: IntoKeys,
        metrics: IntoMetrics | None,
        weight: IntoColumn | None,
        n_features: IntoSizes,
        rows: RowRule,
        further: Sequence[object] = (),
    ) -> None:
        check_choice("rows", rows, get_args(RowRule))
        metrics = reusable(metrics)
        sizes = _sizes_by_model(n_features)
        sets = {
            model: _without_count(resolve_metrics(metrics, DEFAULT_METRICS, size))
            for model, size in sizes.items()
        }
        self._recipes = {m: {n: metric.recipe for n, metric in s.items()} for m, s in sets.items()}
        columns = [c for s in self._recipes.values() for r in s.values() for c in r.columns]
        self.request = Request(data, actual, predicted, by, weight, [*columns, *further])
        self.rows = rows
        self.sizes = n_features if isinstance(n_features, Mapping) else None
        self._sets = sets
        self.metrics: MetricSet = next(iter(sets.values()))
        self.recipes = next(iter(self._recipes.values()))
        if None not in sets:
            _check_sized(list(self.request.models), [str(model) for model in sets])
        criteria = [name for name, metric in self.metrics.items() if metric.family == "criteria"]
        if rows == "each" and criteria:
            raise ValueError(
                f"{criteria[0]} compares models only on equal rows; use rows='common',"
                " or leave it out of metrics"
            )
        self.request.check_output(["count", "n_missing", *self.metrics])
        for recipes in self._recipes.values():
            for name, recipe in recipes.items():
                for column in recipe.columns:
                    self.request.further(column, name)

    def value(self, name: str) -> pl.Expr:
        """A metric in terms of the columns that `add_to` names, for any of the models."""
        if not self.recipes[name].merges:
            return pl.col(f"{name}:value")
        return formula_of_stored(self.recipes[name], name, weighted=self.request.weight is not None)

    def add_to(self, plan: Plan) -> list[tuple[dict[str, str], dict[str, Subject]]]:
        """For each model, the columns of its counts and statistics, and its metrics."""
        request = self.request
        common = self.rows == "common" and len(request.models) > 1
        actual = plan.share(request.common_actual()) if common else request.actual
        scored = []
        for model, predicted in request.models.items():
            # One mask for all models lets them share the statistics of the actual.
            masks = [actual] if common else [actual, predicted]
            rows = plan.rows(masks)
            columns = {"count": plan.count(rows.counts), "n_missing": plan.count(~rows.complete)}
            key = model if model in self._sets else None
            subjects = {
                name: subject_of(plan, request, metric, self._recipes[key][name], masks, predicted)
                for name, metric in self._sets[key].items()
            }
            for name, subject in subjects.items():
                if subject.recipe.merges:
                    names: dict[str, str] = {}
                    plan.formula(subject, names)
                    columns |= {f"{name}:{part}": column for part, column in names.items()}
                else:
                    columns[f"{name}:value"] = plan.whole(subject)
            scored.append((columns, subjects))
        return scored


def subject_of(
    plan: Plan,
    request: Request,
    metric: Metric[...],
    recipe: Recipe,
    masks: list[pl.Expr],
    predicted: pl.Expr,
) -> Subject:
    """`masks` are the columns that decide which rows count, the actual first."""
    further = [request.further(column, metric.name) for column in recipe.columns]
    rows = plan.rows([*masks, *further], subsets=recipe.subsets)
    return Subject(metric, recipe, [masks[0], predicted, *further], rows)


def _without_count(metrics: MetricSet) -> MetricSet:
    """Every table has that column already."""
    return {
        n: m for n, m in metrics.items() if (n, m.formula) != ("count", BUILT_IN["count"].formula)
    }


def _sizes_by_model(n_features: IntoSizes) -> dict[str | None, IntoColumn | None]:
    if not isinstance(n_features, Mapping):
        return {None: n_features}
    if not n_features:
        raise ValueError("n_features is empty; give each model's size")
    sizes: dict[str | None, IntoColumn | None] = {}
    for model, size in n_features.items():
        if not isinstance(size, str | pl.Expr):
            check_whole(f"n_features of {model!r}", size, 0)
            size = pl.lit(int(size))  # as a column, so that one formula serves all models
        sizes[model] = size
    return sizes


def _check_sized(models: list[str], sized: list[str]) -> None:
    for model in models:
        if model not in sized:
            raise ValueError(
                f"n_features has no size for model {model!r}; {suggestion(model, sized)}"
            )
