"""Reading states: from whatever holds them, in any format, into one frame with one header."""

import functools
import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import polars as pl

from polars_regmetrics.checks import check_choice
from polars_regmetrics.columns import column_named, is_text
from polars_regmetrics.engine.kinds import KINDS, Extremum
from polars_regmetrics.progress import counted
from polars_regmetrics.sources import Data, rows_of
from polars_regmetrics.sources.files import Files
from polars_regmetrics.states import format1, matching
from polars_regmetrics.states.header import FORMAT, MARK, Header
from polars_regmetrics.states.overlap import FILE, Overlap, natural_order, settled

type IntoStates = Data | Iterable[Data]

COUNTS = ("count", "n_missing")
EVENTS = ("count:not 0", "count:not 1")
"""The rows with another actual than 0, and than 1. Where a state lacks them, all rows."""
UNPREDICTED = "count:no prediction"
"""Those of the missing rows that lack a prediction. Where a state lacks it, none."""
ALL_COUNTS = (*COUNTS, *EVENTS, UNPREDICTED)
_FILES_AT_ONCE = 4
_TIMES = (pl.Date, pl.Datetime)


class _Part(NamedTuple):
    header: Header
    rows: pl.DataFrame
    is_format_1: bool


def read_states(
    states: IntoStates, added: Collection[str], times: Collection[str], overlap: Overlap
) -> tuple[Header, pl.DataFrame]:
    """The common header, and all rows with the statistics that it names.

    They keep those of the columns in `added` that a user has added to every state. `times` are the
    columns that the call takes for times, whatever their type.
    """
    check_choice("overlap", overlap, Overlap)
    alike, (given, files) = defaultdict(list), _frames(states)
    numbered = [*((None, frame) for frame in given), *enumerate(files.values())]
    for number, frame in numbered:
        frame = frame.with_columns(pl.lit(number, pl.UInt32).alias(FILE))
        alike[tuple(frame.columns), tuple(frame.dtypes)].append(frame)
    parts = [*_parts(pl.concat(frames)) for frames in alike.values()]
    if not parts:
        raise ValueError("there are no states to merge")
    headers = [part.header for part in parts]
    common, columns = matching.match(functools.reduce(Header.agreeing_with, headers), headers)
    added = [n for n in added if all(n in part.rows.columns for part in parts)]
    frames = [_decoded(part, common, own, added) for part, own in zip(parts, columns, strict=True)]
    rows = _stack(frames, common, [*files])
    labels = [name for name in rows.columns if name not in (*ALL_COUNTS, *common.statistics, FILE)]
    times = [name for name in labels if name in times or rows.schema[name] in _TIMES]
    return common, settled(rows, labels, times, [*files], overlap).drop(FILE)


def _frames(states: IntoStates) -> tuple[list[pl.DataFrame], dict[str, pl.DataFrame]]:
    """The frames that were given, and those of the files by path, the latest last."""
    is_one = isinstance(states, str | pl.LazyFrame) or hasattr(states, "__arrow_c_stream__")
    frames: list[pl.DataFrame] = []
    files: dict[str, Files] = {}
    for state in states if isinstance(states, Iterable) and not is_one else [states]:
        if isinstance(state, pl.DataFrame):
            frames.append(state)
        elif isinstance(state, str | os.PathLike):
            # Each file is read once however it is named, and alone, since each has its own columns.
            for one in sorted(Files.find(state).each(), key=lambda one: natural_order(_path(one))):
                files.pop(identity := os.path.realpath(_path(one)), None)
                files[identity] = one
        else:
            frames.append(rows_of(state).collect())
    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        read = pool.map(lambda one: one.scan().collect(), files.values(), buffersize=_FILES_AT_ONCE)
        paths = counted([*map(_path, files.values())], "Reading state")
        return frames, dict(zip(paths, read, strict=True))


def _path(one: Files) -> str:
    return one.files[0].path


def _header_in(mark: pl.Series) -> str | None:
    """Formats 1 and 2 have it in the column's name."""
    if mark.name.startswith(f"{MARK}{{"):
        return mark.name.removeprefix(MARK)
    texts = mark.dtype.categories if isinstance(mark.dtype, pl.Enum) else mark.drop_nulls()
    return texts[0] if len(texts) else None


def _parts(frame: pl.DataFrame) -> Iterator[_Part]:
    """A frame has several headers if the user stacked unlike states. Each marks its own rows."""
    marks = [name for name in frame.columns if re.match(MARK + r"(\{|[0-9a-f]{8}$)", name)]
    if not marks:
        raise ValueError("this frame is not a state; make one with accumulate()")
    fields = {mark: json.loads(text) for mark in marks if (text := _header_in(frame[mark]))}
    for mark in sorted(fields, key=lambda mark: fields[mark].get("format") == 1):
        if (version := fields[mark].get("format")) not in range(1, FORMAT + 1):
            raise ValueError(
                f"the state has format {version}, and this release reads formats up to"
                f" {FORMAT}; upgrade polars-regmetrics"
            )
        if version == 1:  # it marked no rows, but its counts are never null
            header = format1.upgraded(fields[mark], frame.columns)
            counts = [name for name, s in header.statistics.items() if s["kind"] == "count"]
            own = frame[counts[0]].is_not_null() if counts else frame["count"].is_not_null()
        else:
            header, own = Header(**fields[mark]), frame[mark].is_not_null()
        yield _Part(header, frame.filter(own), version == 1)
        frame = frame.filter(~own)
    if frame.height:
        raise ValueError(
            f"{frame.height:,} rows of the state have lost their statistics, as when unlike files"
            " are read as one table; pass the folder itself, or a list of the states"
        )


def _decoded(
    part: _Part, header: Header, columns: dict[str, str], added: list[str]
) -> pl.DataFrame:
    """A part's labels and statistics under the common header's names."""
    rows, labels = part.rows, [*header.keys, *(["model"] if header.several else [])]
    for name in (*labels, *COUNTS, *columns.values()):
        if name not in rows.columns:
            raise ValueError(f"the state has lost its column {name!r}")
    statistics = {name: pl.col(name).cast(pl.Int64) for name in COUNTS}
    for name in EVENTS:
        statistics[name] = pl.coalesce([name, "count"] if name in rows else "count").cast(pl.Int64)
    unpredicted = pl.col(UNPREDICTED).fill_null(0) if UNPREDICTED in rows else pl.lit(0)
    statistics[UNPREDICTED] = unpredicted.cast(pl.Int64)
    for metric_column, metric in header.metrics.items():
        for name, statistic in metric["statistics"].items():
            column, kind = pl.col(columns[name]), KINDS[statistic["kind"]]()
            if part.is_format_1 and isinstance(kind, Extremum):
                has_rows = format1.has_rows(column, metric_column, metric)
                column = pl.when(has_rows).then(column).otherwise(kind.of_no_rows())
            statistics[name] = kind.restored(column)
    labels += [name for name in added if name not in (*labels, *statistics)]
    restored = [_as_accumulated(rows[name], header.keys.get(name)) for name in labels]
    return rows.select(FILE, **statistics).hstack(restored)


def _as_accumulated(key: pl.Series, kind: str | None) -> pl.Series:
    """pandas has no dates, and no integers beside a null. A folder's name has only text."""
    found = key
    if kind == "boolean" and key.dtype == pl.String:
        found = key.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    elif kind == "date" and key.dtype == pl.String:
        found = key.str.replace(r" 00:00:00[.0]*$", "").str.to_date("%F", strict=False)
    elif (kind == "date" and key.dtype == pl.Datetime) or (
        kind == "integer" and key.dtype.is_float()
    ):
        found = key.cast(pl.Date if kind == "date" else pl.Int64, strict=False)
        return found if found.cast(key.dtype).equals(key) else key
    return found if found.null_count() == key.null_count() else key


def _stack(frames: list[pl.DataFrame], header: Header, files: list[str]) -> pl.DataFrame:
    filled = [frame for frame in frames if frame.height] or frames[:1]
    for key in header.keys:
        kinds = {_kind(f.schema[key]): f[FILE][:1] for f in filled if f.schema[key] != pl.Null}
        if len(kinds) > 1:
            found = (
                f"{k} in {'a frame' if n[0] is None else files[n[0]]}" for k, n in kinds.items()
            )
            raise ValueError(
                f"the states differ in the type of key {key!r}: {', '.join(found)}; cast it to one."
                " In a text file, one cell that is no date makes its column text"
            )
    as_text = [
        column_named(name).cast(pl.String)
        for name in filled[0].columns
        if len(dtypes := {frame.schema[name] for frame in filled}) > 1 and any(map(is_text, dtypes))
    ]
    return pl.concat([frame.with_columns(as_text) for frame in filled], how="vertical_relaxed")


def _kind(dtype: pl.DataType) -> str:
    """Keys of one kind can be merged without changing what they mean."""
    if dtype.is_integer():
        return "integer"
    if isinstance(dtype, pl.Datetime):
        return f"Datetime in zone {dtype.time_zone}"
    return "text" if is_text(dtype) else str(dtype.base_type() if dtype == pl.Duration else dtype)
