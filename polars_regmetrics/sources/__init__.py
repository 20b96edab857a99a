"""Frames, Arrow objects and files as a LazyFrame."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import polars as pl

from polars_regmetrics.sources.batches import can_reread
from polars_regmetrics.sources.files import Files
from polars_regmetrics.sources.from_pandas import is_pandas, scan_pandas
from polars_regmetrics.sources.options import Options
from polars_regmetrics.sources.parts import Parts
from polars_regmetrics.sources.roles import in_roles, remembering
from polars_regmetrics.sources.wanted import EVERYTHING, Wanted
lazy from polars_regmetrics.sources.arrow import scan_arrow


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ArrowDataset(Protocol):
    def scanner(self) -> Any: ...


type Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
type EagerData = pl.DataFrame | Paths | ArrowStream | ArrowDataset | Parts
type Data = pl.LazyFrame | EagerData


def scan(
    source: Data,
    *,
    columns: str | Sequence[str] | None = None,
    text: str | Sequence[str] = (),
    no_header: bool = False,
    separator: str | None = None,
    quote: str = '"',
    comment: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
    footer: int | None = None,
    sheet: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> pl.LazyFrame:
    """Read files as the tables and the command line do, with options for those that are unclear.

    Each column of a text file becomes numbers, Booleans, dates or text, going by its cells. A cell
    that then does not fit is an error that names its row.

    Parameters
    ----------
    source
        A path, glob, folder or URL, a list of those, or any other data that `evaluate` takes.
    columns
        The columns to read, by default all. They also tell which line is the header.
    text
        Columns that stay text, although they look like numbers or dates.
    no_header
        Name the columns by position, from "0".
    separator, decimal, encoding
        The character between cells, the decimal mark "." or ",", and such as "cp1252".
    quote, comment
        The mark around cells, or "" for none, and the text with which a comment's line begins.
    date_format
        How dates are written, such as "%d/%m/%Y". A time of day may follow.
    footer
        The number of lines to leave out at the end, blank ones aside. With 0, even a total
        counts as a row.
    sheet
        The workbook's sheet; by default the first visible one with the columns.
    storage_options
        How to reach an object store, as in Polars.

    Examples
    --------
    >>> with open("sales.csv", "w") as file:
    ...     print("store;y;pred", "007;1.200;1.150", "12;300;", sep="\\n", file=file)
    >>> rm.scan("sales.csv", decimal=",").collect().rows()
    [('007', 1200.0, 1150.0), ('12', 300.0, None)]
    """
    options = Options(
        no_header,
        separator,
        decimal,
        date_format,
        encoding,
        footer,
        sheet,
        text,
        storage_options,
        comment,
        quote,
    )
    names = [columns] if isinstance(columns, str) else columns
    wanted = Wanted(either=names) if names else EVERYTHING
    if is_path(source):
        files = Files.find(source, options)
        return remembering(files.scan, wanted) if files.has_text else files.scan(wanted)
    if options != Options():
        raise TypeError(f"the options of scan are for files, not for a {type(source).__name__}")
    rows = rows_of(source, wanted)
    return rows.select(pl.selectors.by_name(names)) if names else rows


def rows_of(data: object, wanted: Wanted = EVERYTHING) -> pl.LazyFrame:
    """A LazyFrame with at least the wanted columns. It may be good for one read only."""
    if isinstance(data, pl.LazyFrame):
        return in_roles(data, wanted)
    if isinstance(data, pl.DataFrame):
        return data.lazy()
    if is_path(data):
        return Files.find(data).scan(wanted)
    if isinstance(data, Parts):
        return data.open(wanted)
    if is_pandas(data):
        return scan_pandas(data, wanted)
    return scan_arrow(data, wanted)


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike | list | tuple)


def is_in_memory(data: object) -> bool:
    """Whether reading the data again is cheap and gives the same rows. Only tables have a shape."""
    return hasattr(type(data), "shape") and hasattr(type(data), "equals")


def rereadable(data: Data, wanted: Wanted) -> Data:
    """The data in a form that several calls can read. A stream is read into memory."""
    is_query = hasattr(data, "scanner") or hasattr(data, "project")  # Arrow's and DuckDB's
    if is_query or is_in_memory(data):
        return data
    rows = rows_of(data, wanted)
    return rows if can_reread(rows) else rows.collect()
