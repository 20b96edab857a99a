"""The tables behind a report."""

import functools
from collections.abc import Mapping
from typing import Any

import polars as pl
import polars.selectors as cs

from polars_regmetrics.columns import IntoColumn, as_list, reusable, to_expr
from polars_regmetrics.engine.delivery import as_read
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.request import IntoModels, ModelColumns, Request, models_in, wanted_by
from polars_regmetrics.engine.scoring import Scoring
from polars_regmetrics.expressions.aggregates import count_true
from polars_regmetrics.finder.findings import CannotSearchError
from polars_regmetrics.finder.weak_segments import weak_segments
from polars_regmetrics.formula.distributions import Quantiles
from polars_regmetrics.formula.metric import Metric
from polars_regmetrics.formula.metric_set import IntoMetrics, MetricSet, deciding
from polars_regmetrics.formula.prediction import IntoPrediction
from polars_regmetrics.gating.gate import GateResult, gate
from polars_regmetrics.inference.intervals import has_interval
from polars_regmetrics.inference.jackknife import has_replicates
from polars_regmetrics.metrics.error import bias
from polars_regmetrics.sources import Data, rows_of
from polars_regmetrics.sources.wanted import Wanted
from polars_regmetrics.tables.compare import compare
from polars_regmetrics.tables.evaluate import evaluate

# Predictions that are stored as Float32 have about this precision.
_NEGLIGIBLE = 1e-7
_MEAN_SIZE = Metric(lambda s: s.mean(s.actual.abs()))
_MOST_TIMES = 120
_DAYS_AND_MORE = ("1d", "1w", "1mo", "1q", "1y")


class Review:
    """The arguments are those of `report`. Each table is computed when it is first asked for."""

    def __init__(
        self,
        data: Data,
        actual: IntoColumn,
        predicted: IntoModels,
        baseline: IntoPrediction | None,
        by: IntoKeys,
        features: IntoKeys,
        metrics: IntoMetrics | None,
        options: Mapping[str, Any],
        rules: Mapping[str, Any],
    ) -> None:
        """`options` are `weight`, `cluster`, `time` and `ci`, and `rules` those of the gate."""
        self.actual, self.by, self.options = actual, by, options
        self._data, self._rules, self._given_metrics = data, rules, metrics
        predicted = reusable(predicted)
        roles = self._roles(predicted, baseline)
        named = [name for name in as_list(features) if isinstance(name, str)]
        wanted = roles._replace(either=[*roles.either, *named], rest=True)
        self.rows = rows_of(data, wanted).collect()
        request = Request(self.rows, actual, predicted, by, options["weight"], baseline=baseline)
        self.actual_name, self.keys = request.actual_name, request.key_names
        names = {model.name: _shown_name(model) for model in request.models}
        self.baseline = names[request.baseline.name] if request.baseline else None
        self.candidates = [names[model.name] for model in request.candidates]
        in_order = sorted(request.models, key=lambda model: model is not request.baseline)
        self.models = {names[model.name]: model.prediction for model in in_order}
        scoring = Scoring(self.rows, actual, self.models, None, metrics, None, None, "common")
        self.metrics: MetricSet = scoring.metrics
        if not self.metrics:
            raise ValueError("a report needs a metric besides count")
        self._default = deciding(None, [*self.models.values()]) if metrics is None else {}
        self.metric = next(iter(self._default or self.metrics))
        """The metric that the answer quotes."""
        self._features = self._other_columns(roles) if features is None else features

    def _roles(self, predicted: IntoModels, baseline: IntoPrediction | None) -> Wanted:
        """The columns that the call names, bar the features."""
        models, options = models_in(predicted, baseline), self.options
        used = deciding(self._given_metrics, models).values()
        labels = [*as_list(self.by), *as_list(options["cluster"]), *as_list(options["time"])]
        return wanted_by(models, used, [self.actual, options["weight"]], labels)

    def _other_columns(self, roles: Wanted) -> cs.Selector:
        """The keys of `by` are among them, since a weak segment may be part of a key's."""
        taken = {*roles.names, *wanted_by(self.models, [], [], []).names}
        keys = {key for key in as_list(self.by) if isinstance(key, str)}
        return cs.all() - cs.by_name(taken - keys, require_all=False)

    @functools.cached_property
    def model(self) -> str:
        """The candidate with the best value of the `metric`."""
        loss = self.metrics[self.metric].loss(pl.col(self.metric))
        own = self.overall.filter(pl.col("model").is_in(self.candidates))
        return str(own.sort(loss, nulls_last=True, maintain_order=True)["model"][0])

    @functools.cached_property
    def overall(self) -> pl.DataFrame:
        return self._scores(None, self.metrics, self.options)

    @property
    def bias(self) -> float | None:
        model = self.models[self.model]
        if not model.has_point:
            return None
        metrics = {"bias": bias, "size": _MEAN_SIZE}
        table = evaluate(
            self.rows, self.actual, model, metrics=metrics, weight=self.options["weight"]
        )
        is_zero = table.select(pl.col("bias").abs() <= _NEGLIGIBLE * pl.col("size")).item()
        return 0.0 if is_zero and table["size"].is_finite().all() else table["bias"].item()

    @functools.cached_property
    def segments(self) -> pl.DataFrame | None:
        if not self.keys:
            return None
        table = self._scores(self.by, {self.metric: self.metrics[self.metric]}, self.options)
        return as_read(table, self._data, self.by)

    @functools.cached_property
    def gate(self) -> GateResult | None:
        if self.baseline is None and not self._rules["require"]:
            return None
        return gate(self.rows, self.actual, self.models, by=self.by, **self._against, **self._rules)

    @functools.cached_property
    def comparison(self) -> pl.DataFrame | None:
        """On all rows."""
        if self.baseline is None:
            return None
        return compare(
            self.rows, self.actual, self.models, **self._against, margin=self._rules["margin"]
        )

    @functools.cached_property
    def trend(self) -> pl.DataFrame | None:
        """The metric at each time, or in steps of time that give a legible line."""
        if self.options["time"] is None:
            return None
        times = _coarsened(self.rows.select(self.options["time"]).to_series())
        chosen = {self.metric: self.metrics[self.metric]}
        return self._scores(pl.lit(times), chosen, {"weight": self.options["weight"]})

    def weak_segments(self, *, against_baseline: bool) -> pl.DataFrame | str:
        """The findings, or why there can be none."""
        options = {name: self.options[name] for name in ("weight", "cluster", "time")}
        options["baseline"] = self.models[str(self.baseline)] if against_baseline else None
        numbers = cs.by_name(wanted_by(self.models, [], [self.actual], []).names) & cs.float()
        rows = self.rows.filter(pl.all_horizontal(True, numbers.is_finite().fill_null(True)))
        try:
            model, metric = self.models[self.model], self.metrics[self.metric]
            return weak_segments(rows, self.actual, model, self._features, metric=metric, **options)
        except CannotSearchError as error:
            return str(error)

    @functools.cached_property
    def left_out(self) -> pl.DataFrame:
        """How many rows have each flaw. A row may have several."""
        request = Request(self.rows, self.actual, self.models, None, self.options["weight"])
        columns = {f"the actual, {self.actual_name},": request.actual}
        columns |= {f"the prediction of {model.name}": model.point for model in request.models}
        if request.weight:
            columns["the weight"] = request.weight
        flaws = {}
        for what, column in columns.items():
            flaws[f"{what} is null", "left out"] = pl.col(column).is_null()
            flaws[f"{what} is NaN or infinite", "scores show it"] = ~pl.col(column).is_finite()
        if request.weight:
            flaws["the weight is 0", "left out"] = pl.col(request.weight) == 0
            flaws["the weight is negative", "scores show it"] = pl.col(request.weight) < 0
        sums = (count_true(flaw).alias(str(i)) for i, flaw in enumerate(flaws.values()))
        counts = request.frame().select(sums).collect().row(0)
        found = [(*flaw, n) for flaw, n in zip(flaws, counts, strict=True) if n]
        schema = {"reason": pl.String, "effect": pl.String, "rows": pl.Int64}
        return pl.DataFrame(found, schema, orient="row")

    @functools.cached_property
    def _against(self) -> dict[str, Any]:
        """The arguments of `compare`, with those of the metrics that it can test."""
        testable = {n: m for n, m in self.metrics.items() if m.direction and has_replicates(m)}
        has_loss = any(metric.ideal is None for metric in testable.values())
        losses = {} if has_loss else deciding(None, [*self.models.values()])
        metrics = self._default or losses | testable
        return {"baseline": self.baseline, "metrics": metrics, **self.options}

    def _scores(self, by: IntoKeys, metrics: MetricSet, options: Mapping[str, Any]) -> pl.DataFrame:
        if not any(map(has_interval, metrics.values())):
            options = {"weight": options["weight"]}
        return evaluate(self.rows, self.actual, self.models, by=by, metrics=metrics, **options)


def _shown_name(model: ModelColumns) -> str:
    """Unnamed quantiles go by their first column, which in a sentence would seem to be meant."""
    if not isinstance(model.prediction, Quantiles) or model.prediction.point is not None:
        return model.name
    first, *others = (
        to_expr(c, "predicted").meta.output_name() for c in model.prediction.columns()
    )
    is_unnamed = others and model.name in (first, f"{first} (baseline)")
    return model.name.replace(first, f"{first}–{others[-1]}", 1) if is_unnamed else model.name


def _coarsened(times: pl.Series) -> pl.Series:
    """In the finest round steps of which there are few enough for a line."""
    if times.dtype == pl.String:
        numbers = times.cast(pl.Float64, strict=False)
        times = times if numbers.has_nulls() else numbers
    if times.dtype in (pl.Date, pl.Datetime):
        steps = _DAYS_AND_MORE if times.dtype == pl.Date else ("1s", "1m", "1h", *_DAYS_AND_MORE)
        distinct = times.unique()
        fitting = (s for s in steps if distinct.dt.truncate(s).n_unique() <= _MOST_TIMES)
        return times.dt.truncate(next(fitting, steps[-1]))
    if times.dtype.is_numeric() and times.n_unique() > _MOST_TIMES:
        time = pl.first()
        width = (time.max() - time.min()) / _MOST_TIMES
        return times.to_frame().select((time // width * width).round_sig_figs(12)).to_series()
    return times
