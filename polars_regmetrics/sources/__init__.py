"""Frames, Arrow objects and files as a LazyFrame."""

import os
from collections.abc import Collection, Sequence
from typing import Any, Protocol, TypeAlias

import polars as pl

from polars_regmetrics.sources.files import Files


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ArrowDataset(Protocol):
    def scanner(self) -> Any: ...


Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
EagerData: TypeAlias = pl.DataFrame | Paths | ArrowStream | ArrowDataset
Data: TypeAlias = pl.LazyFrame | EagerData


def scan(data: object, wanted: Collection[str] | None = None) -> pl.LazyFrame:
    """A LazyFrame with at least the `wanted` columns. It may be good for one read only."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy()
    if isinstance(data, str | os.PathLike | list | tuple):
        return Files.find(data).scan()
    from polars_regmetrics.sources.arrow import scan_arrow

    return scan_arrow(data, wanted)


def is_in_memory(data: object) -> bool:
    """Whether reading the data again is cheap and gives the same rows. Only tables have a shape."""
    return hasattr(type(data), "shape") and hasattr(type(data), "equals")


def can_reread(rows: pl.LazyFrame) -> bool:
    """Whether a query reads only files and frames. Rows that come from Python may be a stream."""
    return "PYTHON" not in rows.explain(optimized=False)


def rereadable(data: Data) -> Data:
    """The data in a form that several calls can read. A stream is read into memory."""
    is_query = hasattr(data, "scanner") or hasattr(data, "project")  # Arrow's and DuckDB's
    if is_query or is_in_memory(data) or can_reread(rows := scan(data)):
        return data
    return rows.collect()
