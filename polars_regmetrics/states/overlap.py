"""State files that hold the same segment at the same time, as after a rerun or a backfill."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal

import polars as pl

from polars_regmetrics.columns import column_named
from polars_regmetrics.texts import segment_name

type Overlap = Literal["error", "add", "replace"]

FILE = "file of the state"
"""The place of a row's file among all the files. It is null for the rows of a frame."""
_FILE, _SIZE = pl.col(FILE), pl.col("count") + pl.col("n_missing")


def natural_order(path: str) -> list[list[str | int]]:
    """`day-2` comes before `day-10`, and `day-2.parquet` before `day-2-again.parquet`."""
    names = PurePath(path).with_suffix("").parts
    return [[int(s) if s.isdecimal() else s for s in re.split(r"(\d+)", name)] for name in names]


def settled(
    rows: pl.DataFrame,
    labels: Sequence[str],
    times: Sequence[str],
    files: Sequence[str],
    overlap: Overlap,
) -> pl.DataFrame:
    """The rows that are to be added up. `times` are those of the `labels` that are times."""
    if overlap == "add" or len(files) < 2 or (overlap == "error" and not times):
        return rows
    keys = [*map(column_named, labels)]
    suspects = rows.select(*keys, _FILE, _SIZE).with_row_index("row of the state").drop_nulls(FILE)
    if times:  # a row without a time is not known to be in another file
        suspects = suspects.filter(pl.any_horizontal(column_named(t).is_not_null() for t in times))
    # Most times are in one file only, which spares their rows the comparison of all keys.
    is_shared = _FILE.min() < _FILE.max()
    for names in (times[:1], labels):
        suspects = suspects.filter(_within(is_shared, names))
    if suspects.is_empty():
        return rows
    sizes = suspects.group_by(*keys, _FILE).agg(pl.col("count").sum()).sort(_FILE, *keys)
    if overlap == "error":
        segment, first, second = _first_pair(sizes, labels, files)
        raise ValueError(
            f"{first} and {second} both hold {segment}, so its rows could count twice; set overlap"
            " to 'replace' if the later file is a rerun, or to 'add' if they hold different rows"
        )
    size, is_last = pl.col("count"), _within(_FILE.max(), labels) == _FILE
    last_size = _within(size.last(), labels)
    larger = sizes.filter(_within((size > last_size).any(), labels), is_last | (size > last_size))
    if larger.height:
        segment, first, second = _first_pair(larger, labels, files)
        raise ValueError(
            f"{second} has fewer rows than {first} for {segment}, so it cannot replace it;"
            " accumulate all the rows of that time into one later file, or if no file is a rerun,"
            " set overlap to 'add'"
        )
    outdated = suspects.remove(is_last)["row of the state"]
    return rows.filter(~pl.int_range(pl.len()).is_in(outdated.implode()))


def _within(expression: pl.Expr, names: Sequence[str]) -> pl.Expr:
    return expression.over([*map(column_named, names)]) if names else expression


def _first_pair(
    sizes: pl.DataFrame, labels: Sequence[str], files: Sequence[str]
) -> tuple[str, str, str]:
    """The first row's segment, and the first and the last file that hold it."""
    is_same = [column_named(name).eq_missing(column_named(name).first()) for name in labels]
    own = sizes.filter(True, *is_same)
    segment = segment_name({name: own[name][0] for name in labels}) or "all rows"
    return segment, files[own[FILE][0]], files[own[FILE][-1]]
