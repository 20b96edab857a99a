"""Partial results: `accumulate` parts of the data, `merge` them, and `finalize` the table."""

from collections.abc import Iterable, Sequence

import polars as pl

from polars_regmetrics.checks import check_distinct, check_flag, suggestion
from polars_regmetrics.columns import IntoColumn, as_list, column_named
from polars_regmetrics.engine.frames import MODEL
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.labels import LEVEL, Labels, outputs
from polars_regmetrics.engine.plan import Model, Score
from polars_regmetrics.engine.request import IntoModels
from polars_regmetrics.engine.scoring import IntoSizes, RowRule, Scoring
from polars_regmetrics.engine.segments import SegmentStatistics
from polars_regmetrics.engine.statistics import Statistic
from polars_regmetrics.formula.metric_set import IntoMetrics
from polars_regmetrics.sources import Data
from polars_regmetrics.states.header import Header, not_defined
from polars_regmetrics.states.layout import layout_of
from polars_regmetrics.states.reading import COUNTS, OF_NO_ROWS, IntoStates, read_states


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
        if not recipe.merges:
            raise ValueError(
                f"{name} needs all of a segment's rows at once, so it cannot be merged from parts;"
                " use evaluate(), or leave it out of metrics"
            )
    for role in request.windowed:
        raise ValueError(
            f"the expression for {role} looks beyond its own row, so each part would give it"
            " another meaning; compute it as a column first"
        )
    weighted = request.weight is not None
    layouts = {name: layout_of(name, recipe, weighted) for name, recipe in scoring.recipes.items()}
    header = Header.of(scoring, layouts)
    request.check_output([*COUNTS, *header.statistics])
    segments, columns = scoring.measure(will_merge=True), []
    for model in segments.models:
        # A formula asks for its statistics in the same order on the probe rows as on these.
        own: dict[str, str] = dict(zip(COUNTS, (model.n_rows, model.n_missing), strict=True))
        for layout, score in zip(layouts.values(), model.scores, strict=True):
            own |= zip(layout.score.statistics, score.statistics, strict=True)
        columns.append([own[name] for name in (*COUNTS, *header.statistics)])
    return _state(header, request.labels, segments, columns)


def merge(states: IntoStates) -> pl.DataFrame:
    """Merge states into one, as if their rows had been read together.

    `states` is a state, a path, a glob or a folder, or a list of those. Order and grouping do not
    matter, and a file counts once however often it is named. States that were accumulated
    differently are refused.
    """
    header, rows = read_states(states)
    labels, segments = _merged(header, rows, list(header.keys))
    return _state(header, labels, segments, [[*COUNTS, *header.statistics]])


def finalize(
    state: IntoStates, *, by: str | Iterable[str] | None = None, totals: bool = False
) -> pl.DataFrame:
    """The table that `evaluate` would give on all the rows of one or more states.

    `state` is whatever `merge` takes. `by` picks some of its keys, and `by=[]` none of them.
    `totals` is as in `evaluate`.
    """
    check_flag("totals", totals)
    header, rows = read_states(state)
    keys = list(header.keys) if by is None else [str(key) for key in as_list(by)]
    check_distinct([*keys, *([LEVEL] if totals else [])], "name each key once")
    for key in keys:
        if key not in header.keys:
            hint = suggestion(key, header.keys) if header.keys else "it has none"
            raise ValueError(f"the state has no key {key!r}; {hint}")
    scores = []
    for column, metric in header.metrics.items():
        if (layout := header.layout(column)) is None:
            raise not_defined(metric["name"])
        scores.append(layout.score)
    labels, segments = _merged(header, rows, keys, scores)
    return segments.table(labels, header.metrics, totals=totals).collect()


def _merged(
    header: Header, rows: pl.DataFrame, keys: Sequence[str], scores: Sequence[Score] = ()
) -> tuple[Labels, SegmentStatistics]:
    """A state's rows, merged to one per segment and model."""
    labels = Labels({f"key {i}": key for i, key in enumerate(keys)}, header.models, header.several)
    statistics = dict.fromkeys(COUNTS, Statistic("count")) | {
        name: Statistic(stored["kind"], centre=tuple(stored["centre"]))
        for name, stored in header.statistics.items()
    }
    number = pl.lit(0, pl.Int32)
    if header.several:
        number = pl.col("model").cast(pl.String).cast(pl.Enum(header.models)).to_physical()
    frame = rows.lazy().select(
        *statistics,
        number.cast(pl.Int32).alias(MODEL),
        **{private: column_named(key) for private, key in labels.keys.items()},
    )
    model, keys = Model(*COUNTS, scores), list(labels.keys)
    parts = SegmentStatistics(frame, keys, statistics, [model], n_stacked=len(header.models))
    return labels, parts.roll_up(keys)


def _state(
    header: Header, labels: Labels, segments: SegmentStatistics, columns: Sequence[Sequence[str]]
) -> pl.DataFrame:
    """The frame that users get. For each model, `columns` hold the counts and the statistics."""

    def stored(name: str) -> pl.Expr:
        kind = segments.statistics[name].kind
        return pl.col(name).fill_null(OF_NO_ROWS[kind]) if kind in OF_NO_ROWS else pl.col(name)

    rows = segments.per_model([outputs(map(stored, names)) for names in columns])
    return (
        labels.table([rows], [*COUNTS, *header.statistics]).with_columns(header.column()).collect()
    )
