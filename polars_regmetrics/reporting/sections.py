"""What a report shows, whatever it is written as."""

import importlib.util
from collections.abc import Callable, Iterator, Mapping
from operator import methodcaller
from typing import Any, NamedTuple

import polars as pl

from polars_regmetrics.columns import column_named
from polars_regmetrics.formula.distributions import Distribution
from polars_regmetrics.reporting.review import Review
from polars_regmetrics.tables.calibration import calibration
from polars_regmetrics.tables.coverage_curve import coverage_curve
from polars_regmetrics.tables.error_histogram import error_histogram
from polars_regmetrics.tables.worst_rows import worst_rows
from polars_regmetrics.texts import shown

_MOST_ROWS, _MOST_COLUMNS = 8, 12


class Section(NamedTuple):
    title: str
    text: str
    table: pl.DataFrame | None = None
    draw: Callable[[Any], Any] | None = None
    """Makes its chart, given the module `plot`."""
    is_brief: bool = False
    """Whether the short version has it too."""


def can_draw() -> bool:
    return all(map(importlib.util.find_spec, ("altair", "vl_convert")))


def sections(review: Review, findings: Mapping[bool, pl.DataFrame | str]) -> Iterator[Section]:
    level = f"{100 * review.options['ci']:g}%"
    units = [name for name in ("cluster", "time") if review.options[name] is not None]
    allowing = f"allow for {' and '.join(units)}" if units else "take the rows for independent"
    text = f"In brackets are {level} intervals, which {allowing}."
    yield Section("Overall", text, _with_brackets(review.overall, review), is_brief=True)
    if (comparison := review.comparison) is not None:
        table = comparison.select(
            "model",
            "metric",
            _bracketed(comparison, "difference", "lower", "upper"),
            "verdict",
            "note",
        )
        table = table.drop("note") if table["note"].null_count() == table.height else table
        yield Section(
            f"Against {review.baseline}",
            "A difference is the model's value minus the baseline's.",
            table,
            is_brief=True,
        )
    yield from _segments(review)
    yield from _weak_segments(review, findings)
    if (trend := review.trend) is not None:
        time = trend.columns[0]
        is_line = trend[time].dtype.is_numeric() or trend[time].dtype in (pl.Date, pl.Datetime)
        text = f"The {review.metric} along {time}."
        yield Section(
            "Trend over time",
            text,
            draw=methodcaller(
                "segments",
                trend,
                review.metric,
                along=time if is_line else None,
                **_meaning(review),
            ),
        )
    yield from _predictions(review)
    if review.left_out.height:
        text = "All models are scored on the same rows. A row may have several of these flaws."
        yield Section("Rows left out", text, review.left_out, is_brief=True)


def _meaning(review: Review) -> dict[str, Any]:
    metric = review.metrics[review.metric]
    return {"direction": metric.direction, "level": metric.ideal}


def _segments(review: Review) -> Iterator[Section]:
    if (table := review.segments) is None:
        return
    metric = review.metric
    own = table.filter(model=review.model)
    losses = own.select(review.metrics[metric].loss(pl.col(metric))).to_series()
    order, beside = losses.arg_sort(descending=True, nulls_last=True), []
    if review.baseline is not None:
        verdicts = _verdicts_of(own, review)
        is_worse = verdicts.gather(order).eq_missing("worse")
        order = pl.concat([order.filter(is_worse), order.filter(~is_worse)])[:_MOST_ROWS]
        old = table.filter(model=review.baseline)[metric].gather(order)
        beside = [pl.Series("the baseline's", map(shown, old), pl.String), verdicts.gather(order)]
    listed = _with_brackets(own[order[:_MOST_ROWS]], review).drop("model").with_columns(beside)
    is_cut = own.height > _MOST_ROWS
    which = f"the worst {_MOST_ROWS} of {own.height:,} segments" if is_cut else "each segment"
    text = f"The table gives the {metric} of {review.model} in {which}."
    draw = methodcaller("segments", table, metric, **_meaning(review))
    yield Section("Segments", text, listed, draw, is_brief=True)
    if (
        review.baseline is not None
        and review.gate is not None
        and metric in review.gate.table["metric"]
    ):
        judged = review.gate.table
        text = "The intervals allow for the number of tests."
        yield Section(
            f"Segments against {review.baseline}",
            text,
            draw=methodcaller("comparison", judged, metric),
        )


def _verdicts_of(segments: pl.DataFrame, review: Review) -> pl.Series:
    assert review.gate is not None
    judged = review.gate.table.filter(model=review.model, metric=review.metric)
    keys = [column_named(key) for key in review.keys]
    found = segments.select(keys).join(
        judged, keys, "left", nulls_equal=True, maintain_order="left"
    )
    return found["verdict"]


def _weak_segments(
    review: Review, findings: Mapping[bool, pl.DataFrame | str]
) -> Iterator[Section]:
    for against_baseline, table in findings.items():
        if isinstance(table, str):
            continue
        than = review.baseline if against_baseline else "on the other rows"
        title = f"Weak segments against {review.baseline}" if against_baseline else "Weak segments"
        where = f"the {review.metric} of {review.model} is worse than {than}"
        if table.is_empty():
            yield Section(title, f"No segment was found in which {where}.")
            continue
        listed = table.select(
            "rule",
            pl.col("count").alias("rows"),
            pl.Series("share", [f"{share:.1%}" for share in table["share"]]),
            pl.col("value").alias("its value"),
            pl.col("reference_value").alias("the baseline's" if against_baseline else "elsewhere"),
            _bracketed(table, "difference", "lower", "upper"),
        )
        text = (
            f"Where {where}, the most harmful first. Each was confirmed on rows kept from the"
            " search."
        )
        yield Section(title, text, listed, is_brief=True)


def _predictions(review: Review) -> Iterator[Section]:
    rows, actual, options = review.rows, review.actual, review.options
    weight = options["weight"]
    if not review.overall["count"][0]:
        return
    spread = {
        name: model for name, model in review.models.items() if isinstance(model, Distribution)
    }
    if spread:
        curve = coverage_curve(rows, actual, spread, weight=weight)
        text = (
            "On the diagonal, each predicted quantile has the share of the actuals below it that"
            " it should."
        )
        yield Section("Coverage", text, draw=methodcaller("coverage_curve", curve))
    if not all(model.has_point for model in review.models.values()):
        return
    bins = calibration(rows, actual, review.models, **options)
    text = (
        "Each point is a tenth of the rows, by prediction. Above the diagonal, a model predicts"
        " too little."
    )
    yield Section("Calibration", text, draw=methodcaller("calibration", bins))
    errors = error_histogram(rows, actual, review.models, weight=weight)
    text = "Errors to the right of zero are predictions that were too high."
    yield Section("The errors' distribution", text, draw=methodcaller("error_histogram", errors))
    worst = worst_rows(rows, actual, review.models[review.model])
    *others, error = worst.columns
    first = sorted(
        others, key=lambda name: name not in (review.actual_name, *review.models, *review.keys)
    )
    text = f"The largest errors of {review.model}."
    yield Section(
        "The worst rows", text, worst.select(pl.selectors.by_name(error, *first[:_MOST_COLUMNS]))
    )


def _with_brackets(table: pl.DataFrame, review: Review) -> pl.DataFrame:
    """A table of `evaluate`, with each metric and its bounds in one column."""
    labels = table.columns[: table.columns.index("count")]
    metrics = [
        _bracketed(table, n, f"{n}_lower", f"{n}_upper") for n in review.metrics if n in table
    ]
    return pl.DataFrame([*table[labels], table["count"], *metrics])


def _bracketed(table: pl.DataFrame, value: str, lower: str, upper: str) -> pl.Series:
    texts = [
        shown(row[value])
        + ("" if row.get(lower) is None else f" ({shown(row[lower])} to {shown(row[upper])})")
        for row in table.to_dicts()
    ]
    return pl.Series(value, texts, pl.String)
