"""Confidence intervals for the metrics of `evaluate`."""

import math
from collections.abc import Sequence

import polars as pl

from polars_regmetrics.core.metric import Metric
from polars_regmetrics.tables.frames import join_on, reduce_by
from polars_regmetrics.tables.jackknife import Units, has_replicates, variance_factor
from polars_regmetrics.tables.plan import Plan, Subject
from polars_regmetrics.tables.quantile_bounds import is_one_quantile, quantile_bounds

_AT_END = 1e-14


def has_interval(metric: Metric[...]) -> bool:
    return has_replicates(metric) or is_one_quantile(metric)


class Intervals:
    """`measure` finds how much each metric varies, and `bounds` turns that into an interval."""

    def __init__(self, units: Units) -> None:
        self._units = units

    def measure(
        self,
        plan: Plan,
        frame: pl.LazyFrame,
        keys: Sequence[str],
        scored: Sequence[tuple[dict[str, str], dict[str, Subject]]],
    ) -> tuple[pl.LazyFrame, list[dict[str, str]]]:
        """A row per segment, and for each model the columns that hold its part of it."""
        units = self._units
        replicates, spreads, ordered = {}, [], []
        columns = [dict(names) for names, _ in scored]
        for model, (names, (_, subjects)) in enumerate(zip(columns, scored, strict=True)):
            names["n_clusters"] = f"clusters {model}"
            spreads.append(
                units.counts(names["count"]).sum().cast(pl.Int64).alias(names["n_clusters"])
            )
            for position, (name, subject) in enumerate(subjects.items()):
                own = f"{model} {position}"
                if has_replicates(subject.metric):
                    replicates[own] = units.replicate(plan, subject, keys)
                    spreads.append(pl.col(own).var(ddof=0).alias(f"{own} spread"))
                    spreads.append(pl.col(own).count().alias(f"{own} units"))
                    names |= {f"{name}:{part}": f"{own} {part}" for part in ("spread", "units")}
                elif is_one_quantile(subject.metric):
                    ends = {end: f"{own} {end}" for end in ("lower", "upper")}
                    ordered.append(quantile_bounds(units, plan, subject, frame, keys).rename(ends))
                    names |= {f"{name}:{end}": column for end, column in ends.items()}
        segments, rest = units.leave_out(plan, frame, keys)
        for extra in (reduce_by(rest.with_columns(**replicates), keys, spreads), *ordered):
            segments = join_on(segments, extra, keys)
        return segments, columns

    def bounds(self, name: str, metric: Metric[...], value: pl.Expr) -> dict[str, pl.Expr]:
        if has_replicates(metric):
            units = pl.col(f"{name}:units").cast(pl.Float64)
            error = (pl.col(f"{name}:spread") * variance_factor(metric, units)).sqrt()
            reach = self._units.critical_value(units) * error
            ends: list[pl.Expr] = [
                pl.when(reach.is_finite() & value.is_finite()).then(
                    _moved(value, side * reach, *metric.range)
                )
                for side in (-1, 1)
            ]
        else:
            ends = [pl.col(f"{name}:lower"), pl.col(f"{name}:upper")]
        return {
            f"{name}_{side}": pl.when(value.is_nan()).then(math.nan).otherwise(end)
            for side, end in zip(("lower", "upper"), ends, strict=True)
        }


def _moved(value: pl.Expr, step: pl.Expr, low: float, high: float) -> pl.Expr:
    """`value + step`, taken on a scale on which the metric's range has no ends."""
    above, below = value - low, high - value
    if low == -math.inf and high == math.inf:
        return value + step
    if high == math.inf:
        moved = low + above * (step / above).exp()
    elif low == -math.inf:
        moved = high - below * (-step / below).exp()
    else:
        # The logit, which for a correlation is Fisher's z. A share of 0 or 1 shows no spread
        # however small its sample, so it has no interval.
        odds_against = below / above * (-step * (high - low) / (above * below)).exp()
        return pl.when((above > _AT_END) & (below > _AT_END)).then(
            low + (high - low) / (1 + odds_against)
        )
    return pl.when(step == 0).then(value).when((above > 0) & (below > 0)).then(moved)
