"""How a state describes itself. This is a stored format: see docs/states.md."""

import json
import numbers
from typing import Any, NamedTuple, Self, TypedDict

import polars as pl

from polars_regmetrics.engine.scoring import Scoring
from polars_regmetrics.formula.metric import BUILT_IN, CUSTOM, Metric
from polars_regmetrics.states import fingerprint
from polars_regmetrics.states.fingerprint import InputPrint
from polars_regmetrics.states.layout import Layout, StoredStatistic, layout_of

FORMAT = 2
MARK = "regmetrics "


class StoredInput(InputPrint):
    name: str | None
    """Given where states must agree in it."""


class StoredMetric(TypedDict):
    name: str
    custom: bool
    options: dict[str, Any]
    fingerprint: int | None
    """Of a user's formula as a whole. A built-in one may change while its statistics suffice."""
    statistics: dict[str, StoredStatistic]


class Header(NamedTuple):
    """Stored as JSON in the name of a column, which survives any file, with no rows too."""

    format: int
    keys: dict[str, str | None]
    """Each key, with "integer" or "date" if it is one: pandas turns those into other types."""
    models: list[str]
    several: bool
    rows: str
    inputs: dict[str, StoredInput]
    metrics: dict[str, StoredMetric]

    @classmethod
    def of(cls, scoring: Scoring, layouts: dict[str, Layout]) -> Self:
        request = scoring.request
        dtypes = {name: request.dtype(source) for name, source in request.key_columns}
        keys = {
            name: "integer" if dtype.is_integer() else "date" if dtype == pl.Date else None
            for name, dtype in dtypes.items()
        }
        inputs = {
            role: StoredInput(
                name=name if role in ("the actual", "the weight") else None,
                **fingerprint.of_input(source, request.schema),
            )
            for role, (name, source) in request.described.items()
        }
        metrics = {
            column: StoredMetric(
                name=metric.name,
                custom=metric.is_custom,
                options={name: _stored(value) for name, value in metric.options.items()},
                fingerprint=layouts[column].fingerprint if metric.is_custom else None,
                statistics=layouts[column].statistics,
            )
            for column, metric in scoring.metrics.items()
        }
        labels = request.labels
        return cls(FORMAT, keys, labels.models, labels.several, scoring.rows, inputs, metrics)

    @property
    def weight(self) -> str | None:
        return self.inputs["the weight"]["name"] if "the weight" in self.inputs else None

    @property
    def statistics(self) -> dict[str, StoredStatistic]:
        return {name: s for m in self.metrics.values() for name, s in m["statistics"].items()}

    def column(self) -> pl.Expr:
        """It is true on every row, so that rows keep their header when states are stacked."""
        return pl.lit(True).alias(MARK + json.dumps(self._asdict()))

    def metric(self, column: str) -> Metric[...] | None:
        """The metric as it is defined here, if it is."""
        stored = self.metrics[column]
        found = (CUSTOM if stored["custom"] else BUILT_IN).get(stored["name"])
        options = {name: _restored(value) for name, value in stored["options"].items()}
        if found is None:
            return None
        if unknown := options.keys() - found.parameters.keys() or {*found.missing_options} - {
            *options
        }:
            raise changed_formula(stored["name"], f"its option {min(unknown)!r} differs")
        return found.with_options(**options)

    def layout(self, column: str) -> Layout | None:
        metric = self.metric(column)
        return None if metric is None else layout_of(column, metric.recipe, self.weight is not None)

    def agreeing_with(self, other: Self) -> Self:
        """This header, with what only the other knows. Unlike states are refused."""

        def check(what: str, own: object, theirs: object) -> None:
            if own != theirs:
                raise ValueError(f"the states differ in {what}: {own!r} and {theirs!r}")

        for field in ("keys", "models", "metrics"):
            check(field, sorted(getattr(self, field)), sorted(getattr(other, field)))
        check("weighting", self.weight, other.weight)
        check("having a model column", self.several, other.several)
        check("rows", self.rows, other.rows)
        for column, metric in self.metrics.items():
            settings = (
                {field: m[field] for field in ("name", "custom", "options")}
                for m in (metric, other.metrics[column])
            )
            check(f"the metric or options of {column!r}", *settings)
        inputs = other.inputs | self.inputs
        for role in self.inputs.keys() & other.inputs.keys():
            own, theirs = self.inputs[role], other.inputs[role]
            check(role, own["name"], theirs["name"])
            if own["texts"] is None:
                inputs[role] = theirs
            elif theirs["texts"] is not None and (
                own["texts"] != theirs["texts"]
                or not fingerprint.same(own["fingerprint"], theirs["fingerprint"])
            ):
                named = f" {own['name']!r}" if own["name"] else ""
                raise ValueError(
                    f"the states differ in how {role}{named} is computed; use one expression for"
                    " both, or if they mean the same, add it as a column first"
                )
        keys = {key: kind or other.keys[key] for key, kind in self.keys.items()}
        return self._replace(inputs=inputs, keys=keys)


def changed_formula(name: str, how: str) -> ValueError:
    return ValueError(
        f"the formula of {name!r} differs from the one that a state was accumulated with: {how};"
        " restore that formula, or accumulate the rows again"
    )


def not_defined(name: str) -> ValueError:
    return ValueError(
        f"the state holds the metric {name!r}, which is not defined here;"
        " import the module that defines it first"
    )


def _stored(option: object) -> Any:
    if option is None or isinstance(option, bool | str):
        return option
    if isinstance(option, numbers.Real):
        return int(option) if isinstance(option, numbers.Integral) else float(option)
    if isinstance(option, list | tuple):
        return [_stored(item) for item in option]
    if isinstance(option, pl.Expr):
        if option.meta.is_literal():
            return {"constant": pl.select(option).item()}
        return {"column": option.meta.output_name()}
    raise ValueError(f"the option {option!r} cannot be stored; use numbers, text or lists of them")


def _restored(option: Any) -> object:
    if not isinstance(option, dict):
        return option
    return pl.col(option["column"]) if "column" in option else pl.lit(option["constant"])
