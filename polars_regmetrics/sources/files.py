"""Files, globs and folders as one LazyFrame."""

import contextlib
import copy
import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from polars_regmetrics.columns import column_named
from polars_regmetrics.sources import from_pandas, paths
from polars_regmetrics.sources.content import Spool
from polars_regmetrics.sources.formats import TEXT, OpenFile, naming
from polars_regmetrics.sources.options import Options
from polars_regmetrics.sources.paths import File
from polars_regmetrics.sources.stacking import Part, stacked
from polars_regmetrics.sources.text.table import TextTable
from polars_regmetrics.sources.wanted import EVERYTHING, Wanted

_REQUESTS_AT_ONCE = 16


class Files:
    def __init__(self, files: Sequence[File], options: Options) -> None:
        self.files, self.options = files, options
        self.key_types, self._are_many = _key_types(files), len(files) > 1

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
        return singles

    def scan(self, wanted: Wanted = EVERYTHING) -> pl.LazyFrame:
        return stacked(self.parts(wanted), wanted)

    def parts(self, wanted: Wanted) -> list[Part]:
        """Neighbours that are alike become one part, which Polars reads faster."""
        spool = Spool()

        def opened(file: File) -> tuple[File, OpenFile, object]:
            with naming(file.path):
                own = OpenFile(file, self.options, spool)
                if own.format not in ("parquet", "ipc") or not own.is_in_place:
                    return file, own, file.path
                schema = own.scan().collect_schema()
                notes = from_pandas.notes_of(own) if own.format == "parquet" else None
                is_alone = notes is not None and notes.are_for_one_file
                return file, own, file.path if is_alone else (own.format, file.keys, schema, notes)

        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            is_remote = paths.is_url(self.files[0].path)
            every = list(pool.map(opened, self.files) if is_remote else map(opened, self.files))
        parts = []
        for _, run in itertools.groupby(every, key=lambda entry: entry[2]):
            (file, own, _), *others = run
            with naming(own.name):
                rows = self._rows(file, own, [other.path for other, *_ in others], wanted)
            parts.append(Part(own.name, rows))
        return parts

    def _rows(self, file: File, own: OpenFile, alike: list[str], wanted: Wanted) -> pl.LazyFrame:
        keys = {key: text for key, text in file.keys.items() if wanted.rest or key in wanted.names}
        stored = wanted.without(keys)
        if own.format in TEXT:
            text = own.as_delimited(stored)
            also = [key for key in keys if key in text.layout.header]
            rows = TextTable(
                text, stored._replace(labels=[*stored.labels, *also]), is_one_of_many=self._are_many
            ).scan()
        else:
            rows = own.scan(alike)
            if own.format == "parquet" and (notes := from_pandas.notes_of(own)):
                rows = notes.restore(rows, own, wanted)
            header = rows.collect_schema().names()
            also = [key for key in keys if key in header]
            labels = [*map(str, range(len(header)))] if self.options.no_header else header
            places = stored._replace(labels=[*stored.labels, *also]).places(labels, own.name)
            rows = rows.select(column_named(header[p]).alias(name) for name, p in places.items())
        for key in also:
            _check_agrees(rows, key, keys[key], own.name)
        return rows.with_columns(
            _typed(pl.lit(text, pl.String), self.key_types[key]).alias(key)
            for key, text in keys.items()
            if key not in also
        )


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


def _typed(text: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return text.str.to_date("%F") if dtype == pl.Date else text.cast(dtype)


def _key_types(files: Sequence[File]) -> pl.Schema:
    """Integers or dates only where that keeps every value as written."""
    types = pl.Schema()
    for key in dict.fromkeys(*file.keys for file in files):
        text = pl.Series([file.keys.get(key) for file in files], dtype=pl.String)
        typed = (text.cast(pl.Int64, strict=False), text.str.to_date("%F", strict=False))
        types[key] = next((t.dtype for t in typed if t.cast(pl.String).equals(text)), pl.String())
    return types
