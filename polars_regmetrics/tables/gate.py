"""The release gate: every reason not to ship a model."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_regmetrics.checks import check_flag, check_number
from polars_regmetrics.columns import IntoColumn, as_list
from polars_regmetrics.engine.delivery import as_read
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.request import IntoModels, Request, models_in, wanted_by
from polars_regmetrics.formula.metric_set import IntoMetric, IntoMetrics
from polars_regmetrics.formula.prediction import IntoPrediction
from polars_regmetrics.inference import failures
from polars_regmetrics.inference.broken_predictions import of_predictions
from polars_regmetrics.inference.failures import IntoBound
from polars_regmetrics.sources import Data, rereadable
from polars_regmetrics.tables.compare import compare, compared_by, without_baseline
from polars_regmetrics.tables.evaluate import evaluate

_SHOWN = 20


@dataclass(frozen=True, repr=False)
class GateResult:
    """What `gate` found. It is true if the gate passed.

    Attributes
    ----------
    failures
        A sentence for each reason, those about all rows first.
    table
        The table of `compare`; without a baseline, that of `evaluate` for the required metrics.
    """

    failures: list[str]
    table: pl.DataFrame

    @property
    def passed(self) -> bool:
        return not self.failures

    def check(self) -> None:
        """Raise `AssertionError` with the reasons, unless the gate passed."""
        __tracebackhide__ = True  # so that pytest points at the caller
        if self.failures:
            raise AssertionError(repr(self))

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        lines = [f"- {failure}" for failure in self.failures[:_SHOWN]]
        if len(self.failures) > _SHOWN:
            lines.append(f"and {len(self.failures) - _SHOWN:,} more in .failures")
        return "\n".join(["The gate passed" if self.passed else "The gate failed:", *lines])


def gate(
    data: Data,
    actual: IntoColumn,
    predicted: IntoModels,
    *,
    baseline: IntoPrediction | None = None,
    by: IntoKeys = None,
    metrics: IntoMetrics | None = None,
    weight: IntoColumn | None = None,
    cluster: IntoKeys = None,
    time: str | pl.Expr | None = None,
    ci: float = 0.95,
    margin: float = 0.0,
    totals: bool = False,
    limit: float = 0.5,
    require: Mapping[IntoMetric, IntoBound] | None = None,
) -> GateResult:
    """Decide whether models may be released.

    A model fails if its verdict is "worse" in a segment or on all rows, if a metric cannot be
    tested anywhere, or if it has a missing, NaN, infinite or wild prediction where the baseline
    has none. A wild one has an error over ten times the baseline's largest. The manual lists
    every rule.

    Parameters
    ----------
    data, actual, predicted, baseline, by, metrics, weight, cluster, time, ci, margin, totals
        As in `compare`. The baseline may be left out if there is something to `require`.
    limit
        It also fails, significant or not, if a loss on all rows exceeds the baseline's by more
        than this share. The loss of a score such as R² is its distance from the best value.
    require
        A bound for each metric that every segment must meet: the worst value allowed, or a pair
        of the least and the greatest.

    Examples
    --------
    >>> flights = rm.datasets.flights()
    >>> rm.gate(flights, "air_time", "boosted", by="origin", require={"wape": 0.06})
    The gate failed:
    - boosted in origin=LGA: wape is 0.0656436, but must be at most 0.06
    """
    check_number("limit", limit, 0)
    check_flag("totals", totals)
    if baseline is None and not require:
        raise ValueError("a gate needs a baseline to beat, or bounds in require, or both")
    reference, given = None, predicted
    if baseline is not None:
        predicted, reference = without_baseline(predicted, baseline)
    new = models_in(predicted)
    chosen = compared_by(metrics, [*new, reference]) if reference else {}
    bounds = failures.checked_bounds(require, new)
    used = [*chosen.values(), *(bound.metric for bound in bounds.values())]
    numbers = [actual, weight, *(reference.columns() if reference else ())]
    labels = [*as_list(by), *as_list(cluster), *as_list(time)]
    rows: Any = rereadable(data, wanted_by(predicted, used, numbers, labels))
    request = Request(rows, actual, predicted, by, weight, reference.columns() if reference else ())
    old = request.model(reference, "baseline") if reference else None
    found = of_predictions(request, old, max(limit, margin), check_total=metrics is None)
    keys, models = request.key_names, request.labels.models

    if bounds:
        required = {name: bound.metric for name, bound in bounds.items()}
        scored = evaluate(
            rows,
            actual,
            predicted,
            by=by,
            metrics=required,
            weight=weight,
            rows="each",
            totals=totals,
        )
        table = scored.lazy().collect()
        found += failures.of_bounds(failures.Table(table, keys, models, totals), bounds)
    if reference is not None:
        compared = functools.partial(
            compare,
            rows,
            actual,
            given if isinstance(given, Mapping) else predicted,
            baseline=baseline,
            metrics=None if metrics is None else chosen,
            weight=weight,
            cluster=cluster,
            time=time,
            ci=ci,
            margin=margin,
        )
        table = compared(by=by, totals=totals).lazy().collect()
        judged = [failures.Table(table, keys, models, totals)]
        # Many segments that are each a little worse show only in each model's sum.
        of_model = {key.name: key.source for key in request.key_columns if key.name == "model"}
        if len(keys) > len(of_model) and (of_model or not totals):
            overall = compared(by=list(of_model.values())).lazy().collect()
            judged.append(failures.Table(overall, list(of_model), models))
        found += failures.of_comparison(judged, chosen, limit)
    ordered = sorted(found, key=lambda failure: not failure.is_overall)
    table = as_read(table, data, by)
    return GateResult(list(dict.fromkeys(failure.text for failure in ordered)), table)
