"""Arrow tables, datasets and streams, from whichever library."""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import polars as pl
import pyarrow as pa

from polars_regmetrics.sources.arrow_types import frame_of, frames_of, schema_of
from polars_regmetrics.sources.batches import Batches
from polars_regmetrics.sources.wanted import Wanted


def scan_arrow(data: Any, wanted: Wanted) -> pl.LazyFrame:
    def in_use(names: list[str]) -> list[str]:
        # If one is missing, all are kept, so that the error can suggest the nearest.
        if wanted.rest or not wanted.names or not {*wanted.names} <= {*names}:
            return names
        return [name for name in names if name in wanted.names]

    def fields(schema: Any) -> Any:
        return pa.schema([schema.field(name) for name in in_use(schema.names)])

    library = type(data).__module__.lstrip("_").partition(".")[0]
    if isinstance(data, pa.Table | pa.RecordBatch):
        return frame_of(data.select(in_use(data.schema.names))).lazy()
    if library == "duckdb" and hasattr(data, "project"):
        # DuckDB closes a result when its connection runs another query, so it is opened last.
        schema = pa.table(_projected(data, in_use(data.columns)).limit(0)).schema
        return _scan(
            schema, lambda names: pa.RecordBatchReader.from_stream(_projected(data, names))
        )
    if hasattr(data, "scanner"):
        return _scan(fields(data.schema), lambda names: data.scanner(columns=names).to_batches())
    if hasattr(data, "__arrow_c_stream__"):
        reader = pa.RecordBatchReader.from_stream(data)
        untouched = [reader]
        return _scan(fields(reader.schema), lambda _: _unread(untouched.pop() if untouched else []))
    raise TypeError(
        "data must be a Polars or pandas frame, an Arrow table, dataset or stream, or a path,"
        f" not {type(data).__name__}"
    )


def _projected(relation: Any, names: list[str]) -> Any:
    return relation.project(", ".join('"' + name.replace('"', '""') + '"' for name in names))


def _unread(reader: Iterable[Any]) -> Iterator[Any]:
    first = next(iter(reader), None)
    if first is None:
        raise ValueError(
            "the Arrow stream gave no batches: a stream can be read only once, so open it again"
        )
    yield first
    yield from reader


def _scan(schema: Any, batches: Callable[[list[str]], Iterable[Any]]) -> pl.LazyFrame:
    """Nothing is read before the query runs, so a refused call leaves a stream as it was."""
    reading = threading.Lock()

    def read(columns: list[str]) -> Iterator[pl.DataFrame]:
        if not reading.acquire(blocking=False):
            raise RuntimeError("a plan tried to read an Arrow stream twice at once")
        try:
            yield from frames_of(batches(columns), columns)
        finally:
            reading.release()

    return Batches(schema_of(schema), read).scan(is_file=False)
