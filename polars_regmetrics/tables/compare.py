"""Paired comparisons of models with a baseline."""

import math
from collections.abc import Sequence

import polars as pl
import polars.selectors as cs

from polars_regmetrics.core.checks import check_flag, check_number
from polars_regmetrics.core.inputs import IntoColumn
from polars_regmetrics.core.metric import Metric
from polars_regmetrics.core.metric_set import IntoMetrics, MetricSet, resolve_metrics
from polars_regmetrics.sources import Data
from polars_regmetrics.tables.delivery import lazy_in_lazy_out
from polars_regmetrics.tables.frames import by_model, join_on, key_sets, reduce_by, stack_levels
from polars_regmetrics.tables.inputs import IntoKeys, as_list
from polars_regmetrics.tables.jackknife import Units, has_replicates, special, variance_factor
from polars_regmetrics.tables.plan import Plan, Subject
from polars_regmetrics.tables.request import LEVEL, IntoModels, Request, label
from polars_regmetrics.tables.scoring import subject_of

_COLUMNS = (
    *("count", "n_missing", "baseline_missing", "baseline_value", "value", "difference"),
    *("relative_difference", "lower", "upper", "p_value", "q_value", "verdict"),
)
# Two values that agree to this many digits differ by rounding, however steadily they do.
_ROUNDING = 1e-12


@lazy_in_lazy_out
def compare(
    data: Data,
    actual: IntoColumn,
    predicted: IntoModels,
    *,
    baseline: IntoColumn,
    by: IntoKeys = None,
    metrics: IntoMetrics | None = None,
    weight: IntoColumn | None = None,
    cluster: IntoKeys = None,
    ci: float = 0.95,
    margin: float = 0.0,
    totals: bool = False,
) -> pl.LazyFrame:
    """Test in each segment whether models are better than a baseline.

    The table has a row per segment, model and metric. Each model is paired with the baseline on
    the rows that both predicted; `n_missing` and `baseline_missing` are each one's own.
    `difference` is `value − baseline_value`, and `lower` and `upper` bound it. `q_value` is
    Benjamini and Hochberg's adjustment of `p_value` for the table's many rows, and `verdict` is
    "better" or "worse" where it is below `1 − ci`, else "unclear", or null where no test exists.

    Parameters
    ----------
    data, actual, predicted, by, weight, totals
        As in `evaluate`.
    baseline
        The predictions to beat.
    metrics
        As in `evaluate`; by default `mae`.
    cluster
        Rows that share these keys are dependent.
    ci
        The confidence level.
    margin
        The share of the baseline's value that a difference must be shown to exceed.

    Examples
    --------
    >>> flights = rm.datasets.flights()
    >>> table = rm.compare(
    ...     flights, "air_time", "boosted", baseline="linear", by="origin", cluster="date"
    ... )
    >>> table.select("origin", "baseline_value", "value", "lower", "upper", "verdict")
    shape: (3, 6)
    ┌────────┬────────────────┬──────────┬───────────┬───────────┬─────────┐
    │ origin ┆ baseline_value ┆ value    ┆ lower     ┆ upper     ┆ verdict │
    │ ---    ┆ ---            ┆ ---      ┆ ---       ┆ ---       ┆ ---     │
    │ str    ┆ f64            ┆ f64      ┆ f64       ┆ f64       ┆ str     │
    ╞════════╪════════════════╪══════════╪═══════════╪═══════════╪═════════╡
    │ EWR    ┆ 10.698952      ┆ 9.688068 ┆ -1.168713 ┆ -0.853055 ┆ better  │
    │ JFK    ┆ 11.132077      ┆ 9.856928 ┆ -1.42532  ┆ -1.124978 ┆ better  │
    │ LGA    ┆ 8.576521       ┆ 7.886071 ┆ -0.834038 ┆ -0.546863 ┆ better  │
    └────────┴────────────────┴──────────┴───────────┴───────────┴─────────┘
    """
    check_flag("totals", totals)
    check_number("margin", margin, 0)
    chosen = resolve_metrics(metrics, ["mae"])
    for metric in chosen.values():
        _check_comparable(metric)
    if isinstance(predicted, cs.Selector) and isinstance(baseline, str):
        predicted -= cs.by_name(baseline, require_all=False)
    further = [column for metric in chosen.values() for column in metric.recipe.columns]
    request = Request(data, actual, predicted, by, weight, [baseline, *further, *as_list(cluster)])
    request.several = True
    request.check_output([*([LEVEL] if totals else []), "metric", *_COLUMNS])
    reference = request.further(baseline, "baseline")
    for column in further:
        request.further(column, "metrics")
    units = Units(request, cluster, ci)

    frame = request.frame(reread=True)
    measured = [
        _measure(units, chosen, reference, frame, k) for k in key_sets(request.keys, totals)
    ]
    wide = stack_levels([level for level, _ in measured], request.keys)
    pairs = [(model, name, m) for model in request.models for name, m in chosen.items()]
    table = by_model(wide, [*request.keys, LEVEL], measured[0][1]).with_columns(
        direction=label([metric.direction for _, _, metric in pairs]),
        difference=pl.col("value") - pl.col("baseline_value"),
    )
    return _judge(_test(table, units, margin), len(request.keys), units.alpha).select(
        *request.named_keys(),
        *([LEVEL] if totals else []),
        label([model for model, _, _ in pairs]).alias("model"),
        label([name for _, name, _ in pairs]).alias("metric"),
        *_COLUMNS,
    )


def _check_comparable(metric: Metric[...]) -> None:
    if metric.direction is None:
        raise ValueError(f"{metric.name} has no direction, so no value of it is better; drop it")
    if not has_replicates(metric):
        raise ValueError(
            f"{metric.name} has no paired test; compare by a metric that averages, such as mae"
        )


def _measure(
    units: Units, metrics: MetricSet, baseline: pl.Expr, frame: pl.LazyFrame, keys: Sequence[str]
) -> tuple[pl.LazyFrame, list[dict[str, str]]]:
    """A row per segment, and for each model and metric the columns that hold its part of it."""
    request = units.request
    plan = Plan(request)

    def missing(predicted: pl.Expr) -> str:
        return plan.count(~plan.rows([request.actual, predicted]).complete)

    def value(subject: Subject) -> pl.Expr:
        return plan.formula(subject) if subject.recipe.merges else pl.col(plan.whole(subject))

    replicates: dict[str, pl.Expr] = {}
    spreads: list[pl.Expr] = []
    values: list[pl.Expr] = []
    columns: list[dict[str, str]] = []
    for predicted in request.models.values():
        both = predicted.is_not_null() & baseline.is_not_null()
        masks = [plan.share(pl.when(both).then(request.actual))]
        for metric in metrics.values():
            new, old = (
                subject_of(plan, request, metric, metric.recipe, masks, p)
                for p in (predicted, baseline)
            )
            own = len(columns)
            replicates[f"{own} old"] = units.replicate(plan, old, keys)
            replicates[f"{own} gap"] = units.replicate(plan, new, keys) - replicates[f"{own} old"]
            base, gap = pl.col(f"{own} old"), pl.col(f"{own} gap")
            spread = {
                "units": gap.count(),
                "gap variance": gap.var(ddof=0),
                "baseline variance": base.var(ddof=0),
                "covariance": pl.cov(gap, base, ddof=0),
            }
            finished = {
                "value": value(new),
                "baseline_value": value(old),
                "factor": variance_factor(metric, pl.col(f"{own} units")),
            }
            spreads += [column.alias(f"{own} {part}") for part, column in spread.items()]
            values += [column.alias(f"{own} {part}") for part, column in finished.items()]
            columns.append(
                {part: f"{own} {part}" for part in spread | finished}
                | {"count": plan.count(new.rows.counts)}
                | {"n_missing": missing(predicted), "baseline_missing": missing(baseline)}
            )
    segments, rest = units.leave_out(plan, frame, keys)
    segments = join_on(segments, reduce_by(rest.with_columns(**replicates), keys, spreads), keys)
    return plan.with_unmergeable(segments, frame, keys).with_columns(values), columns


def _test(table: pl.LazyFrame, units: Units, margin: float) -> pl.LazyFrame:
    """Add the interval of the difference, and the p-value of its exceeding the margin."""
    value, base, difference = pl.col("value"), pl.col("baseline_value"), pl.col("difference")
    towards_zero = pl.col("direction") == "zero"
    gain = pl.when(towards_zero).then(value.abs() - base.abs()).otherwise(difference)
    rounding = _ROUNDING * pl.max_horizontal(value.abs(), base.abs())

    def error(share: pl.Expr) -> pl.Expr:
        """The standard error of `difference − share·baseline_value`."""
        variance = (
            pl.col("gap variance")
            - 2 * share * pl.col("covariance")
            + share**2 * pl.col("baseline variance")
        )
        return (variance.clip(lower_bound=0) * pl.col("factor")).sqrt()

    def t(share: pl.Expr) -> pl.Expr:
        return (difference - share * base).abs() / error(share)

    # |value| and k·|baseline| differ only if value is neither k·baseline nor its negative.
    stretch = margin * gain.sign()
    nearer = pl.min_horizontal(t(stretch), t(-2 - stretch))
    statistic = pl.when(towards_zero).then(nearer).otherwise(t(stretch * base.sign()))
    exceeds = gain.abs() > margin * base.abs() + rounding
    reach = units.critical_value(pl.col("units")) * error(pl.lit(0.0))
    spoilt = pl.when(difference.is_nan()).then(math.nan)
    return table.with_columns(
        gain=gain,
        reach=pl.when(difference.is_finite() & reach.is_finite()).then(reach),
        statistic=pl.when(exceeds).then(statistic).otherwise(0.0),
    ).with_columns(
        relative_difference=pl.when(difference == 0).then(0.0).otherwise(difference / base.abs()),
        lower=spoilt.otherwise(difference - pl.col("reach")),
        upper=spoilt.otherwise(difference + pl.col("reach")),
        p_value=pl.when(pl.col("reach").is_not_null()).then(
            2 * special("stdtr", pl.col("units") - 1.0, -pl.col("statistic"))
        ),
    )


def _judge(table: pl.LazyFrame, n_keys: int, alpha: float) -> pl.LazyFrame:
    p, family = pl.col("p_value"), pl.col(LEVEL) == n_keys
    stepped = (p * p.count() / p.rank("max")).over(family)
    q = pl.col("q_value").cum_min().over(family, order_by=-p)
    improved = (pl.col("gain") > 0) == (pl.col("direction") == "maximize")
    verdict = (
        pl.when(pl.col("q_value") >= alpha)
        .then(pl.lit("unclear"))
        .when(p.is_not_null())
        .then(pl.when(improved).then(pl.lit("better")).otherwise(pl.lit("worse")))
    )
    return table.with_columns(q_value=stepped).with_columns(q_value=q).with_columns(verdict=verdict)
