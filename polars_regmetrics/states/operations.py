"""Partial results: `accumulate` parts of the data, `merge` them, and `finalize` the table."""

from collections.abc import Sequence

import polars as pl

from polars_regmetrics.checks import check_flag
from polars_regmetrics.columns import IntoColumn, as_list
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.labels import LEVEL, Labels, outputs
from polars_regmetrics.engine.plan import Plan
from polars_regmetrics.engine.request import IntoModels, check_merges
from polars_regmetrics.engine.scoring import IntoSizes, RowRule, Scoring
from polars_regmetrics.engine.segments import SegmentStatistics
from polars_regmetrics.formula.metric_set import IntoMetrics
from polars_regmetrics.inference.events import event_counts
from polars_regmetrics.inference.units import Units
from polars_regmetrics.sources import Data
from polars_regmetrics.states.header import Header
from polars_regmetrics.states.intervals import table_with_intervals
from polars_regmetrics.states.layout import layout_of
from polars_regmetrics.states.opening import OpenState
from polars_regmetrics.states.overlap import Overlap
from polars_regmetrics.states.reading import ALL_COUNTS, IntoStates


def accumulate(
    data: Data,
    actual: IntoColumn,
    predicted: IntoModels,
    *,
    by: IntoKeys = None,
    metrics: IntoMetrics | None = None,
    weight: IntoColumn | None = None,
    n_features: IntoSizes = None,
    rows: RowRule = "common",
) -> pl.DataFrame:
    """Reduce part of the data to a state: a small frame that can be saved, merged and finalized.

    The arguments are those of `evaluate`. A metric that cannot merge exactly is refused.

    >>> flights = rm.datasets.flights()
    >>> parts = flights.partition_by("origin")
    >>> states = [rm.accumulate(part, "air_time", "boosted", metrics=["r2"]) for part in parts]
    >>> rm.finalize(rm.merge(states))
    shape: (1, 3)
    ┌───────┬───────────┬─────────┐
    │ count ┆ n_missing ┆ r2      │
    │ ---   ┆ ---       ┆ ---     │
    │ i64   ┆ i64       ┆ f64     │
    ╞═══════╪═══════════╪═════════╡
    │ 39202 ┆ 798       ┆ 0.98157 │
    └───────┴───────────┴─────────┘
    """
    scoring = Scoring(data, actual, predicted, by, metrics, weight, n_features, rows)
    request = scoring.request
    for name, recipe in scoring.recipes.items():
        check_merges(name, recipe)
    request.check_row_by_row()
    weighted = request.weight is not None
    layouts = {name: layout_of(name, recipe, weighted) for name, recipe in scoring.recipes.items()}
    header = Header.of(scoring, layouts)
    request.check_output([*ALL_COUNTS, *header.statistics])
    plan = Plan(request.weight)
    stored, columns = [*ALL_COUNTS, *header.statistics], []
    for required, subjects in scoring.tasks:
        model = plan.model(required, subjects)
        _, *events = event_counts(plan, required)
        counts = (model.n_rows, model.n_missing, *(count.meta.output_name() for count in events))
        unpredicted = plan.count(pl.any_horizontal(pl.col(name).is_null() for name in required[1:]))
        own = dict(zip(ALL_COUNTS, [*counts, unpredicted], strict=True))
        # A formula asks for its statistics in the same order on the probe rows as on these.
        for layout, score in zip(layouts.values(), model.scores, strict=True):
            own |= zip(layout.score.statistics, score.statistics, strict=True)
        columns.append([own[name] for name in stored])
    frame = request.measure(plan, request.frame(), request.keys)
    segments = SegmentStatistics(frame, request.keys, plan.statistics, [])
    return _state(header, request.labels, segments, columns)


def merge(states: IntoStates, *, overlap: Overlap = "error") -> pl.DataFrame:
    """Merge states into one, as if their rows had been read together.

    States that were accumulated differently are refused.

    Parameters
    ----------
    states
        A state, a path, a glob or a folder, or a list of those. A file counts once however often
        it is named.
    overlap
        Files that share a segment and a time are an "error". "add" adds them, as frames always
        are. With "replace" the later file wins: in the order of the list, and then of the names.
    """
    opened = OpenState(states, None, overlap)
    columns = [[*ALL_COUNTS, *opened.header.statistics]]
    return _state(opened.header, opened.labels, opened.segments(opened.keys), columns)


def finalize(
    state: IntoStates,
    *,
    by: IntoKeys = None,
    totals: bool = False,
    ci: float | None = None,
    cluster: IntoKeys = None,
    time: str | pl.Expr | None = None,
    overlap: Overlap = "error",
) -> pl.DataFrame:
    """The table that `evaluate` would give on all the rows of one or more states.

    Parameters
    ----------
    state, overlap
        As in `merge`.
    by
        Some of its keys, columns that you added to it, or expressions of those. By default all its
        keys but `cluster` and `time`; with `by=[]` none.
    totals, ci, cluster, time
        As in `evaluate`. A state has no single rows, so `ci` needs `cluster` or `time`.

    Examples
    --------
    >>> state = rm.accumulate(flights, "air_time", "boosted", by="date", metrics="mae")
    >>> rm.finalize(state, ci=0.95, time="date")
    shape: (1, 6)
    ┌───────┬───────────┬───────────┬──────────┬───────────┬───────────┐
    │ count ┆ n_missing ┆ n_periods ┆ mae      ┆ mae_lower ┆ mae_upper │
    │ ---   ┆ ---       ┆ ---       ┆ ---      ┆ ---       ┆ ---       │
    │ i64   ┆ i64       ┆ i64       ┆ f64      ┆ f64       ┆ f64       │
    ╞═══════╪═══════════╪═══════════╪══════════╪═══════════╪═══════════╡
    │ 39202 ┆ 798       ┆ 92        ┆ 9.154518 ┆ 7.538273  ┆ 11.117294 │
    └───────┴───────────┴───────────┴──────────┴───────────┴───────────┘
    """
    check_flag("totals", totals)
    units = [*as_list(cluster), *as_list(time)]
    if bool(units) != (ci is not None):
        raise ValueError(
            "a state has no single rows, so an interval needs ci and also cluster or time, which"
            " name keys of the state, as in ci=0.95, time='date'"
        )
    opened = OpenState(state, by, overlap, cluster=cluster, time=time)
    if ci is not None:
        return table_with_intervals(opened, Units(opened, cluster, time, ci), totals=totals)
    opened.check_output([*([LEVEL] if totals else []), *opened.columns])
    segments = opened.segments(opened.keys, [opened.model])
    return segments.table(opened.labels, opened.columns, totals=totals).collect()


def _state(
    header: Header, labels: Labels, segments: SegmentStatistics, columns: Sequence[Sequence[str]]
) -> pl.DataFrame:
    """The frame that users get. For each model, `columns` hold the counts and the statistics."""
    rows = segments.per_model(
        [outputs(segments.statistics[name].stored(name) for name in names) for names in columns]
    )
    return (
        labels.table([rows], [*ALL_COUNTS, *header.statistics])
        .with_columns(header.column())
        .collect()
    )
