"""Which metrics `evaluate` and `accumulate` compute for which models, on which rows."""

import functools
from collections.abc import Mapping, Sequence
from typing import Literal

import polars as pl

from polars_regmetrics.checks import check_choice, check_whole, suggestion
from polars_regmetrics.columns import IntoColumn, as_list, reusable
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.plan import Model, Plan, Subject
from polars_regmetrics.engine.request import IntoModels, ModelColumns, Request, models_in
from polars_regmetrics.engine.segments import SegmentStatistics
from polars_regmetrics.formula.metric_set import IntoMetrics, own_counts, resolve_metrics, suited_to
from polars_regmetrics.formula.prediction import IntoPrediction, Part
from polars_regmetrics.metrics.descriptive import count
from polars_regmetrics.sources import Data

type IntoSizes = IntoColumn | Mapping[str, IntoColumn] | None
type RowRule = Literal["common", "each"]
type Task = tuple[tuple[str, ...], tuple[Subject, ...]]
"""For one model, the columns that decide which rows count, and its metrics."""

DEFAULT_METRICS = ("mae", "rmse", "bias", "wape", "r2")
_OF_INTERVALS = ("coverage", "interval_width", "interval_score")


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
        labels: Sequence[object] = (),
        baseline: IntoPrediction | None = None,
    ) -> None:
        check_choice("rows", rows, RowRule)
        predicted = reusable(predicted)
        sizes, shared = (
            (n_features, None) if isinstance(n_features, Mapping) else (None, n_features)
        )
        models = models_in(predicted, baseline)
        sized = ["size" in prediction.parts for prediction in models]
        if n_features is not None and any(sized):
            raise ValueError("a prediction has its own size; leave out n_features")
        chosen = resolve_metrics(
            metrics,
            suited_to(models, DEFAULT_METRICS, _OF_INTERVALS) if metrics is None else (),
            shared,
            has_sizes=sizes is not None or all(sized),
            models=models,
        )
        # Every table has the column `count` already.
        self.metrics = {
            n: m for n, m in chosen.items() if (n, m.formula) != ("count", count.formula)
        }
        self.recipes = {name: metric.recipe for name, metric in self.metrics.items()}
        self.columns = ["count", "n_missing", *self.metrics, *own_counts(self.metrics)]
        self.rows = rows
        columns: list[object] = [*recipe.columns for recipe in self.recipes.values()]
        columns += (sizes or {}).values()
        reads_size = any(isinstance(c, Part) and c.name == "size" for c in columns)
        columns += as_list(shared)
        self.request = request = Request(
            data, actual, predicted, by, weight, columns, labels, baseline=baseline
        )
        if shared is not None and reads_size:
            sizes = dict.fromkeys(request.labels.models, shared)
        if sizes is not None:
            self._add_sizes(sizes)
        for name, metric in self.metrics.items():
            if rows == "each" and metric.traits.in_sample:
                raise ValueError(
                    f"{name} compares models only on equal rows; use rows='common',"
                    " or leave it out of metrics"
                )
        request.check_output(self.columns)
        groups = [request.models] if rows == "common" else [[model] for model in request.models]
        self.tasks = [*self._tasks(peers) for peers in groups]

    def measure(self, *, will_merge: bool) -> SegmentStatistics:
        request = self.request
        plan, models = _cached_plan(
            request.weight, will_merge or request.parts is not None, tuple(self.tasks)
        )
        rows = request.frame(reread=bool(plan.unmergeable))
        frame = request.measure(plan, rows, request.keys)
        return SegmentStatistics.of(plan, models, frame, request.keys, rows)

    def _tasks(self, peers: Sequence[ModelColumns]) -> list[Task]:
        """For models that are scored on the same rows."""
        of_metrics = [self.request.subjects(recipe, peers) for recipe in self.recipes.values()]
        required = self.request.required(peers, self.recipes.values())
        return [(required, tuple(own[i] for own in of_metrics)) for i in range(len(peers))]

    def _add_sizes(self, sizes: Mapping[str, IntoColumn]) -> None:
        if not sizes:
            raise ValueError("n_features is empty; give each model's size")
        for model in self.request.models:
            if model.name not in sizes:
                hint = suggestion(model.name, map(str, sizes))
                raise ValueError(f"n_features has no size for model {model.name!r}; {hint}")
            if not isinstance(size := sizes[model.name], str | pl.Expr):
                check_whole(f"n_features of {model.name!r}", size, 0)
            self.request.add_part(model, "size", size)


@functools.lru_cache(maxsize=32)
def _cached_plan(
    weight: str | None, will_merge: bool, tasks: tuple[Task, ...]
) -> tuple[Plan, list[Model]]:
    """On a small frame, planning takes longer than running. A plan depends on no data."""
    plan = Plan(weight, will_merge=will_merge)
    return plan, [plan.model(*task) for task in tasks]
