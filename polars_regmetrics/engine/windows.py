"""Statistics over windows of time, merged from those of the periods.

Nothing is subtracted, so no value before a window can affect it.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Self

import polars as pl

from polars_regmetrics.engine import moments

SEGMENT = "segment number"
_PART_ROWS = 1_000_000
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
        self.statistics, self.times = statistics, rows[time].unique().sort()
        self.segments = rows.select(keys).unique().with_row_index(SEGMENT)
        numbers = rows.select(*keys, time).join(
            self.segments, keys, nulls_equal=True, maintain_order="left"
        )
        slots = numbers.select(self._slot(pl.lit(self.times).search_sorted(pl.col(time))))
        rows = slots.hstack(rows.select(*statistics))
        if rows[_SLOT].n_unique() < rows.height:
            rows = moments.merged(rows.lazy(), [_SLOT], statistics).collect()
        # A column at a time needs far less memory than a sort of the frame.
        order = rows[_SLOT].arg_sort()
        self.rows = pl.DataFrame([column.rechunk().gather(order) for column in rows])

    def over(
        self, windows: pl.DataFrame, names: Sequence[str] = (), *, own_ends: bool = False
    ) -> pl.DataFrame:
        """The statistics, or those `names`, of each `SEGMENT` in each window where it has periods.

        Each of `windows` holds the times after its `start` up to its `end`. With `own_ends`, a
        segment gets only those that end at one of its times.
        """
        statistics = {name: self.statistics[name] for name in names or self.statistics}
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
        merge = _runs if windows.height > 1 else _separate_runs
        merged = merge(self.rows.select(*statistics), statistics, wanted[_FIRST], wanted[_LENGTH])
        return wanted.drop(_FIRST, _LENGTH, "start place", "end place").hstack(merged)

    def in_parts(self) -> Iterator[Self]:
        """Some whole segments at a time, so that their many windows fit in memory."""
        step = max(_PART_ROWS * self.segments.height // max(self.rows.height, 1), 1)
        for segments in self.segments.iter_slices(step):
            first, past = (
                self.rows[_SLOT].search_sorted(int(number) * (len(self.times) + 1), "left")
                for number in (segments[SEGMENT][0], segments[SEGMENT][-1] + 1)
            )
            part = copy.copy(self)
            part.segments, part.rows = segments, self.rows[first:past]
            yield part

    def only(self, numbers: pl.Series) -> Self:
        """The periods of the segments with these numbers."""
        part, wanted = copy.copy(self), numbers.implode()
        if len(numbers) < self.segments.height:
            part.segments = self.segments.filter(pl.col(SEGMENT).is_in(wanted))
            owners = (pl.col(_SLOT) // (len(self.times) + 1)).cast(numbers.dtype)
            part.rows = self.rows.filter(owners.is_in(wanted))
        return part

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


def _separate_runs(
    rows: pl.DataFrame, statistics: moments.Named, first: pl.Series, length: pl.Series
) -> pl.DataFrame:
    """`_runs` in one pass, for those that are in order and do not overlap."""
    place = pl.int_range(pl.len())
    run = (pl.lit(first + length).search_sorted(place, "right")).alias("run")
    starts = pl.lit(first.extend_constant(None, 1))
    inside = rows.with_columns(run).filter(place >= starts.gather("run"))
    return moments.merged(inside.lazy(), ["run"], statistics).sort("run").drop("run").collect()
