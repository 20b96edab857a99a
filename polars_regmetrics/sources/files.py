"""Files, globs and folders as one LazyFrame."""

import contextlib
import copy
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from polars_regmetrics.columns import column_named
from polars_regmetrics.progress import counted
from polars_regmetrics.sources import from_pandas, paths
from polars_regmetrics.sources.batches import Batches
from polars_regmetrics.sources.content import Spool
from polars_regmetrics.sources.formats import TEXT, OpenFile, naming
from polars_regmetrics.sources.options import Options
from polars_regmetrics.sources.paths import File
from polars_regmetrics.sources.stacking import Part, common_schema, stacked
from polars_regmetrics.sources.text.table import TextTable
from polars_regmetrics.sources.wanted import EVERYTHING, Wanted

_REQUESTS_AT_ONCE = 16


class Files:
    def __init__(self, files: Sequence[File], options: Options) -> None:
        self.files, self.options = files, dataclasses.replace(options, are_for_many=len(files) > 1)
        self.key_types = _key_types(files)
        self._opened: list[OpenFile] | None = None
        self._first: Part | None = None

    @classmethod
    def find(cls, patterns: object, options: Options | None = None) -> Files:
        options = options or Options()
        return cls(paths.find(patterns, options), options)

    @property
    def has_text(self) -> bool:
        return any(file.format in (*TEXT, None) for file in self.files)

    def each(self) -> list[Files]:
        """Each file alone, but still read as one of these."""
        singles = [copy.copy(self) for _ in self.files]
        for single, file in zip(singles, self.files, strict=True):
            single.files = [file]
            single._opened, single._first = None, None
        return singles

    def scan(self, wanted: Wanted = EVERYTHING, schema: pl.Schema | None = None) -> pl.LazyFrame:
        """`schema` is that of all the files, where these are only some."""
        parts = self._parts(wanted)
        self._first = parts[0]
        return stacked(parts, schema or common_schema(parts, wanted))

    def date_columns(self) -> list[str]:
        """Those of the first file, wanted or not, once it has been scanned."""
        assert self._opened is not None
        assert self._first is not None
        if isinstance(source := self._first.source, TextTable):
            stored = source.date_columns()
        else:
            own = self._opened[0]
            schema = own.batches().schema if own.needs_arrow else own.scan().collect_schema()
            stored = [name for name, dtype in schema.items() if dtype in (pl.Date, pl.Datetime)]
        return [*stored, *(key for key, dtype in self.key_types.items() if dtype == pl.Date)]

    def _parts(self, wanted: Wanted) -> list[Part]:
        """Neighbours that are alike become one part, which Polars reads faster."""
        if self._opened is None:  # once, since a pipe cannot be opened again
            spool = Spool()
            self._opened = [_open(file, self.options, spool) for file in self.files]

        def kind(file: File, own: OpenFile) -> tuple[object, File, OpenFile]:
            with naming(file.path):
                if own.format not in ("parquet", "ipc") or not own.is_in_place or own.needs_arrow:
                    return file.path, file, own
                schema = own.scan().collect_schema()
                notes = from_pandas.notes_of(own) if own.format == "parquet" else None
                is_alone = notes is not None and notes.are_for_one_file
                return file.path if is_alone else (own.format, file.keys, schema, notes), file, own

        parts = []
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            each = pool.map if paths.is_url(self.files[0].path) else map
            kinds = each(kind, counted(self.files, "Opening file"), self._opened)
            for _, run in itertools.groupby(kinds, key=lambda entry: entry[0]):
                (_, file, own), *others = run
                with naming(own.name):
                    parts.append(
                        self._part(file, own, [other.path for _, other, _ in others], wanted)
                    )
        return parts

    def _part(self, file: File, own: OpenFile, alike: list[str], wanted: Wanted) -> Part:
        keys = {key: text for key, text in file.keys.items() if wanted.rest or key in wanted.names}
        stored = wanted.without(keys)

        def with_keys(header: Sequence[str]) -> Wanted:
            return stored._replace(labels=[*stored.labels, *(key for key in keys if key in header)])

        source: pl.LazyFrame | Batches | TextTable
        if own.format in TEXT:
            text = own.as_delimited(stored)
            source = TextTable(text, with_keys(text.layout.header))
        else:
            rows = own.batches().scan(is_file=True) if own.needs_arrow else own.scan(alike)
            if own.format == "parquet" and (notes := from_pandas.notes_of(own)):
                rows = notes.restore(rows, own, wanted)
            header = rows.collect_schema().names()
            labels = [*map(str, range(len(header)))] if self.options.no_header else header
            places = with_keys(header).places(labels, own.name)
            source = rows.select(column_named(header[p]).alias(name) for name, p in places.items())
        in_file = Part(own.name, source)
        for key in keys.keys() & in_file.schema.keys():
            _check_agrees(in_file.column(key), key, keys.pop(key), own.name)
        typed = [
            _typed(pl.Series(k, [text], pl.String), self.key_types[k]) for k, text in keys.items()
        ]
        return Part(own.name, source, typed) if typed else in_file


def _open(file: File, options: Options, spool: Spool) -> OpenFile:
    with naming(file.path):
        return OpenFile(file, options, spool)


@contextlib.contextmanager
def naming_damage(patterns: object, options: Options | None = None) -> Iterator[None]:
    """If Polars fails in the middle of a query, find the file that it cannot read."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        for one in [] if isinstance(error, ValueError) else Files.find(patterns, options).each():
            if one.files[0].format in ("parquet", "ipc"):
                with naming(one.files[0].path):
                    one.scan().select(pl.all().hash().max()).collect()
        raise


def _check_agrees(rows: pl.LazyFrame, key: str, folder: str | None, file: str) -> None:
    """Some writers store a key in the file as well as in the folder's name."""
    stored = rows.select(column_named(key).unique()).head(2).collect().to_series()
    for value, text in zip(stored, stored.cast(pl.String), strict=True):
        if (folder or "") not in (text or "", str(value)):
            raise ValueError(
                f"{file} has a column {key!r} that holds {value!r}, but lies in a folder that says"
                f" {key}={folder}; rename the one that is wrong"
            )


def _typed(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    return text.str.to_date("%F") if dtype == pl.Date else text.cast(dtype)


def _key_types(files: Sequence[File]) -> pl.Schema:
    """Integers or dates only where that keeps every value as written."""
    types = pl.Schema()
    for key in dict.fromkeys(*file.keys for file in files):
        text = pl.Series([file.keys.get(key) for file in files], dtype=pl.String)
        typed = (text.cast(pl.Int64, strict=False), text.str.to_date("%F", strict=False))
        types[key] = next((t.dtype for t in typed if t.cast(pl.String).equals(text)), pl.String())
    return types
