"""Arrow tables, datasets and streams, from whichever library."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl
import pyarrow as pa

from polars_regmetrics.sources.batches import scan_batches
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
        return pl.DataFrame(data.select(in_use(data.schema.names))).lazy()
    if library == "duckdb" and hasattr(data, "project"):
        quoted = ('"' + name.replace('"', '""') + '"' for name in in_use(data.columns))
        reader = pa.RecordBatchReader.from_stream(data.project(", ".join(quoted)))
        return _scan_once(reader.schema, lambda _: iter(reader))
    if hasattr(data, "scanner"):
        return _scan_once(
            fields(data.schema), lambda columns: data.scanner(columns=columns).to_batches()
        )
    if hasattr(data, "__arrow_c_stream__"):
        reader = pa.RecordBatchReader.from_stream(data)
        return _scan_once(fields(reader.schema), lambda _: _unread(reader))
    raise TypeError(
        "data must be a Polars or pandas frame, an Arrow table, dataset or stream, or a path,"
        f" not {type(data).__name__}"
    )


def _unread(reader: Any) -> Iterator[Any]:
    first = next(iter(reader), None)
    if first is None:
        raise ValueError(
            "the Arrow stream gave no batches: a stream can be read only once, so open it again"
        )
    yield first
    yield from reader


def _scan_once(schema: Any, batches: Callable[[Any], Iterator[Any]]) -> pl.LazyFrame:
    """Nothing is read before the query runs, so a refused call leaves a stream as it was."""
    started = False

    def read(columns: list[str]) -> Iterator[pl.DataFrame]:
        nonlocal started
        if started:  # two readers would split the batches between them
            raise RuntimeError("a plan tried to read an Arrow stream twice")
        started = True
        return (pl.DataFrame(batch.select(columns)) for batch in batches(columns))

    return scan_batches(pl.DataFrame(schema.empty_table()).schema, read, is_file=False)
