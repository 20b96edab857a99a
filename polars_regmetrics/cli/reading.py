"""The rows of the files on the command line, whatever their format."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

import polars as pl

from polars_regmetrics.cli.cells import Cells
from polars_regmetrics.cli.columns import Wanted
from polars_regmetrics.cli.delimited import Delimited
from polars_regmetrics.cli.workbook import sheet_as_csv
from polars_regmetrics.sources.files import FORMATS, Files, expand
from polars_regmetrics.tables.request import column_named

T = TypeVar("T")

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1": "ipc",
    b"\xff\xff\xff\xff": "stream",
    b"PK\x03\x04": "xlsx",
}
_SUFFIXES = {**FORMATS, ".xlsx": "xlsx", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_COMPRESSED = (".gz", ".bz2", ".zst")


class Reading(NamedTuple):
    """The flags that settle how a file is read."""

    no_header: bool
    separator: str | None
    decimal: str | None
    encoding: str
    sheet: str | None


def with_rows(
    patterns: Sequence[str], wanted: Wanted, reading: Reading, work: Callable[[pl.LazyFrame], T]
) -> T:
    """Run `work` on the wanted columns of all the files.

    Most text files are plain, so Polars first gets to read them as they are. If it meets
    anything else, every cell is checked and the work starts again.
    """
    with tempfile.TemporaryDirectory() as scratch:
        opener = _Opener(wanted, reading, Path(scratch))
        sources = opener.open_all(patterns)
        if any(isinstance(source, Delimited) and source.looks_plain for source in sources):
            try:
                return work(_stacked([_rows(source, trusting=True) for source in sources], wanted))
            except pl.exceptions.PolarsError:
                pass
        return work(_stacked([_rows(source, trusting=False) for source in sources], wanted))


def _rows(source: pl.LazyFrame | Delimited, *, trusting: bool) -> pl.LazyFrame:
    if isinstance(source, pl.LazyFrame):
        return source
    return source.plain() if trusting and source.looks_plain else source.checked()


def _stacked(frames: list[pl.LazyFrame], wanted: Wanted) -> pl.LazyFrame:
    schemas = [frame.collect_schema() for frame in frames]
    if all(schema == schemas[0] for schema in schemas):
        return pl.concat(frames)
    if odd := [name for schema in schemas for name in set(schema) ^ set(schemas[0])]:
        raise ValueError(f"only some of the files have the column {odd[0]!r}; pass --features")
    mixed = [key for key in wanted.keys if len({schema[key] for schema in schemas}) > 1]
    as_text = [column_named(key).cast(pl.String) for key in dict.fromkeys(mixed)]
    return pl.concat([frame.with_columns(as_text) for frame in frames], how="diagonal_relaxed")


class _Opener:
    def __init__(self, wanted: Wanted, reading: Reading, scratch: Path) -> None:
        self._wanted, self._reading, self._scratch = wanted, reading, scratch

    def open_all(self, patterns: Sequence[str]) -> list[pl.LazyFrame | Delimited]:
        named = [pattern for pattern in patterns if pattern != "-"]
        for pattern in named:
            if "://" in pattern:
                raise ValueError(f"{pattern} is not a local file; download it first")
        paths = expand(named) if named else []
        formats = {FORMATS.get(Path(path).suffix.lower()) for path in paths}
        sources = [
            self._open(path, path) for path in paths if formats not in ({"parquet"}, {"ipc"})
        ]
        if paths and not sources:  # together, so that Hive folders give their keys
            files = Files.find(named[0] if len(named) == 1 else named)
            sources = [self._typed(files._replace(paths=[path]).scan, path) for path in paths]
        if "-" in patterns:
            sources.append(self._open(self._copy(sys.stdin.buffer), "standard input"))
        return sources

    def _open(self, path: str, name: str) -> pl.LazyFrame | Delimited:
        suffix = Path(path).suffix.lower()
        if suffix in _COMPRESSED:
            import pyarrow

            with pyarrow.input_stream(path) as unpacked:
                path, suffix = self._copy(unpacked), Path(Path(path).stem).suffix.lower()
        elif not os.path.isfile(path):  # a pipe can be read only once
            with open(path, "rb") as pipe:
                path = self._copy(pipe)
        with open(path, "rb") as file:
            start = file.read(8)
        if start.startswith(b"\xd0\xcf\x11\xe0"):
            raise ValueError(f"{name} is an old or encrypted workbook; save it as .xlsx or .csv")
        signed = (kind for signature, kind in _SIGNATURES.items() if start.startswith(signature))
        match kind := next(signed, _SUFFIXES.get(suffix)):
            case "parquet" | "ipc":
                return self._typed(Files([path], kind, None).scan, name)
            case "stream":
                return self._typed(lambda: pl.read_ipc_stream(path).lazy(), name)
            case "xlsx":
                text = sheet_as_csv(path, name, self._wanted, self._reading.sheet, self._new_file())
                return self._delimited(text, name, ",")
        return self._text(self._in_utf8(path, name), name)

    def _text(self, path: str, name: str) -> pl.LazyFrame | Delimited:
        with open(path, "rb") as file:
            start = file.read(4096).removeprefix(b"\xef\xbb\xbf")
        squeezed = b"".join(start.split())
        if squeezed.startswith(b"[{"):
            return self._typed(lambda: pl.read_json(path, infer_schema_length=None).lazy(), name)
        if squeezed.startswith(b'{"'):
            return self._json_lines(path, name)
        return self._delimited(path, name, self._reading.separator)

    def _delimited(self, path: str, name: str, separator: str | None) -> Delimited:
        reading = self._reading
        return Delimited(
            path,
            name,
            self._wanted,
            separator,
            reading.decimal,
            not reading.no_header,
            self._new_file,
        )

    def _json_lines(self, path: str, name: str) -> pl.LazyFrame:
        """Values are read as text, since a key may be a number in one line and text in the next."""
        with (
            open(path, encoding="utf-8-sig") as lines,
            open(flat := self._new_file(), "w", encoding="utf-8") as copy,
        ):
            shutil.copyfileobj(lines, copy)
        try:
            header = pl.scan_ndjson(flat, infer_schema_length=None).collect_schema().names()
        except pl.exceptions.PolarsError as error:
            raise ValueError(f"cannot read {name} as JSON Lines: {error}") from error
        places = self._wanted.positions(header, name)
        text = pl.scan_ndjson(
            flat, schema=dict.fromkeys((header[p] for p in places.values()), pl.String)
        )
        rows = text.select(
            column_named(header[place]).alias(str(place)) for place in set(places.values())
        )
        return Cells(rows, places, self._wanted, name, first_row=1).checked(
            self._reading.decimal, likely="."
        )

    def _typed(self, scan: Callable[[], pl.LazyFrame], name: str) -> pl.LazyFrame:
        try:
            frame = scan()
            header = frame.collect_schema().names()
        except pl.exceptions.PolarsError as error:
            raise ValueError(f"cannot read {name}: {str(error).splitlines()[0]}") from error
        labels = [str(place) for place in range(len(header))] if self._reading.no_header else header
        places = self._wanted.positions(labels, name)
        return frame.select(
            column_named(header[place]).alias(label) for label, place in places.items()
        )

    def _in_utf8(self, path: str, name: str) -> str:
        encoding = self._reading.encoding
        if encoding.lower().replace("_", "-") in ("utf-8", "utf8"):
            return path
        try:
            with (
                open(path, encoding=encoding, newline="") as text,
                open(copy := self._new_file(), "w", encoding="utf-8", newline="") as converted,
            ):
                shutil.copyfileobj(text, converted)
        except (UnicodeError, LookupError) as error:
            raise ValueError(f"cannot read {name} with --encoding {encoding}: {error}") from error
        return copy

    def _copy(self, stream: IO[bytes]) -> str:
        with open(path := self._new_file(), "wb") as copy:
            shutil.copyfileobj(stream, copy)
        return path

    def _new_file(self) -> str:
        descriptor, path = tempfile.mkstemp(dir=self._scratch)
        os.close(descriptor)
        return path
