"""The migration from format 1, which named each statistic by its position in the formula."""

import itertools
import re
from collections.abc import Callable, Collection
from typing import Any

import polars as pl

from polars_regmetrics.engine.kinds import KINDS, Count, Statistic, Sum
from polars_regmetrics.formula.recipe import Record, run
from polars_regmetrics.formula.sample import Sample
from polars_regmetrics.states import fingerprint
from polars_regmetrics.states.header import FORMAT, Header, StoredMetric, changed_formula
from polars_regmetrics.states.layout import Layout, StoredStatistic


def _r2(s: Sample) -> list[pl.Expr]:
    return [s.mean(s.error**2), s.variance(s.actual)]


def _criterion(s: Sample) -> list[pl.Expr]:
    return [*_size(s), s.sum(s.error**2), s.sum_log_weights()]


def _size(s: Sample) -> list[pl.Expr]:
    return [s.constant(s.part("size"))]


# The order of the reductions in each built-in formula that had several. This is what lets today's
# formulas change. Any other formula, a user's too, is taken to be as it was.
_ORDERS: frozendict[str, Callable[[Sample], list[pl.Expr]]] = frozendict(
    {
        **dict.fromkeys(("r2", "multiple_r", "d2_tweedie"), _r2),
        **dict.fromkeys(("aic", "aicc", "bic"), _criterion),
        "adj_r2": lambda s: [*_r2(s), *_size(s)],
        "explained_variance": lambda s: [s.variance(s.error), s.variance(s.actual)],
        "wape": lambda s: [s.sum(s.error.abs()), s.sum(s.actual.abs())],
        "skill": lambda s: [s.sum(s.error**2), s.sum((s.column("baseline") - s.actual) ** 2)],
        "ssr": lambda s: [s.total_weight(), s.variance(s.predicted), s.mean(s.error)],
        "sst": lambda s: [s.total_weight(), s.variance(s.actual)],
        "pearson_r": lambda s: [
            *(s.variance(s.actual), s.variance(s.predicted)),
            s.covariance(s.actual, s.predicted),
        ],
        "ccc": lambda s: [
            *(s.variance(s.actual), s.variance(s.predicted), s.mean(s.error)),
            s.covariance(s.actual, s.predicted),
        ],
    }
)


def upgraded(old: dict[str, Any], columns: Collection[str]) -> Header:
    """Today's header for a state with these columns. Its statistics keep their names."""
    inputs = {
        f"the size of {model!r}": fingerprint.of_input(pl.lit(size), pl.Schema())
        for model, size in (old["n_features"] or {}).items()
        if isinstance(size, int)
    }
    metrics = {}
    for column, metric in old["metrics"].items():
        pattern = re.compile(re.escape(column) + r":(count|invalid|\d+\.\w+)")
        names = filter(pattern.fullmatch, columns)
        statistics = {name: _unidentified(name, old["weight"] is not None) for name in names}
        options = dict(metric["options"])
        if old["n_features"] and not metric["custom"] and _is_own_size(options, old):
            options["n_features"] = None
        metrics[column] = StoredMetric(
            name=metric["name"],
            custom=metric["custom"],
            options=options,
            fingerprint=None,
            statistics=statistics,
        )
    same = {field: old[field] for field in ("actual", "weight", "models", "several", "rows")}
    return Header(FORMAT, dict.fromkeys(old["keys"]), inputs=inputs, metrics=metrics, **same)


def identify(header: Header, column: str, current: Layout) -> dict[str, StoredStatistic]:
    """Find out what a metric's statistics are, by numbering its reductions as format 1 did."""
    stored, recipe = header.metrics[column], current.subject.recipe
    layout = Layout(column, recipe, header.weight is not None)  # a copy, as its plan will grow
    plan, inputs = layout.plan, layout.subject.columns()
    reducer = plan.reducer(layout.subject)
    record = recipe.run(inputs, reducer.reduce, plan.share)
    faults = recipe.faults(record, inputs)
    if order := not stored["custom"] and _ORDERS.get(stored["name"]):
        record = _record_of(order, inputs)

    rows, number = reducer.rows, itertools.count()
    named: dict[str, Statistic] = {"count": Count((rows.counts,))}
    if not recipe.only_counts:
        named["invalid"] = Count((rows.invalid(faults),))

    def add(**parts: Statistic) -> None:
        position = next(number)
        named.update({f"{position}.{part}": statistic for part, statistic in parts.items()})

    def extrema(term: pl.Expr, *kinds: str) -> None:
        for kind in kinds:
            add(**{kind: KINDS[kind]((rows.keep(term),))})

    def total(values: pl.Expr) -> Statistic:
        return Sum((values,))

    for method, terms, *_ in record.reductions:
        match method:
            case "total_weight" if rows.weight is not None:
                add(sum=total(rows.weight))
            case "sum_log_weights" if rows.weight is not None:
                add(sum=total(rows.share(rows.weight.log())))
            case "sum":
                add(sum=total(rows.weighted(*terms)))
            case "mean":
                add(weight=reducer.weight_of(*terms), sum=total(rows.weighted(*terms)))
            case "variance" | "error_variance" | "covariance":
                comoment = reducer.comoment_of(terms[0], terms[method == "covariance"])
                weight, first, second = (plan.statistics[name] for name in comoment.centre)
                add(weight=weight, sum=first, other_sum=second, comoment=comoment)
                for term in () if method == "error_variance" else terms:
                    extrema(term, "max", "min")
            case "min":
                extrema(terms[0], "min")
            case "max":
                extrema(terms[0], "max")
            case "is_constant":
                extrema(terms[0], "max", "min")
            case "constant":
                extrema(terms[0], "max", "min", "max")
    old_names = {f"{column}:{part}": plan.record(statistic) for part, statistic in named.items()}
    if odd := old_names.keys() ^ stored["statistics"].keys():
        raise changed_formula(stored["name"], f"only one of them has the column {min(odd)!r}")
    held_in = {name: old for old, name in old_names.items()}
    described = layout.describe(plan.statistics)
    return {held_in[name]: statistic for name, statistic in described.items() if name in held_in}


def has_rows(extremum: pl.Expr, column: str, metric: StoredMetric) -> pl.Expr:
    """Format 1 stored an extremum of no rows as null, which is also what pandas makes of NaN."""
    return extremum.is_not_null() if metric["custom"] else pl.col(f"{column}:count") > 0


def _record_of(order: Callable[[Sample], list[pl.Expr]], inputs: list[pl.Expr]) -> Record:
    """A size that was a plain number has no column, and had no statistics."""
    absent = pl.col("absent")
    record = run(lambda s: order(s)[0], [*inputs, absent].__getitem__, lambda _: absent)
    kept = [r for r in record.reductions if not any(term is absent for term in r.terms)]
    return record._replace(reductions=kept)


def _is_own_size(options: dict[str, Any], old: dict[str, Any]) -> bool:
    """Format 1 put one model's size into the options of metrics that used each model's own."""
    sizes = old["n_features"].values()
    return options.get("n_features") in [
        {"constant": s} if isinstance(s, int) else s for s in sizes
    ]


def _unidentified(name: str, weighted: bool) -> StoredStatistic:
    stem, _, part = name.replace(":", ".").rpartition(".")
    is_count = part in ("count", "invalid") or (part == "weight" and not weighted)
    centre = [f"{name[: len(stem)]}.{other}" for other in ("weight", "sum", "other_sum")]
    return StoredStatistic(
        kind="count" if is_count else part if part in KINDS else "sum",
        fingerprints=None,
        centre=centre if part == "comoment" else [],
    )
