"""Paired comparisons of models with a baseline."""

from collections.abc import Iterable, Sequence

import polars as pl

from polars_regmetrics.checks import check_flag, check_number
from polars_regmetrics.columns import IntoColumn, as_list, reusable
from polars_regmetrics.engine.delivery import lazy_in_lazy_out
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.labels import LEVEL, label
from polars_regmetrics.engine.request import IntoModels, Request, models_in
from polars_regmetrics.formula.metric_set import IntoMetrics, MetricSet, deciding
from polars_regmetrics.formula.prediction import IntoPrediction
from polars_regmetrics.inference import paired, verdicts
from polars_regmetrics.inference.units import Units
from polars_regmetrics.inference.untestable import with_reason
from polars_regmetrics.sources import Data
from polars_regmetrics.tables.notes import note

_COLUMNS = (
    *("count", "n_missing", "baseline_missing", "baseline_value", "value", "difference"),
    *("relative_difference", "lower", "upper", "p_value", "q_value", "verdict", "note"),
)


@lazy_in_lazy_out
def compare(
    data: Data,
    actual: IntoColumn,
    predicted: IntoModels,
    *,
    baseline: IntoPrediction,
    by: IntoKeys = None,
    metrics: IntoMetrics | None = None,
    weight: IntoColumn | None = None,
    cluster: IntoKeys = None,
    time: str | pl.Expr | None = None,
    ci: float = 0.95,
    margin: float = 0.0,
    totals: bool = False,
) -> pl.LazyFrame:
    """Test in each segment whether models are better than a baseline.

    The table has a row per segment, model and metric. Each model is paired with the baseline on
    the rows that both predicted; `n_missing` and `baseline_missing` are each one's own.
    `difference` is `value − baseline_value`, or the difference of their distances from the best
    value for `bias` and `coverage`. `q_value` adjusts `p_value` for the table's many rows, and
    `verdict` is "better" or "worse" where it is below `1 − ci`, else "unclear". The interval from
    `lower` to `upper` is adjusted alike. Where no test is possible the verdict is null, and `note`
    says why.

    Parameters
    ----------
    data, actual, predicted, by, weight, cluster, time, totals
        As in `evaluate`.
    baseline
        The predictions to beat: the name of one of the models, or a further one.
    metrics
        As in `evaluate`; by default `rmse`, or for distributions a score and `coverage`.
    ci
        The confidence level.
    margin
        The share of the baseline's distance from the best value that a difference must be shown
        to exceed.

    Examples
    --------
    >>> flights = rm.datasets.flights()
    >>> table = rm.compare(flights, "air_time", "boosted", baseline="linear", time="date")
    >>> table.select("metric", pl.col("difference", "lower", "upper").round(2), "verdict").rows()
    [('rmse', -1.03, -1.39, -0.67, 'better')]

    """
    check_number("margin", margin, 0)
    predicted = reusable(predicted)
    chosen = deciding(metrics, models_in(predicted, baseline))
    further = [*metric.recipe.columns for metric in chosen.values()]
    units = [*as_list(cluster), *as_list(time)]
    request = Request(data, actual, predicted, by, weight, further, units, baseline=baseline)
    comparison = Comparison(request, chosen, cluster, time, ci, totals=totals)
    levels = [comparison.measure(keys, [margin]) for keys in request.labels.key_sets(totals)]
    return comparison.table(levels, margin)


class Comparison:
    """Each of a request's candidates against its baseline, by each of the metrics."""

    def __init__(
        self,
        request: Request,
        metrics: MetricSet,
        cluster: IntoKeys,
        time: str | pl.Expr | None,
        ci: float,
        *,
        totals: bool,
    ) -> None:
        check_flag("totals", totals)
        if request.baseline is None:
            raise TypeError("baseline must name the predictions to beat")
        for metric in metrics.values():
            paired.check_comparable(metric)
        self.request, self.metrics = request, metrics
        self._baseline, self._totals = request.baseline.name, totals
        # Data in long form has its own key `model`.
        has_models = request.labels.several or "model" not in request.key_names
        request.labels = request.labels._replace(several=has_models)
        request.check_output([*([LEVEL] if totals else []), "metric", *_COLUMNS, "baseline"])
        self._pairs = [
            paired.Pair.of(request, metric, model)
            for model in request.candidates
            for metric in metrics.values()
        ]
        self.units = Units(request, cluster, time, ci)
        names = [model.name for model in request.candidates for _ in metrics]
        self.labels = request.labels._replace(models=names)
        self.note = note(self.units.alpha, has_time=self.units.time is not None)
        self._has_mirror = any(metric.ideal is not None for metric in metrics.values())

    def measure(self, keys: Sequence[str], margins: Iterable[float]) -> pl.LazyFrame:
        """The columns of `paired` for tests with these margins, the `reason` and the `metric`."""
        stretches = {*verdicts.stretches(m, has_mirror=self._has_mirror) for m in margins}
        table = paired.measure(self.units, self._pairs, keys, stretches)
        names = label([*self.metrics] * len(self.request.candidates))
        return with_reason(table, self.units.alpha).with_columns(metric=names)

    def table(self, levels: Sequence[pl.LazyFrame], margin: float) -> pl.LazyFrame:
        """The table of `compare`, from the `measure` of each level."""
        labels, alpha = self.labels, self.units.alpha
        table = verdicts.judge(
            labels.stack(levels), len(labels.keys), alpha, margin, has_mirror=self._has_mirror
        )
        return table.with_columns(note=self.note).select(
            *labels.columns(self._totals), "metric", *_COLUMNS, baseline=pl.lit(self._baseline)
        )
