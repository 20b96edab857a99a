"""One file of any format as a LazyFrame."""

import contextlib
import dataclasses
import functools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl
lazy import pyarrow.ipc
lazy import pyarrow.parquet

from polars_regmetrics.checks import import_extra
from polars_regmetrics.sources import content
from polars_regmetrics.sources.arrow_types import frames_of, is_lacking, schema_of
from polars_regmetrics.sources.batches import Batches
from polars_regmetrics.sources.content import Content, Spool
from polars_regmetrics.sources.options import Options
from polars_regmetrics.sources.paths import COMPRESSED, STANDARD_INPUT, File, is_url
from polars_regmetrics.sources.text.delimited import Delimited
from polars_regmetrics.sources.text.footer import find_end
from polars_regmetrics.sources.text.layout import find_layout
from polars_regmetrics.sources.text.records import records_as_csv
from polars_regmetrics.sources.text.workbook import sheet_as_csv
from polars_regmetrics.sources.wanted import Wanted

TEXT = ("csv", "json", "xlsx")
_SIGNATURES = frozendict(
    {
        b"PAR1": "parquet",
        b"ARROW1": "ipc",
        b"\xff\xff\xff\xff": "stream",
        b"PK\x03\x04": "xlsx",
        b"\xd0\xcf\x11\xe0": "xls",
    }
)


class UnreadableFileError(OSError, ValueError):
    """A file is damaged, or out of reach."""


@contextlib.contextmanager
def naming(path: str) -> Iterator[None]:
    """Polars does not say which file it could not read."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if isinstance(error, ValueError | FileNotFoundError):
            raise
        raise UnreadableFileError(f"cannot read {path}: {str(error).splitlines()[0]}") from error


class OpenFile:
    """A file whose format is known. A local one shows it by its first bytes."""

    def __init__(self, file: File, options: Options, spool: Spool) -> None:
        self.path, self._options, self._spool = file.path, options, spool
        self.name = "standard input" if file.path == STANDARD_INPUT else file.path
        self.is_compressed = file.path.lower().endswith(COMPRESSED)
        self.format = file.format or ("parquet" if is_url(file.path) else "csv")
        self.is_in_place = is_url(file.path) or self.format == "delta"
        if not self.is_in_place:
            self.is_in_place = os.path.isfile(file.path) and not self.is_compressed
            start = self._content.read(0, 8)
            signed = (kind for mark, kind in _SIGNATURES.items() if start.startswith(mark))
            self.format = next(signed, self.format)
        if file.path.lower().endswith((".zip", ".xz", ".7z")):
            raise ValueError(f"{self.name} is packed; unpack it, or use .gz, .bz2 or .zst")
        if self.format == "xls":
            raise ValueError(
                f"{self.name} is an old or encrypted workbook; save it as .xlsx or .csv"
            )

    @property
    def source(self) -> Any:
        """What to give to a reader of Parquet or Arrow."""
        return self.path if self.is_in_place else self._content.read(0, self._content.size)

    @property
    def storage_options(self) -> dict[str, Any] | None:
        return dict(self._options.storage_options or {}) or None if is_url(self.path) else None

    @functools.cached_property
    def needs_arrow(self) -> bool:
        """Whether Polars cannot scan it: it is a stream, or has a type that Polars lacks."""
        if self.format not in ("parquet", "ipc") or is_url(self.path):
            return self.format == "stream"
        with self._by_arrow() as (schema, _):
            # Arrow gives Parquet's intervals as twelve bytes.
            return any(is_lacking(dtype) or dtype == pyarrow.binary(12) for dtype in schema.types)

    def batches(self) -> Batches:
        def read(columns: list[str]) -> Iterator[pl.DataFrame]:
            with self._by_arrow(columns) as (_, batches):
                yield from frames_of(batches, columns)

        with self._by_arrow() as (schema, _):
            return Batches(schema_of(schema), read)

    def scan(self, alike: Sequence[str] = ()) -> pl.LazyFrame:
        """A format with types of its own, together with any files `alike` in format and schema."""
        if self.format == "delta":
            import_extra("deltalake", "delta")
            return pl.scan_delta(self.path, storage_options=self.storage_options)
        scan: Any = pl.scan_ipc if self.format == "ipc" else pl.scan_parquet
        rows: pl.LazyFrame = scan(
            [self.source, *alike],
            glob=False,
            hive_partitioning=False,
            storage_options=self.storage_options,
        )
        return rows

    def as_delimited(self, wanted: Wanted) -> Delimited:
        text, options, spool = self._content, self._options, self._spool
        if self.format == "xlsx":
            text = spool.keep(self.name, sheet_as_csv(text, wanted, options.sheet))
            options = dataclasses.replace(options, separator="\t", quote='"')
        elif options.encoding:
            text = spool.keep(self.name, content.as_utf8(text, options.encoding))
        start = text.read(0, content.SAMPLE_BYTES)
        returns, feeds = start.count(b"\r"), start.count(b"\n")
        if returns > 2 * feeds + 1 or (returns and not feeds):  # line ends of an old Mac
            text = spool.keep(self.name, (chunk.replace(b"\r", b"\n") for chunk in text.chunks()))
        is_json = self.format == "json" or start.lstrip(b"\xef\xbb\xbf[ \t\r\n").startswith(b'{"')
        if is_json and self.format != "xlsx":
            rows = records_as_csv(text, wanted, options, spool)
            return rows._replace(end=find_end(rows.content, rows.layout, options))
        layout = find_layout(text, wanted, options)
        return Delimited(text, layout, find_end(text, layout, options), options)

    @functools.cached_property
    def _content(self) -> Content:
        if self.path == STANDARD_INPUT:
            return self._spool.keep(self.name, content.chunks_of(sys.stdin.buffer))
        if is_url(self.path):
            return self._spool.keep(self.name, self._download())
        if self.is_compressed:
            return self._spool.keep(self.name, content.unpacked(self.path))
        if os.path.isfile(self.path):
            return content.of_file(self.path)
        with open(self.path, "rb") as pipe:  # which can be read only once
            return self._spool.keep(self.name, content.chunks_of(pipe))

    def _download(self) -> Iterator[bytes]:
        if self.format == "xlsx" or self._options.encoding or self.path.endswith(".bz2"):
            raise ValueError(
                f"{self.name} is remote, where only Parquet, Arrow and UTF-8 text can be read;"
                " download it first"
            )
        lines = pl.scan_lines(self.path, glob=False, storage_options=self.storage_options)
        for batch in lines.collect_batches():
            yield batch.write_csv(include_header=False, quote_style="never").encode()

    @contextlib.contextmanager
    def _by_arrow(self, columns: list[str] | None = None) -> Iterator[tuple[Any, Iterable[Any]]]:
        """The schema, and the batches if they are asked for."""
        source = self.source
        try:
            with (pyarrow.OSFile if self.is_in_place else pyarrow.BufferReader)(source) as file:
                if self.format == "parquet":
                    table = pyarrow.parquet.ParquetFile(file)
                    yield table.schema_arrow, table.iter_batches(columns=columns) if columns else ()
                elif self.format == "ipc":
                    table = pyarrow.ipc.open_file(file)
                    yield table.schema, map(table.get_batch, range(table.num_record_batches))
                else:
                    yield (table := pyarrow.ipc.open_stream(file)).schema, table
        except pyarrow.ArrowInvalid as error:
            raise UnreadableFileError(f"cannot read {self.name}: {error}") from error
