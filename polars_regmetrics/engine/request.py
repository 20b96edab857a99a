"""The arguments that every table function takes: `data, actual, predicted, by, weight`."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import polars as pl

from polars_regmetrics.checks import check_distinct
from polars_regmetrics.columns import IntoColumn, as_list, expands
from polars_regmetrics.engine import moments
from polars_regmetrics.engine.inputs import Column, Inputs, IntoKeys
from polars_regmetrics.engine.labels import Labels
from polars_regmetrics.engine.plan import Model, Plan, Subject
from polars_regmetrics.engine.segments import SegmentStatistics
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.prediction import IntoPrediction, Part, Prediction, to_prediction
from polars_regmetrics.formula.recipe import Recipe
from polars_regmetrics.sources import Data
from polars_regmetrics.sources.wanted import Wanted

IntoModels: TypeAlias = IntoPrediction | Sequence[IntoPrediction] | Mapping[str, IntoPrediction]


class ModelColumns(NamedTuple):
    """The private names of a prediction's columns."""

    name: str
    point: str
    parts: dict[str, str]


class Request(Inputs):
    """The inputs of a table that judges predictions.

    `further` are the other numbers that it reads, and `labels` its clusters and times.
    """

    def __init__(
        self,
        data: Data,
        actual: IntoColumn,
        predicted: IntoModels,
        by: IntoKeys,
        weight: IntoColumn | None,
        further: Iterable[object] = (),
        labels: Iterable[object] = (),
    ) -> None:
        given = predictions_in(predicted)
        columns = [c for _, prediction in given for c in prediction.columns()]
        super().__init__(data, by, [actual, *columns, *as_list(weight), *further], labels)
        self.described: dict[str, Column] = {}
        """Each numeric input, under a description such as "the weight"."""
        self._further: dict[object, str] = {}
        column = self.one(actual, "actual")
        self.actual_name, self.actual = column.name, self._add("the actual", column, "actual")
        self.weight_name, self.weight = None, None
        if weight is not None:
            column = self.one(weight, "weight")
            self.weight_name, self.weight = column.name, self._add("the weight", column, "weight")
        self.models = [m for name, prediction in given for m in self._models(name, prediction)]
        names = [model.name for model in self.models]
        if not names:
            raise ValueError("predicted is empty; name at least one column")
        check_distinct(names, "give predicted as a mapping from name to column")
        single = predicted.point if isinstance(predicted, Prediction) else predicted
        if isinstance(single, pl.Expr):
            several = expands(single)
        else:
            several = isinstance(single, Iterable) and not isinstance(single, str)
        self.labels = Labels(dict(zip(self.keys, self.key_names, strict=True)), names, several)

    def model(self, prediction: Prediction, role: str, name: str | None = None) -> ModelColumns:
        """A prediction of one column, by default named after it."""
        point = self.one(prediction.point, role)
        return self._model(point.name if name is None else name, point, prediction, role)

    def add_part(self, model: ModelColumns, part: str, value: IntoColumn) -> None:
        column = self.one(value, part)
        model.parts[part] = self._add(f"the {part} of {model.name!r}", column, part)

    def subject(
        self, recipe: Recipe, model: ModelColumns, peers: Sequence[ModelColumns]
    ) -> Subject:
        """A model's metric, on the rows that all of its peers predicted."""
        own = [self._column(column, recipe, model) for column in recipe.columns]
        read = [self._column(column, recipe, peer) for column in recipe.columns for peer in peers]
        required = dict.fromkeys([*self.required(peers), *read])
        return Subject(recipe, (self.actual, model.point, *own), tuple(required))

    def required(self, models: Sequence[ModelColumns]) -> tuple[str, ...]:
        """The columns that are not null on a row that all these models predicted."""
        return (self.actual, *(model.point for model in models))

    def measure(
        self,
        plan: Plan,
        models: Sequence[Model],
        rows: pl.LazyFrame,
        keys: Sequence[str],
        also: Sequence[pl.Expr] = (),
        *,
        are_many: bool = False,
    ) -> SegmentStatistics:
        """Compute a plan's statistics for each segment, and `also` these aggregations.

        Segments that `are_many`, as those of each period, are read from files in batches.
        """
        has_comoment = any(s.kind == "comoment" for s in plan.statistics.values())
        uneven = plan.weight if has_comoment and self._weight_span > moments.EVEN else None
        rows = plan.with_terms(rows)
        if are_many and self.can_reread and not self.is_in_memory:
            frame = moments.in_batches(rows, keys, plan.statistics, uneven)
        else:
            frame = moments.from_rows(
                rows, keys, plan.statistics, uneven, also=also, in_memory=self.is_in_memory
            )
        return SegmentStatistics(
            frame, keys, plan.statistics, models, rows=rows, unmergeable=plan.unmergeable
        )

    def check_output(self, columns: Iterable[str]) -> None:
        super().check_output([*(["model"] if self.labels.several else []), *columns])

    @functools.cached_property
    def _weight_span(self) -> float:
        """The greatest weight over the least positive one; infinite if the data cannot be asked."""
        if self.weight is None:
            return 1.0
        if not self.is_in_memory:
            return math.inf
        positive = pl.when(pl.col(self.weight) > 0).then(self.weight)
        span = self.frame().select(positive.max() / positive.min()).collect().item()
        return math.inf if span is None or math.isnan(span) else float(span)

    def _models(self, name: str | None, prediction: Prediction) -> list[ModelColumns]:
        if name is not None or prediction.parts:
            return [self.model(prediction, "predicted", name)]
        points = self.expand(prediction.point, "predicted")
        return [self._model(point.name, point, prediction, "predicted") for point in points]

    def _model(self, name: str, point: Column, prediction: Prediction, role: str) -> ModelColumns:
        model = ModelColumns(name, self._add(f"the model {name!r}", point, role), {})
        for part, value in prediction.parts.items():
            self.add_part(model, part, value)
        return model

    def _column(self, value: IntoColumn | Part, recipe: Recipe, model: ModelColumns) -> str:
        if isinstance(value, Part):
            if value.name not in model.parts:
                raise value.missing(recipe.name, f"the model {model.name!r}")
            return model.parts[value.name]
        key = (True, value.meta) if isinstance(value, pl.Expr) else (False, value)
        if key not in self._further:
            column = self.one(value, recipe.name)
            description = f"the column {column.name!r} of {recipe.name}"
            self._further[key] = self._add(description, column, recipe.name)
        return self._further[key]

    def _add(self, description: str, column: Column, role: str) -> str:
        while description in self.described:
            description += " again"
        self.described[description] = column
        return self.number(column, role)


def wanted_by(
    predicted: IntoModels,
    metrics: Iterable[Metric[...]],
    numbers: Iterable[object],
    labels: Iterable[object],
) -> Wanted:
    """The columns of a call that opens its data before it makes a `Request`."""
    models = [column for _, model in predictions_in(predicted) for column in model.columns()]
    further = [column for metric in metrics for column in metric.recipe.columns]
    return Wanted.by([*numbers, *models, *further], labels)


def predictions_in(predicted: IntoModels) -> list[tuple[str | None, Prediction]]:
    """The entries of the argument `predicted`, each with its name if it was given one."""
    if isinstance(predicted, Mapping):
        return [(str(name), to_prediction(value)) for name, value in predicted.items()]
    if isinstance(predicted, str) or not isinstance(predicted, Iterable):
        return [(None, to_prediction(predicted))]
    entries = list(predicted)
    if not all(isinstance(entry, str | pl.Expr | Prediction) for entry in entries):
        raise TypeError(
            "predicted takes names or expressions, not the predictions themselves; add them to"
            " the data as a column, or name constants in a mapping such as {'zero': 0}"
        )
    return [(None, to_prediction(entry)) for entry in entries]
