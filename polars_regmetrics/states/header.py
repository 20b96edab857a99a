"""How a state describes itself. This is a stored format: see docs/states.md."""

import json
import numbers
import zlib
from typing import Any, NamedTuple, Self, TypedDict

import polars as pl

from polars_regmetrics.engine.scoring import Scoring
from polars_regmetrics.formula.metric import BUILT_IN, CUSTOM, Metric
from polars_regmetrics.states import fingerprint
from polars_regmetrics.states.fingerprint import InputPrint
from polars_regmetrics.states.layout import Layout, StoredStatistic, layout_of

FORMAT = 3
MARK = "regmetrics "


class StoredMetric(TypedDict):
    name: str
    custom: bool
    options: dict[str, Any]
    fingerprint: int | None
    """Of a user's formula as a whole. A built-in one may change while its statistics suffice."""
    statistics: dict[str, StoredStatistic]


class Header(NamedTuple):
    """Stored as JSON in a column."""

    format: int
    keys: dict[str, str | None]
    """Each key, with its type if pandas or a folder's name could turn it into another."""
    actual: str
    weight: str | None
    models: list[str]
    several: bool
    rows: str
    inputs: dict[str, InputPrint]
    """By role, such as "the weight". Format 1 describes none."""
    metrics: dict[str, StoredMetric]

    @classmethod
    def of(cls, scoring: Scoring, layouts: dict[str, Layout]) -> Self:
        request = scoring.request
        keys = {name: _type_of_key(request.dtype(source)) for name, source in request.key_columns}
        inputs = {
            role: fingerprint.of_input(column.source, request.schema)
            for role, column in request.described.items()
        }
        # A key that is a column or a constant is a label, whatever the other states computed.
        inputs |= {
            f"the key {name!r}": fingerprint.of_input(source, request.schema, is_key=True)
            for name, source in request.key_columns
            if source.meta.root_names() and not source.meta.is_column_selection(allow_aliasing=True)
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
        names = (request.actual_name, request.weight_name)
        _, models, several = request.labels
        return cls(FORMAT, keys, *names, models, several, scoring.rows, inputs, metrics)

    @property
    def statistics(self) -> dict[str, StoredStatistic]:
        return {name: s for m in self.metrics.values() for name, s in m["statistics"].items()}

    def column(self) -> pl.Expr:
        """As an Enum it takes a byte a row, and outlasts all the rows.

        Unlike headers have unlike names, so that each row keeps its own when states are stacked.
        """
        text = json.dumps(self._replace(format=FORMAT)._asdict(), separators=(",", ":"))
        return pl.lit(text, pl.Enum([text])).alias(f"{MARK}{zlib.crc32(text.encode()):08x}")

    def metric(self, column: str) -> Metric[...] | None:
        """The metric as it is defined here, if it is."""
        stored = self.metrics[column]
        found = (CUSTOM if stored["custom"] else BUILT_IN).get(stored["name"])
        options = {name: _restored(value) for name, value in stored["options"].items()}
        if found is None:
            return None
        lacking = set(found.missing_options) - options.keys()
        if odd := (options.keys() - found.parameters.keys()) | lacking:
            raise changed_formula(stored["name"], f"its option {min(odd)!r} differs")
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
        check("the actual", self.actual, other.actual)
        check("rows", self.rows, other.rows)
        metrics: dict[str, StoredMetric] = {}
        for column, own in self.metrics.items():
            theirs = other.metrics[column]
            check(f"the metric of {column!r}", *((m["name"], m["custom"]) for m in (own, theirs)))
            # A formula may have gained an option. The statistics show whether that matters.
            options = theirs["options"] | own["options"]
            for option, value in theirs["options"].items():
                check(f"the options of {column!r}", {option: options[option]}, {option: value})
            metrics[column] = {**own, "options": options}
        for role in sorted(self.inputs.keys() & other.inputs.keys()):
            _check_same_input(role, self.inputs[role], other.inputs[role])
        keys = {key: kind or other.keys[key] for key, kind in self.keys.items()}
        return self._replace(keys=keys, inputs=other.inputs | self.inputs, metrics=metrics)


def _check_same_input(role: str, a: InputPrint, b: InputPrint) -> None:
    if a["columns"] != b["columns"]:
        raise ValueError(
            f"the states differ in the columns of {role}: {a['columns']} and {b['columns']};"
            " if they mean the same, rename them in the data before you accumulate"
        )
    if a["texts"] != b["texts"] or not fingerprint.same(a["fingerprint"], b["fingerprint"]):
        source = f" from {', '.join(map(repr, a['columns']))}" if a["columns"] else ""
        raise ValueError(
            f"the states differ in how {role} is computed{source};"
            " accumulate all of them with the same expression"
        )


def _type_of_key(dtype: pl.DataType) -> str | None:
    names = {pl.Date(): "date", pl.Boolean(): "boolean"}
    return "integer" if dtype.is_integer() else names.get(dtype)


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
