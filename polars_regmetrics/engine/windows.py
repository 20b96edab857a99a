"""Statistics over windows of time, merged from those of the periods.

Nothing is subtracted, so no value before a window can affect it.
"""

from collections.abc import Sequence

import polars as pl

from polars_regmetrics.engine import moments

SEGMENT = "segment number"
_SLOT, _FIRST, _LENGTH = "slot", "first row", "length"


class Periods:
    """Each segment's statistics at each of its times.

    Attributes
    ----------
    segments
        The keys of each `SEGMENT`.
    """

    def __init__(
        self, rows: pl.DataFrame, keys: Sequence[str], time: str, statistics: moments.Named
    ) -> None:
        self.times = rows[time].unique().sort()
        self.segments = rows.select(keys).unique().with_row_index(SEGMENT)
        numbers = rows.select(*keys, time).join(
            self.segments, keys, nulls_equal=True, maintain_order="left"
        )
        slots = numbers.select(self._slot(pl.lit(self.times).search_sorted(pl.col(time))))
        rows = slots.hstack(rows.select(*statistics))
        if rows[_SLOT].n_unique() < rows.height:
            rows = moments.merged(rows.lazy(), [_SLOT], statistics).collect()
        self.rows = rows.sort(_SLOT)

    def over(
        self, windows: pl.DataFrame, statistics: moments.Named, *, own_ends: bool = False
    ) -> pl.DataFrame:
        """A row for each `SEGMENT` and window that holds any of its periods.

        Each of `windows` holds the times after its `start` up to its `end`. With `own_ends`, a
        segment gets only those that end at one of its times.
        """
        places = {side: pl.col(f"{side} place") for side in ("start", "end")}
        windows = windows.with_columns(
            pl.lit(self.times).search_sorted(pl.col(side), "right").alias(f"{side} place")
            for side in places
        ).filter(places["start"] < places["end"])
        slots, n_slots = self.rows[_SLOT], len(self.times) + 1
        if own_ends:
            ends = {SEGMENT: (slots // n_slots).cast(pl.UInt32), "end": self.times[slots % n_slots]}
            wanted = pl.DataFrame(ends).join(windows, "end", maintain_order="left")
        else:
            numbers = self.segments.select(SEGMENT)
            wanted = numbers.join(windows, how="cross", maintain_order="left_right")
        first, past = (
            pl.lit(slots).search_sorted(self._slot(place)).cast(pl.Int64)
            for place in places.values()
        )
        wanted = wanted.with_columns(first.alias(_FIRST), (past - first).alias(_LENGTH))
        wanted = wanted.filter(pl.col(_LENGTH) > 0)
        merged = _runs(self.rows.select(*statistics), statistics, wanted[_FIRST], wanted[_LENGTH])
        return wanted.drop(_FIRST, _LENGTH, "start place", "end place").hstack(merged)

    def _slot(self, place: pl.Expr) -> pl.Expr:
        """One rising number for each segment and time lets a search find each window's rows."""
        return (pl.col(SEGMENT).cast(pl.Int64) * (len(self.times) + 1) + place).alias(_SLOT)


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
