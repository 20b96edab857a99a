"""The arguments that every table function takes: `data, actual, predicted, by, weight`."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import polars as pl

from polars_regmetrics.core.checks import check_distinct
from polars_regmetrics.core.inputs import IntoColumn
from polars_regmetrics.core.terms import expands
from polars_regmetrics.sources import Data
from polars_regmetrics.tables.inputs import Inputs, IntoKeys, as_list

IntoModels: TypeAlias = IntoColumn | Sequence[IntoColumn] | Mapping[str, IntoColumn]

LEVEL = "level"
MODEL = "model index"


class Request(Inputs):
    """The inputs of a table that judges predictions."""

    def __init__(
        self,
        data: Data,
        actual: IntoColumn,
        predicted: IntoModels,
        by: IntoKeys,
        weight: IntoColumn | None,
        further: Iterable[object] = (),
    ) -> None:
        given = list(predicted.values()) if isinstance(predicted, Mapping) else as_list(predicted)
        is_listed = isinstance(predicted, Iterable) and not isinstance(predicted, str | Mapping)
        if is_listed and not all(isinstance(value, str | pl.Expr) for value in given):
            raise TypeError(
                "predicted takes names or expressions, not the predictions themselves; add them to"
                " the data as a column, or name constants in a mapping such as {'zero': 0}"
            )
        super().__init__(data, by, [actual, *given, *as_list(weight), *further])
        self.actual_name, column = self.one(actual, "actual")
        self.actual = self.number(self.actual_name, column, "actual")
        self.weight_name, self.weight = None, None
        if weight is not None:
            self.weight_name, column = self.one(weight, "weight")
            self.weight = self.number(self.weight_name, column, "weight")
        if isinstance(predicted, Mapping):
            models = [(str(name), *self.one(v, "predicted")) for name, v in predicted.items()]
        else:
            models = [(n, n, c) for value in given for n, c in self.expand(value, "predicted")]
        if not models:
            raise ValueError("predicted is empty; name at least one column")
        check_distinct(
            (model for model, _, _ in models), "give predicted as a mapping from name to column"
        )
        self.models = {model: self.number(n, c, "predicted") for model, n, c in models}
        self.several = (
            expands(predicted)
            if isinstance(predicted, pl.Expr)
            else is_listed or isinstance(predicted, Mapping)
        )
        self._further: dict[object, pl.Expr] = {}

    def further(self, value: IntoColumn, role: str) -> pl.Expr:
        """A further numeric column, which must have been among those given at the start."""
        key = (True, value.meta) if isinstance(value, pl.Expr) else (False, value)
        if key not in self._further:
            self._further[key] = self.number(*self.one(value, role), role)
        return self._further[key]

    @functools.cached_property
    def weight_span(self) -> float:
        """The greatest weight over the least positive one; infinite if the data cannot be asked."""
        if self.weight is None:
            return 1.0
        if not self.is_in_memory:
            return math.inf
        positive = pl.when(self.weight > 0).then(self.weight)
        span = self.frame().select(positive.max() / positive.min()).collect().item()
        return math.inf if span is None or math.isnan(span) else float(span)

    def common_actual(self) -> pl.Expr:
        """The actual on the rows that every model predicted."""
        predicted = pl.all_horizontal(model.is_not_null() for model in self.models.values())
        return pl.when(predicted).then(self.actual)

    def labels(self, totals: bool = False) -> list[pl.Expr]:
        """The columns that begin a table: the keys, the level, and the model if several."""
        level = [pl.col(LEVEL)] if totals else []
        model = [label(self.models).alias("model")] if self.several else []
        return [*self.named_keys(), *level, *model]

    def check_output(self, columns: Iterable[str]) -> None:
        super().check_output([*(["model"] if self.several else []), *columns])


def label(names: Iterable[str | None]) -> pl.Expr:
    """For each row of a long table, the name that belongs to its model's index."""
    return pl.col(MODEL).replace_strict(dict(enumerate(names)), return_dtype=pl.String)
