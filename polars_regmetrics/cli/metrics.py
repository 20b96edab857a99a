"""Metrics, their options and their bounds, as they are written on the command line."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from polars_regmetrics.checks import check_distinct
from polars_regmetrics.formula.metric import Metric, find


def parse_metrics(
    entries: Sequence[str] | None, percent: bool = False
) -> dict[str, Metric[...]] | None:
    """`pinball:quantile=0.9` is named `pinball`, or in full where pinball is asked for twice."""
    if entries is None:
        return None
    names = [entry.partition(":")[0] for entry in entries]
    columns = [n if names.count(n) == 1 else entry for n, entry in zip(names, entries, strict=True)]
    check_distinct(columns, "name each metric once")
    chosen = {}
    for column, name, entry in zip(columns, names, entries, strict=True):
        metric = find(name)
        options: dict[str, object] = (
            {"percent": True} if percent and "percent" in metric.parameters else {}
        )
        for setting in filter(None, entry.partition(":")[2].split(",")):
            option, equals, text = setting.partition("=")
            if not equals:
                raise ValueError(f"write the options of a metric as {name}:{option}=VALUE")
            options[option] = parse_value(text)
        chosen[column] = metric = metric.with_options(**options)
        if missing := metric.missing_options:
            raise ValueError(f"{name} needs {missing[0]}; write it as {name}:{missing[0]}=VALUE")
    return chosen


def columns_of(metrics: Iterable[Metric[...]]) -> list[str]:
    """The columns that the metrics' options name."""
    return [c for metric in metrics for c in metric.recipe.columns if isinstance(c, str)]


def parse_bounds(entries: Sequence[str] | None) -> dict[Any, Any]:
    """`wape=0.1`, `count=30..inf` or `within:tolerance=5=0.9`, as the library's `require`."""
    bounds = {}
    for entry in entries or ():
        name, _, bound = entry.rpartition("=")
        try:
            ends = tuple(map(float, bound.split(".."))) if name else ()
        except ValueError:
            ends = ()
        if len(ends) not in (1, 2):
            raise ValueError(f"write a bound like wape=0.1 or bias=-1..2, not {entry!r}")
        (metric,) = (parse_metrics([name]) or {}).values()
        bounds[metric] = ends if len(ends) == 2 else ends[0]
    return bounds


def parse_value(text: str) -> Any:
    """A number, a flag, or else the text."""
    try:
        value = json.loads(text.lower())
    except ValueError:
        return text
    return value if isinstance(value, int | float) else text
