"""The arguments that every table function takes: `data, actual, predicted, by, weight`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from polars_regmetrics.checks import check_distinct
from polars_regmetrics.columns import (
    ExprKey,
    IntoColumn,
    as_list,
    column_named,
    expands,
    reusable,
    to_expr,
)
from polars_regmetrics.engine.inputs import Column, IntoKeys
from polars_regmetrics.engine.labels import Labels
from polars_regmetrics.engine.measuring import Measurable
from polars_regmetrics.engine.plan import Subject
from polars_regmetrics.formula.distributions import Distribution
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.prediction import IntoPrediction, Part, Prediction, to_prediction
from polars_regmetrics.formula.recipe import Recipe
from polars_regmetrics.sources import Data
from polars_regmetrics.sources.wanted import Wanted

type IntoModels = IntoPrediction | Sequence[IntoPrediction] | Mapping[str, IntoPrediction]


class ModelColumns(NamedTuple):
    """A model, and the private name of its `point`: for a distribution, of its centre."""

    name: str
    point: str
    prediction: Prediction


class Request(Measurable):
    """The inputs of a table that judges predictions.

    `further` are the other numbers that it reads, `labels` its clusters and times, and `either`
    its features.

    Attributes
    ----------
    models
        All of them. A baseline that is not among those predicted comes last.
    baseline, candidates
        The baseline, if there is one, and the other models.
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
        either: Iterable[object] = (),
        baseline: IntoPrediction | None = None,
    ) -> None:
        predicted = reusable(predicted)
        given = predictions_in(predicted)
        columns = [*model.columns() for model in models_in(predicted, baseline)]
        super().__init__(data, by, [actual, *columns, *as_list(weight), *further], labels, either)
        self.described: dict[str, Column] = {}
        """Each numeric input, under a description such as "the weight"."""
        self._further: dict[object, str] = {}
        self._inputs_of: dict[object, list[str]] = {}
        column = self.one(actual, "actual")
        self.actual_name, self.actual = column.name, self._add("the actual", column, "actual")
        self.weight_name, self.weight = None, None
        if weight is not None:
            column = self.one(weight, "weight")
            self.weight_name, self.weight = column.name, self._add("the weight", column, "weight")
        self.models = [*self._models(name, prediction) for name, prediction in given]
        if not self.models:
            raise ValueError("predicted is empty; name at least one column")
        advice = "give predicted as a mapping from name to column"
        check_distinct((model.name for model in self.models), advice)
        single = predicted.point if type(predicted) is Prediction else predicted
        if isinstance(single, pl.Expr):
            several = expands(single)
        else:
            several = isinstance(single, Iterable) and not isinstance(single, str)
        self.baseline = None if baseline is None else self._baseline(baseline, predicted, several)
        self.candidates = [model for model in self.models if model is not self.baseline]
        if not self.candidates:
            raise ValueError("predicted has no model besides the baseline")
        names = [model.name for model in self.models]
        self.labels = Labels(dict(zip(self.keys, self.key_names, strict=True)), names, several)

    def model(self, prediction: Prediction, role: str, name: str | None = None) -> ModelColumns:
        """A prediction of one column, by default named after it."""
        if not isinstance(prediction, Distribution):
            point = self.one(prediction.point, role)
            return self._model(point.name if name is None else name, point, prediction, role)
        found = [*self.expand(column, role) for column in prediction.columns()]
        name = found[0].name if name is None else name
        prediction = prediction.with_columns(lambda c: column_named(c) if isinstance(c, str) else c)
        prediction.check_types({column.name: self.dtype(column.source) for column in found})
        return self._model(name, self.one(prediction.centre(), role), prediction, role)

    def add_part(self, model: ModelColumns, part: str, value: IntoColumn) -> None:
        model.prediction.parts[part] = value
        self._column(value, f"the {part} of {model.name!r}", part)

    def subjects(self, recipe: Recipe, models: Sequence[ModelColumns]) -> list[Subject]:
        """Each model's metric, on the rows that all of these models predicted."""
        if self.parts is not None:
            check_merges(recipe.name, recipe)
        inputs = [self._inputs(recipe, model) for model in models]
        further = (*own for _, *own in inputs)
        required = tuple(dict.fromkeys([*self.required(models, [recipe]), *further]))
        return [Subject(recipe, (self.actual, *own), required) for own in inputs]

    def required(
        self, models: Sequence[ModelColumns], recipes: Collection[Recipe] = ()
    ) -> tuple[str, ...]:
        """The columns that are not null on a row that all these models predicted.

        A distribution has predicted a row if it has every part that the recipes read.
        """
        found = [self.actual]
        for model in models:
            read = []
            for recipe in recipes if isinstance(model.prediction, Distribution) else ():
                point, *further = self._inputs(recipe, model)
                parts = zip(further, recipe.columns, strict=True)
                read += [point] if 1 in recipe.reads else []
                read += [name for name, column in parts if isinstance(column, Part)]
            found += read or [model.point]
        return tuple(dict.fromkeys(found))

    def check_output(self, columns: Iterable[str]) -> None:
        super().check_output([*(["model"] if self.labels.several else []), *columns])

    def _baseline(
        self, baseline: IntoPrediction, predicted: IntoModels, several: bool
    ) -> ModelColumns:
        """A name means one of several models if one has it, and else a column of the data."""
        by_name = {model.name: model for model in self.models}
        if several and isinstance(baseline, str) and (named := by_name.get(baseline)):
            # An expression inherits the name of its first column, but is another model.
            first = named.prediction.columns()[0]
            if isinstance(predicted, Mapping) or to_expr(first, "predicted").meta.is_column():
                return named
        further = self.model(to_prediction(baseline), "baseline")
        if further.name in by_name:
            further = further._replace(name=f"{further.name} (baseline)")
        self.models.append(further)
        return further

    def _models(self, name: str | None, prediction: Prediction) -> list[ModelColumns]:
        if name is not None or prediction.parts:
            return [self.model(prediction, "predicted", name)]
        points = self.expand(prediction.point, "predicted")
        return [self._model(p.name, p, Prediction(p.source), "predicted") for p in points]

    def _model(self, name: str, point: Column, prediction: Prediction, role: str) -> ModelColumns:
        own = prediction.with_columns(lambda column: column)  # a copy, which may gain a size
        model = ModelColumns(name, self._add(f"the model {name!r}", point, role), own)
        if not isinstance(prediction, Distribution):
            own.point = point.source
            for part, value in prediction.parts.items():
                self.add_part(model, part, value)
        return model

    def _inputs(self, recipe: Recipe, model: ModelColumns) -> list[str]:
        """The private names of `Recipe.inputs`."""
        if (key := (recipe, model.point)) in self._inputs_of:
            return self._inputs_of[key]
        actual, whose = self.described["the actual"].source.cast(pl.Float64), repr(model.name)
        point, *further = recipe.inputs(model.prediction, actual, f"the model {whose}")
        names = self._inputs_of[key] = [model.point]
        if isinstance(model.prediction, Distribution) and 1 in recipe.reads:
            judged = "point" if recipe.quantile is None else Part("quantile", recipe.quantile)
            names[0] = self._column(point, f"the {judged} of {whose}", recipe.name)
        for value, asked in zip(further, recipe.columns, strict=True):
            description = f"the {asked} of {whose}" if isinstance(asked, Part) else None
            names.append(self._column(value, description, recipe.name))
        return names

    def _column(self, value: IntoColumn, description: str | None, role: str) -> str:
        """Take a column along once, however many metrics read it."""
        key = (description, ExprKey(value) if isinstance(value, pl.Expr) else (value,))
        if key not in self._further:
            column = self.one(value, role)
            description = description or f"the column {column.name!r} of {role}"
            self._further[key] = self._add(description, column, role)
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
    models = [*model.columns() for model in models_in(predicted)]
    further = [*metric.recipe.columns for metric in metrics]
    return Wanted.by([*numbers, *models, *further], labels)


def check_merges(name: str, recipe: Recipe) -> None:
    if not recipe.merges:
        raise ValueError(
            f"{name} needs all of a segment's rows at once, so it cannot be merged from parts;"
            " use evaluate(), or leave it out of metrics"
        )


def models_in(predicted: IntoModels, baseline: IntoPrediction | None = None) -> list[Prediction]:
    """What is known of the models before the data is opened."""
    given = predictions_in(predicted)
    models = [model for _, model in given]
    names = [name or model.columns()[0] for name, model in given]
    is_given = isinstance(baseline, str) and baseline in [n for n in names if isinstance(n, str)]
    return models if baseline is None or is_given else [*models, to_prediction(baseline)]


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
