"""Where a change in a metric came from."""

import polars as pl

from polars_regmetrics.engine import moments
from polars_regmetrics.engine.durations import IntoDuration
from polars_regmetrics.engine.frames import MODEL
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.labels import Labels
from polars_regmetrics.engine.windows import SEGMENT
from polars_regmetrics.monitoring.metrics import Shares, Watched, chosen
from polars_regmetrics.monitoring.recent import IntoTime, Recent
from polars_regmetrics.monitoring.reference import IntoReference, whole_reference
from polars_regmetrics.states.opening import OpenState
from polars_regmetrics.states.overlap import Overlap
from polars_regmetrics.states.reading import IntoStates
from polars_regmetrics.texts import segment_name

_SIDES = ("before", "after")
_COLUMNS = (
    "metric",
    *(f"{figure}_{side}" for figure in ("share", "value") for side in _SIDES),
    *("mix", "within", "contribution", "window_start", "window_end"),
)


def explain_change(
    state: IntoStates,
    time: str | pl.Expr,
    *,
    recent: IntoDuration,
    reference: IntoReference = None,
    metric: str | None = None,
    by: IntoKeys = None,
    as_of: IntoTime | None = None,
    overlap: Overlap = "error",
) -> pl.DataFrame:
    """Split the change in a metric's total among the segments, the largest contribution first.

    `mix` comes from a change in the segment's share, and `within` from a change in its errors.
    Their sum is `contribution`, which over all segments is the change in the total.

    Parameters
    ----------
    state, time, recent, by, as_of, overlap
        As in `drift`.
    reference
        As in `drift`, but nothing is left out of it.
    metric
        One of the state's that is a mean, a ratio of sums, or the root of either. By default the
        first such that `drift` watches.

    Examples
    --------
    >>> state = rm.accumulate(flights, "air_time", "boosted", by=["origin", "date"])
    >>> table = rm.explain_change(state, "date", recent="7d", reference="12w", metric="mae")
    >>> table.select("origin", "mix", "within")
    shape: (3, 3)
    ┌────────┬───────────┬──────────┐
    │ origin ┆ mix       ┆ within   │
    │ ---    ┆ ---       ┆ ---      │
    │ str    ┆ f64       ┆ f64      │
    ╞════════╪═══════════╪══════════╡
    │ LGA    ┆ -0.003322 ┆ 0.989558 │
    │ EWR    ┆ -0.006657 ┆ 0.456475 │
    │ JFK    ┆ 0.028373  ┆ 0.339847 │
    └────────┴───────────┴──────────┘
    """
    opened = OpenState(state, by, overlap, time=time)
    opened.check_output(_COLUMNS)
    candidates = chosen(opened, None if metric is None else [metric])
    watched = next((own for own in candidates if own.shares), candidates[0])
    if (shares := watched.shares) is None:
        others = [own.name for own in chosen(opened, [*opened.metrics]) if own.shares]
        raise ValueError(
            f"{watched.name} is no mean or ratio of sums, nor the root of one, so its change cannot"
            f" be split; {f'set metric to one of {others}' if others else 'accumulate mae or rmse'}"
        )
    now = Recent(opened, time, opened.statistics_of([watched.name]), recent, as_of)
    windows = {"before": whole_reference(now, now.scored, reference), "after": now.scored}
    before, after = (
        _side(now, window, watched, shares, opened.labels, side) for side, window in windows.items()
    )
    rows = now.segments.labelled(before.join(after, SEGMENT, "full", coalesce=True).lazy())
    return (
        rows.with_columns(
            pl.col("^(share|part)_.*$").fill_null(0.0),
            pl.col("^total_.*$").max().over(MODEL),
        )
        .with_columns(**_effects(shares.power))
        .with_columns(contribution=pl.col("mix") + pl.col("within"), metric=pl.lit(watched.name))
        .with_columns(**now.dates(pl.lit(now.scored["end"]).first()))
        .sort(MODEL, -pl.col("contribution").abs(), *opened.keys, nulls_last=True)
        .select(*opened.labels.columns(), *_COLUMNS)
        .collect()
    )


def _side(
    now: Recent, window: pl.DataFrame, watched: Watched, shares: Shares, labels: Labels, side: str
) -> pl.DataFrame:
    """Each segment's `share` and `value`, the `total`, and the segment's `part` of its power."""
    rows = now.segments.labelled(now.segments.over(window).lazy()).collect()
    statistics, value, weight = watched.layout.plan.statistics, watched.value, pl.col(shares.weight)
    whole = rows.select(pl.col(name).sum().over(MODEL) for name in statistics)
    both = moments.paired(rows.select(*statistics), whole, statistics)
    rows = rows.with_columns(
        value=value,
        total=whole.select(value).to_series(),
        share=weight / whole[shares.weight],
        with_it_twice=both.select(value).to_series(),
    )
    _check_finite(rows, watched.name, labels, side)
    share, total, twice = pl.col("share"), pl.col("total"), pl.col("with_it_twice")
    # Where all actuals are 0, a segment has no WAPE, but its errors are part of the total's.
    part = pl.coalesce(
        share * _finite(pl.col("value")) ** shares.power,
        twice**shares.power * (1 + share) - total**shares.power,
    )
    figures = rows.with_columns(part=part).select(SEGMENT, "share", "value", "total", "part")
    return figures.rename(lambda name: name if name == SEGMENT else f"{name}_{side}")


def _check_finite(rows: pl.DataFrame, name: str, labels: Labels, side: str) -> None:
    window = "the reference" if side == "before" else "the recent window"
    if rows[MODEL].n_unique() < len(labels.models) or rows["total"].has_nulls():
        raise ValueError(f"{name} is undefined in {window}, so there is no change to explain")
    if (broken := rows.remove(pl.col("total").is_finite())).height:
        row = broken.sort(pl.col("value").is_finite(), nulls_last=True)
        place = segment_name(row.select(labels.columns()).row(0, named=True)) if labels.keys else ""
        raise ValueError(
            f"{name} is {row['total'][0]} in {window}, because of {place or 'a row'};"
            " mend those rows, or filter them out of the state"
        )


def _finite(value: pl.Expr) -> pl.Expr:
    return pl.when(value.is_finite()).then(value)


def _effects(power: int) -> dict[str, pl.Expr]:
    """Kitagawa's decomposition (1955), with the mix measured from the total before."""
    old, new = (_finite(pl.col(f"value_{side}")) ** power for side in _SIDES)
    (old_share, new_share), (old_part, new_part), (old_total, new_total) = (
        [pl.col(f"{figure}_{side}") for side in _SIDES] for figure in ("share", "part", "total")
    )
    level = pl.mean_horizontal(old, new).fill_null(0.0)
    mix = (new_share - old_share) * (level - old_total**power)
    of_undefined = pl.when(new.is_null()).then(new_part).otherwise(0.0)
    of_undefined -= pl.when(old.is_null()).then(old_part).otherwise(0.0)
    within = pl.coalesce((old_share + new_share) / 2 * (new - old), of_undefined)
    # a − b is (a² − b²) / (a + b), which takes a change in the squares back to the roots.
    divisor = pl.lit(1.0) if power == 1 else (old_total + new_total).replace(0.0, 1.0)
    return {"mix": mix / divisor, "within": within / divisor}
