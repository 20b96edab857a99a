"""The release gate: every reason not to ship a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_regmetrics.checks import check_flag
from polars_regmetrics.columns import IntoColumn, as_list, reusable
from polars_regmetrics.engine.delivery import as_read
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.request import IntoModels, Request, models_in, wanted_by
from polars_regmetrics.formula.metric_set import IntoMetric, IntoMetrics, deciding
from polars_regmetrics.formula.prediction import IntoPrediction
from polars_regmetrics.gating import rules, sentences
from polars_regmetrics.gating.policy import Policy
from polars_regmetrics.gating.predictions import of_predictions
from polars_regmetrics.gating.requirements import IntoBound, checked_bounds, of_bounds
from polars_regmetrics.sources import Data, rereadable
from polars_regmetrics.tables.compare import Comparison
from polars_regmetrics.tables.evaluate import evaluate

_SHOWN = 20


@dataclass(frozen=True, repr=False)
class GateResult:
    """What `gate` found. It is true if the gate passed.

    Attributes
    ----------
    checks
        A row for each rule, model and segment, with its `figure`, its `bound` and whether it
        `passed`.
    table
        The table of `compare`; without a baseline, that of `evaluate` for the required metrics.
    """

    checks: pl.DataFrame
    table: pl.DataFrame

    @property
    def passed(self) -> bool:
        return self.checks["passed"].all()

    @property
    def failures(self) -> list[str]:
        """A sentence for each reason, those about all rows first."""
        return sentences.failures(self.checks)

    @property
    def caveats(self) -> list[str]:
        """Sentences on what could not be tested."""
        return sentences.caveats(self.checks)

    def check(self) -> None:
        """Raise `AssertionError` with the reasons, unless the gate passed."""
        __tracebackhide__ = True  # so that pytest points at the caller
        if not self.passed:
            raise AssertionError(repr(self))

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        failures = self.failures
        lines = [f"- {failure}" for failure in failures[:_SHOWN]]
        if len(failures) > _SHOWN:
            lines.append(f"and {len(failures) - _SHOWN:,} more in .failures")
        lines += (f"Note: {caveat}" for caveat in self.caveats[:_SHOWN])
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
    totals: bool = False,
    limit: float = Policy.limit,
    margin: float = Policy.margin,
    segment_margin: float = Policy.segment_margin,
    segment_floor: float = Policy.segment_floor,
    total_margin: float = Policy.total_margin,
    min_events: int = Policy.min_events,
    require: Mapping[IntoMetric, IntoBound] | None = None,
) -> GateResult:
    """Decide whether models may be released.

    A model fails if it is materially worse than the baseline: overall, in a segment, or in its
    total. It also fails if a prediction is NaN, infinite or missing, if it misses a bound in
    `require`, or if there is nothing to judge. A loss is a metric's distance from its best value.

    Parameters
    ----------
    data, actual, predicted, baseline, by, metrics, weight, cluster, time, ci, totals
        As in `compare`. The baseline may be left out if there is something to `require`.
    limit
        The share by which the loss on all rows may exceed the baseline's, significant or not.
    margin
        The share by which it may significantly exceed it.
    segment_margin, segment_floor
        A segment fails if its loss significantly exceeds the baseline's by both the margin, a
        share of the baseline's loss there, and the floor, a share of its loss on all rows.
    total_margin
        A total that differs significantly from the actual's may be further off than the
        baseline's by this share of Σ|actual|. It applies to losses that the mean minimises.
    min_events
        With fewer actuals other than 0 (or than 1, where most are 1), there is nothing to judge.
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
    policy = Policy(limit, margin, segment_margin, segment_floor, total_margin, min_events)
    check_flag("totals", totals)
    predicted = reusable(predicted)
    models = models_in(predicted, baseline)
    chosen = {} if baseline is None else deciding(metrics, models)
    bounds = checked_bounds(require, models_in(predicted))
    if baseline is None and not bounds:
        raise ValueError("a gate needs a baseline to beat, or bounds in require, or both")
    if not bounds and all(metric.ideal is not None for metric in chosen.values()):
        raise ValueError(
            f"a gate judges {' and '.join(chosen)} only by a bound in require;"
            " give one, or add a loss such as rmse to metrics"
        )
    required = {name: bound.metric for name, bound in bounds.items()}
    units = [*as_list(by), *as_list(cluster), *as_list(time)]
    wanted = wanted_by(models, [*chosen.values(), *required.values()], [actual, weight], units)
    rows: Any = rereadable(data, wanted)
    further = [*metric.recipe.columns for metric in chosen.values()]
    request = Request(rows, actual, predicted, by, weight, further, units, baseline=baseline)
    checks = [of_predictions(request)]

    if bounds:
        named = {model.name: model.prediction for model in request.candidates}
        own = named if request.labels.several else predicted
        options: dict[str, Any] = {"by": by, "weight": weight, "rows": "each", "totals": totals}
        table = evaluate(rows, actual, own, metrics=required, **options).lazy().collect()
        checks += of_bounds(table, request.labels._replace(models=[*named]), bounds, totals=totals)
    if baseline is not None:
        comparison = Comparison(request, chosen, cluster, time, ci, totals=totals)
        margins = [margin, *([segment_margin] if request.keys else [])]
        levels = [
            comparison.measure(keys, margins).collect(engine="in-memory")
            for keys in request.labels.key_sets(totals)
        ]
        table = comparison.table([level.lazy() for level in levels], margin).collect(
            engine="in-memory"
        )
        checks += rules.against_baseline(comparison, levels[0], policy)
    return GateResult(pl.concat(checks), as_read(table, data, by))
