"""Arrow tables, datasets and streams, from whichever library."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source


def scan_arrow(data: Any, wanted: Collection[str] | None) -> pl.LazyFrame:
    def in_use(names: list[Any], others: Collection[str] = ()) -> list[Any]:
        # If one is missing, all are kept, so that the error can suggest the nearest.
        if not wanted or not set(wanted) <= {*map(str, names), *others}:
            return names
        return [name for name in names if str(name) in wanted]

    def fields(schema: Any) -> Any:
        return pa.schema([schema.field(name) for name in in_use(schema.names)])

    library = type(data).__module__.lstrip("_").partition(".")[0]
    if library == "pandas" and hasattr(data, "columns"):
        data = pa.table(data[in_use(list(data.columns), data.index.names)])
    if isinstance(data, pa.Table | pa.RecordBatch):
        return pl.DataFrame(data.select(in_use(data.schema.names))).lazy()
    if library == "duckdb" and hasattr(data, "project"):
        quoted = ('"' + name.replace('"', '""') + '"' for name in in_use(data.columns))
        reader = pa.RecordBatchReader.from_stream(data.project(", ".join(quoted)))
        return _scan_batches(reader.schema, lambda _: iter(reader))
    if hasattr(data, "scanner"):
        return _scan_batches(
            fields(data.schema), lambda columns: data.scanner(columns=columns).to_batches()
        )
    if hasattr(data, "__arrow_c_stream__"):
        reader = pa.RecordBatchReader.from_stream(data)
        return _scan_batches(fields(reader.schema), lambda _: _unread(reader))
    raise TypeError(
        "data must be a Polars frame, an Arrow table, dataset or stream, or a path to Parquet or"
        f" Arrow IPC files, not {type(data).__name__}"
    )


def _unread(reader: Any) -> Iterator[Any]:
    first = next(iter(reader), None)
    if first is None:
        raise ValueError(
            "the Arrow stream gave no batches: a stream can be read only once, so open it again"
        )
    yield first
    yield from reader


def _scan_batches(schema: Any, batches: Callable[[Any], Iterator[Any]]) -> pl.LazyFrame:
    """Nothing is read before the query runs, so a refused call leaves a stream as it was."""
    started = False

    def read(
        columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        nonlocal started
        if started:  # two readers would split the batches between them
            raise RuntimeError("a plan tried to read an Arrow stream twice")
        started = True
        columns = columns or schema.names
        for batch in batches(columns):
            frame = pl.DataFrame(batch.select(columns))
            if n_rows is not None:
                frame = frame.head(n_rows)
                n_rows -= frame.height
            yield frame if predicate is None else frame.filter(predicate)
            if n_rows == 0:
                return

    return register_io_source(read, schema=pl.DataFrame(schema.empty_table()).schema)
