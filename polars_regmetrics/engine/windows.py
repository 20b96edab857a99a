"""Statistics over windows of time, merged from those of the periods.

Nothing is subtracted, so no value before a window can affect it.
"""

from collections.abc import Sequence

import polars as pl

from polars_regmetrics.engine import moments

_SLOT, _FIRST, _LENGTH = "slot", "first row", "length"


def over_windows(
    periods: pl.DataFrame,
    keys: Sequence[str],
    time: str,
    statistics: moments.Named,
    windows: pl.DataFrame,
    *,
    own_ends: bool = False,
) -> pl.DataFrame:
    """A row for each segment and window that holds any of its periods.

    `periods` has a row per segment and time. Each of `windows` holds the times after its `start` up
    to its `end`. With `own_ends`, a segment gets only those that end at one of its times.
    """
    times = periods[time].unique().sort()
    slots = len(times) + 1
    segments = periods.select(keys).unique().with_row_index(_SLOT)
    segments = segments.with_columns(pl.col(_SLOT).cast(pl.Int64) * slots)
    # One rising number for each segment and time lets a search find each window's rows.
    place = pl.col(_SLOT) + pl.lit(times).search_sorted(pl.col(time))
    periods = periods.join(segments, keys, nulls_equal=True).with_columns(place).sort(_SLOT)
    windows = windows.with_columns(
        pl.lit(times).search_sorted(pl.col(side), "right").alias(f"{side} place")
        for side in ("start", "end")
    )
    if own_ends:
        slot = pl.col(_SLOT) // slots * slots
        wanted = periods.select(*keys, slot, end=time).join(windows, "end", maintain_order="left")
    else:
        wanted = segments.join(windows, how="cross", maintain_order="left_right")
    first, past = (
        pl.lit(periods[_SLOT]).search_sorted(pl.col(_SLOT) + pl.col(f"{side} place")).cast(pl.Int64)
        for side in ("start", "end")
    )
    wanted = wanted.with_columns(first.alias(_FIRST), (past - first).alias(_LENGTH))
    wanted = wanted.filter(pl.col(_LENGTH) > 0)
    merged = _runs(periods.select(*statistics), statistics, wanted[_FIRST], wanted[_LENGTH])
    return wanted.drop(_SLOT, _FIRST, _LENGTH, "start place", "end place").hstack(merged)


def _runs(
    rows: pl.DataFrame, statistics: moments.Named, first: pl.Series, length: pl.Series
) -> pl.DataFrame:
    """The statistics of runs of rows. A run of 13 is one of 1, one of 4 and one of 8.

    Each row of `rows` comes to stand for the 2, 4, 8 ... rows that begin there.
    """
    found, size = rows.clear(len(first)), 1
    while (length >= size).any():
        if size > 1:
            rows = moments.paired(rows, rows.shift(-size // 2), statistics)
        takes = (length & size) > 0
        if takes.any():
            found = moments.paired(found, rows[first.set(~takes, None)], statistics)
            first = first + (length & size)
        size *= 2
    return found
