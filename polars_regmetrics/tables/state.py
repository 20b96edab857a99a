"""Partial results: `accumulate` parts of the data, `merge` them, and `finalize` the table."""

from collections.abc import Iterable

import polars as pl

from polars_regmetrics.core.checks import check_distinct, check_flag, suggestion
from polars_regmetrics.core.inputs import IntoColumn, is_text
from polars_regmetrics.core.metric_set import IntoMetrics
from polars_regmetrics.core.statistics import from_name
from polars_regmetrics.sources import Data, scan
from polars_regmetrics.tables import moments
from polars_regmetrics.tables.frames import by_model, key_sets, sort_by, stack_levels
from polars_regmetrics.tables.header import Header
from polars_regmetrics.tables.inputs import IntoKeys, as_list, column_named
from polars_regmetrics.tables.plan import Plan, formula_of_stored
from polars_regmetrics.tables.request import LEVEL, MODEL, IntoModels
from polars_regmetrics.tables.scoring import IntoSizes, RowRule, Scoring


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
    plan = Plan(request)
    columns = [names for names, _ in scoring.add_to(plan)]
    request.check_output(columns[0])
    segments = sort_by(plan.reduce(request.frame(), request.keys), request.keys)
    return (
        by_model(segments, request.keys, columns)
        .select(*request.labels(), *columns[0])
        .with_columns(Header.of(scoring).column())
        .collect()
    )


def merge(states: Iterable[Data]) -> pl.DataFrame:
    """Merge states, or paths of saved ones, into one, as if their rows had been read together.

    Order and grouping do not matter. States that were accumulated differently are refused.
    """
    single = isinstance(states, pl.DataFrame | pl.LazyFrame | str) or not isinstance(
        states, Iterable
    )
    frames = [_load(state) for state in ([states] if single else states)]
    if not frames:
        raise ValueError("there are no states to merge")
    header = Header.common_to(frames)
    parts = _stack(frames, header)
    merged, labels = _merged(parts, header, header.keys, totals=False)
    return merged.select(*labels, *header.statistics(parts)).with_columns(header.column()).collect()


def finalize(
    state: Data, *, by: str | Iterable[str] | None = None, totals: bool = False
) -> pl.DataFrame:
    """The table that `evaluate` would give on all the rows of a state.

    `by` picks some of the state's keys, and `by=[]` none of them. `totals` is as in `evaluate`.
    """
    frame = _load(state)
    header = Header.common_to([frame])
    keys = header.keys if by is None else [str(key) for key in as_list(by)]
    check_flag("totals", totals)
    check_distinct([*keys, *([LEVEL] if totals else [])], "name each key once")
    for key in keys:
        if key not in header.keys:
            hint = suggestion(key, header.keys) if header.keys else "it has none"
            raise ValueError(f"the state has no key {key!r}; {hint}")
    values, needed = {}, set[str]()
    for name, metric in header.load_metrics().items():
        weighted = header.weight is not None
        values[name] = formula_of_stored(metric.recipe, name, weighted=weighted, names=needed)
    for name in sorted(needed ^ set(header.statistics(frame)) - {"count", "n_missing"}):
        raise ValueError(
            f"the state's statistics do not fit the metric's formula at {name!r};"
            " was a column dropped, or the metric changed since it was accumulated?"
        )
    merged, labels = _merged(frame, header, keys, totals=totals)
    return merged.select(*labels, "count", "n_missing", **values).collect()


def _load(state: object) -> pl.DataFrame:
    return state if isinstance(state, pl.DataFrame) else scan(state).collect()


def _stack(frames: list[pl.DataFrame], header: Header) -> pl.DataFrame:
    first = frames[0]
    if all(frame.schema == first.schema for frame in frames):
        return pl.concat(frames)
    names = [*header.labels(header.keys), *header.statistics(first)]
    for frame in frames:
        for name in sorted(set(header.statistics(first)) ^ set(header.statistics(frame))):
            raise ValueError(f"the states differ in their statistics: only some have {name!r}")
    filled = [frame for frame in frames if frame.height] or [first]
    for key in header.keys:
        if len(kinds := {_kind(frame.schema[key]) for frame in filled} - {"Null"}) > 1:
            raise ValueError(f"the states differ in the type of key {key!r}: {sorted(kinds)}")
    mixed = {
        name: pl.String
        for name in header.labels(header.keys)
        if len({frame.schema[name] for frame in filled}) > 1
        and any(_kind(frame.schema[name]) == "text" for frame in filled)
    }
    aligned = [
        pl.DataFrame([frame[n].cast(mixed.get(n, frame[n].dtype)) for n in names])
        for frame in filled
    ]
    return pl.concat(aligned, how="vertical_relaxed")


def _kind(dtype: pl.DataType) -> str:
    """Keys of one kind can be merged without changing what they mean."""
    if dtype.is_integer():
        return "integer"
    if isinstance(dtype, pl.Datetime):
        return f"Datetime in zone {dtype.time_zone}"
    return "text" if is_text(dtype) else str(dtype)


def _merged(
    parts: pl.DataFrame, header: Header, keys: list[str], *, totals: bool
) -> tuple[pl.LazyFrame, list[pl.Expr]]:
    """A sorted row per segment and model, and the columns that label it."""
    statistics = {name: from_name(name) for name in header.statistics(parts)}
    private = {f"key {position}": key for position, key in enumerate(keys)}
    frame = parts.lazy().select(
        *statistics, **{own: column_named(key) for own, key in private.items()}
    )
    labels = [pl.col(own).alias(key) for own, key in private.items()] + [pl.col(LEVEL)] * totals
    model = [MODEL] * header.several
    everyone = pl.LazyFrame()
    if header.several:
        names = pl.Enum(header.models)
        frame = frame.with_columns(parts["model"].cast(pl.String).cast(names).alias(MODEL))
        labels.append(pl.col(MODEL).cast(pl.String).alias("model"))
        everyone = pl.LazyFrame({MODEL: header.models}, schema={MODEL: names})
    levels = []
    for grouping in key_sets(list(private), totals):
        if model and not grouping:  # a grand total has a row for each model, even with no data
            frame = pl.concat([frame, everyone], how="diagonal")
        levels.append(moments.merged(frame, [*grouping, *model], statistics))
    return stack_levels(levels, list(private), then=model), labels
