"""The rows of the files on the command line, whatever their format."""

import contextlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, TypeVar

import polars as pl

from polars_regmetrics.cli.columns import Wanted
from polars_regmetrics.cli.delimited import Delimited, Reading
from polars_regmetrics.cli.json_lines import scan_records
from polars_regmetrics.cli.text import lines_of, to_utf8
from polars_regmetrics.cli.workbook import sheet_as_csv
from polars_regmetrics.columns import column_named
from polars_regmetrics.sources.files import FORMATS, Files, expand

T = TypeVar("T")

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1": "ipc",
    b"\xff\xff\xff\xff": "stream",
    b"PK\x03\x04": "xlsx",
}
_SUFFIXES = {**FORMATS, ".xlsx": "xlsx", **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json")}
_COMPRESSED = (".gz", ".bz2", ".zst")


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
        if any(isinstance(s, Delimited) and s.plain_decimal for s in sources.values()):
            with contextlib.suppress(pl.exceptions.PolarsError):
                return work(_stacked([_rows(s, trusting=True) for s in sources.values()], wanted))
        frames = {name: _rows(source, trusting=False) for name, source in sources.items()}
        try:
            return work(_stacked(list(frames.values()), wanted))
        except pl.exceptions.PolarsError:  # Polars does not say which file is damaged
            for name, frame in frames.items():
                with _blaming(name):
                    frame.select(pl.all().hash().max()).collect()
            raise


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"cannot read {name}: {str(error).splitlines()[0]}") from error


def _rows(source: pl.LazyFrame | Delimited, *, trusting: bool) -> pl.LazyFrame:
    if isinstance(source, pl.LazyFrame):
        return source
    if trusting and source.plain_decimal:
        return source.plain(source.plain_decimal)
    return source.checked()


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

    def open_all(self, patterns: Sequence[str]) -> dict[str, pl.LazyFrame | Delimited]:
        named = [pattern for pattern in patterns if pattern != "-"]
        for pattern in named:
            if "://" in pattern:
                raise ValueError(f"{pattern} is not a local file; download it first")
        paths = expand(named) if named else []
        formats = {FORMATS.get(Path(path).suffix.lower()) for path in paths}
        if formats in ({"parquet"}, {"ipc"}):  # found together, so that Hive folders give keys
            files = Files.find(named[0] if len(named) == 1 else named)
            sources: dict[str, pl.LazyFrame | Delimited] = {
                path: self._typed(files._replace(paths=[path]).scan, path) for path in paths
            }
        else:
            sources = {path: self._open(path, path) for path in paths}
        if "-" in patterns:
            sources["-"] = self._open(self._copy(sys.stdin.buffer), "standard input")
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
                reading = self._reading._replace(separator=",")
                return Delimited(text, name, self._wanted, reading, self._new_file)
        if encoding := self._reading.encoding:
            path = to_utf8(path, name, encoding, self._new_file())
        first = next((line for line in lines_of(path, name) if line.strip()), "")
        if kind == "json" or re.match(r'\s*(\{\s*"|\[\s*(\{|$))', first):
            return scan_records(path, name, self._wanted, self._reading.decimal, self._new_file)
        return Delimited(path, name, self._wanted, self._reading, self._new_file)

    def _typed(self, scan: Callable[[], pl.LazyFrame], name: str) -> pl.LazyFrame:
        with _blaming(name):
            frame = scan()
            header = frame.collect_schema().names()
        labels = [str(place) for place in range(len(header))] if self._reading.no_header else header
        places = self._wanted.positions(labels, name)
        return frame.select(
            column_named(header[place]).alias(label) for label, place in places.items()
        )

    def _copy(self, stream: IO[bytes]) -> str:
        with open(path := self._new_file(), "wb") as copy:
            shutil.copyfileobj(stream, copy)
        return path

    def _new_file(self) -> str:
        descriptor, path = tempfile.mkstemp(dir=self._scratch)
        os.close(descriptor)
        return path
