"""How a state describes itself. This is a stored format: see docs/large-data.md."""

import json
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import polars as pl

from polars_regmetrics.core.metric import BUILT_IN, CUSTOM, Metric
from polars_regmetrics.core.metric_set import MetricSet
from polars_regmetrics.tables.scoring import Scoring

FORMAT = 1
_MARK = "regmetrics "


class Header(NamedTuple):
    """Stored as JSON in the name of an empty column, which survives any file, with no rows too."""

    format: int
    keys: list[str]
    actual: str
    models: list[str]
    several: bool
    weight: str | None
    rows: str
    metrics: dict[str, dict[str, Any]]
    n_features: dict[str, Any] | None
    """Each model's size, where they have their own."""

    @classmethod
    def of(cls, scoring: Scoring) -> Self:
        request = scoring.request
        sizes = scoring.sizes and {model: _stored(scoring.sizes[model]) for model in request.models}
        return cls(
            FORMAT,
            request.key_names,
            request.actual_name,
            list(request.models),
            request.several,
            request.weight_name,
            scoring.rows,
            {name: _described(metric) for name, metric in scoring.metrics.items()},
            sizes or None,
        )

    @classmethod
    def common_to(cls, states: Sequence[pl.DataFrame]) -> Self:
        """The header of the first state, if all agree with it."""
        texts: dict[str, None] = {}
        for state in states:
            own = [name for name in state.columns if name.startswith(f"{_MARK}{{")]
            if not own:
                raise ValueError("this frame is not a state; make one with accumulate()")
            texts |= dict.fromkeys(own)
        first, *others = (cls._parse(text.removeprefix(_MARK)) for text in texts)
        for other in others:
            first._check_same(other)
        return first

    def column(self) -> pl.Expr:
        return pl.lit(None, pl.Boolean).alias(_MARK + json.dumps(self._asdict()))

    def labels(self, keys: Sequence[str]) -> list[str]:
        return [*keys, *(["model"] if self.several else [])]

    def statistics(self, state: pl.DataFrame) -> list[str]:
        """The columns of statistics. A user may have added others, such as the day."""
        for name in (*self.labels(self.keys), "count", "n_missing"):
            if name not in state.columns:
                raise ValueError(f"the state has lost its column {name!r}")
        own = (name for name in state.columns if name not in self.keys)
        return ["count", "n_missing", *(n for n in own if n.rpartition(":")[0] in self.metrics)]

    def load_metrics(self) -> MetricSet:
        loaded = {}
        for column, stored in self.metrics.items():
            known = CUSTOM if stored["custom"] else BUILT_IN
            if stored["name"] not in known:
                raise ValueError(
                    f"the state holds the metric {stored['name']!r}, which is not defined here;"
                    " import the module that defines it first"
                )
            options = {name: _restored(value) for name, value in stored["options"].items()}
            loaded[column] = known[stored["name"]].with_options(**options)
        return loaded

    @classmethod
    def _parse(cls, text: str) -> Self:
        stored = json.loads(text)
        if stored.get("format") != FORMAT:
            raise ValueError(
                f"the state has format {stored.get('format')}, and this release reads format"
                f" {FORMAT}; upgrade polars-regmetrics"
            )
        return cls(**stored)

    def _check_same(self, other: Self) -> None:
        def refuse(what: str, own: object, theirs: object) -> None:
            if own != theirs:
                raise ValueError(f"the states differ in {what}: {own!r} and {theirs!r}")

        for field in ("keys", "models", "metrics"):
            refuse(field, sorted(getattr(self, field)), sorted(getattr(other, field)))
        refuse("weighting", self.weight, other.weight)
        refuse("having a model column", self.several, other.several)
        for field in ("actual", "rows", "n_features"):
            refuse(field, getattr(self, field), getattr(other, field))
        for name, metric in self.metrics.items():
            refuse(f"the metric or options of {name!r}", metric, other.metrics[name])


def _described(metric: Metric[...]) -> dict[str, Any]:
    options = {name: _stored(value) for name, value in metric.options.items()}
    return {"name": metric.name, "custom": metric.family == "custom", "options": options}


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
