"""JSON Lines and JSON as CSV. A key may be a number in one record and text in the next."""

import contextlib
import dataclasses
import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from polars_regmetrics.sources.content import SAMPLE_BYTES, Content, Spool
from polars_regmetrics.sources.limits import MAX_JSON_BYTES, MAX_JSON_DEPTH, check_cells
from polars_regmetrics.sources.options import Options
from polars_regmetrics.sources.text.delimited import Delimited
from polars_regmetrics.sources.text.layout import Dialect, Layout, decoded
from polars_regmetrics.sources.text.numbers import STORED_POINT
from polars_regmetrics.sources.wanted import Wanted

type Field = tuple[str, ...]
"""The keys that lead to a value in nested records."""
type Record = dict[Field, str | None]

_SECOND_RECORD = re.compile(rb"\}\s*,?\s*\n\s*\S")
_NUMBER_WITH_COMMA = re.compile(rb',(?<=\d,)\d[^"a-z:]*"\s*[,}\]]')


def records_as_csv(content: Content, wanted: Wanted, options: Options, spool: Spool) -> Delimited:
    reader = _Reader(content, wanted, options)
    fields = reader.fields()
    names = [".".join(field) for field in fields]
    places = sorted(set(wanted.places(names, content.name).values()))
    frames = reader.frames([field for place, field in enumerate(fields) if place in places])
    # The last column keeps a record without any wanted value from passing for a blank line.
    chunks = (frame.with_columns(present=1).write_csv(include_header=False) for frame in frames)
    copy = spool.keep(content.name, map(str.encode, chunks))
    layout = Layout(Dialect(","), [*(names[place] for place in places), ""], 0, 0)
    firsts = pl.Series([*fields.values()], dtype=pl.String)
    dated = [*itertools.compress(names, firsts.str.contains(r"^\d{4}-\d\d-\d\d"))]
    return Delimited(copy, layout, copy.size, dataclasses.replace(options, comment=None), dated)


class _Reader:
    def __init__(self, content: Content, wanted: Wanted, options: Options) -> None:
        self._content, self._wanted, self._options = content, wanted, options
        start = content.read(0, SAMPLE_BYTES).lstrip(b"\xef\xbb\xbf \t\r\n")
        # Only beside text such as "2,5" must a stored number be told from text.
        blocks = (
            content.read(at, SAMPLE_BYTES + 99) for at in range(0, content.size, SAMPLE_BYTES)
        )
        self._has_commas = options.decimal == "," or any(map(_NUMBER_WITH_COMMA.search, blocks))
        line = start.partition(b"\n")[0].strip()
        is_record = line.startswith(b"{") and not line.endswith((b"{", b"[", b","))
        if is_record and b"\n" not in start:  # the first line is long
            with contextlib.suppress(ValueError):
                start = next(content.blocks(0, content.size))
        self._has_lines = is_record and bool(_SECOND_RECORD.search(start))

    def fields(self) -> Record:
        """Every field with a value, or at least the wanted ones, which may first turn up late."""
        found: Record = {}
        for records in self._batches():
            for number, record in enumerate(records):
                found |= record
                if number % 100 == 0 and self._has_wanted(found):
                    return found
        if not found:
            raise ValueError(f"{self._content.name} is empty")
        return found

    def frames(self, fields: list[Field]) -> Iterator[pl.DataFrame]:
        blocks = self._content.blocks(0, self._content.size) if self._has_lines else [None]
        for block, records in zip(blocks, self._batches(), strict=True):
            if block and not self._has_commas and (frame := _by_polars(block, fields)) is not None:
                yield frame
                continue
            rows = [[record.get(field) for field in fields] for record in records]
            schema = dict.fromkeys(map(str, range(len(fields))), pl.String)
            yield pl.DataFrame(rows, schema, orient="row")

    def _has_wanted(self, fields: Record) -> bool:
        check_cells(self._content.name, len(fields))
        return not self._wanted.rest and {*self._wanted.names} <= {*map(".".join, fields)}

    def _batches(self) -> Iterator[Iterable[Record]]:
        """The records of each block. They are parsed only if they are asked for."""
        if not self._has_lines:
            yield map(self._flat, self._document)
            return
        first_line = 1
        for block in self._content.blocks(0, self._content.size):
            yield self._records(block, first_line)
            first_line += block.count(b"\n")

    def _records(self, block: bytes, first_line: int) -> Iterator[Record]:
        for number, line in enumerate(self._decoded(block).split("\n"), first_line):
            if line := line.strip("\ufeff \t\r"):
                yield self._flat(self._parsed(line, number))

    @functools.cached_property
    def _document(self) -> list[Any]:
        if self._content.size > MAX_JSON_BYTES:
            raise ValueError(
                f"{self._content.name} is one JSON value of over {MAX_JSON_BYTES >> 20} MiB,"
                " which is past the limit; save it as JSON Lines"
            )
        text = self._decoded(self._content.read(0, self._content.size))
        return (
            _records_in(self._parsed(text, 1), self._content.name, self._wanted)
            if text.strip()
            else []
        )

    def _decoded(self, block: bytes) -> str:
        return decoded(block, self._content.name, self._options)

    def _parsed(self, text: str, first_line: int) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            line = first_line + error.lineno - 1
            raise ValueError(
                f"line {line:,} of {self._content.name} is not JSON: {error.msg}"
            ) from error
        except RecursionError:
            raise self._too_deep() from None

    def _flat(self, record: object, above: Field = ()) -> Record:
        if not isinstance(record, dict):
            raise ValueError(f"{self._content.name} holds {record!r:.40}, not a record")
        if len(above) >= MAX_JSON_DEPTH:
            raise self._too_deep()
        flat: Record = {}
        for key, value in record.items():
            if isinstance(value, dict):
                flat |= self._flat(value, (*above, key))
            elif isinstance(value, float) and self._has_commas:
                flat[*above, key] = str(value).replace(".", STORED_POINT)
            else:
                flat[*above, key] = value if isinstance(value, str | None) else json.dumps(value)
        return flat

    def _too_deep(self) -> ValueError:
        return ValueError(
            f"{self._content.name} is nested over {MAX_JSON_DEPTH} deep, which is past the limit"
        )


def _by_polars(block: bytes, fields: list[Field]) -> pl.DataFrame | None:
    """None for what only Python reads, such as NaN, or what could be too deep for Polars."""
    columns = [
        functools.reduce(lambda record, key: record.struct.field(key), field, pl.struct(pl.all()))
        for field in fields
    ]
    try:
        lines = pl.read_lines(block).to_series()
        long = lines.filter(lines.str.len_bytes() > MAX_JSON_DEPTH)
        if (long.str.count_matches(r"[\[{]") > MAX_JSON_DEPTH).any():
            return None
        rows = pl.read_ndjson(block, schema=_schema(fields))
        return rows.select(column.alias(str(place)) for place, column in enumerate(columns))
    except pl.exceptions.PolarsError:
        return None


def _schema(fields: list[Field]) -> dict[str, Any]:
    nested = {key: [f[1:] for f in fields if f[0] == key and f[1:]] for key, *_ in fields}
    return {key: pl.Struct(_schema(inner)) if inner else pl.String for key, inner in nested.items()}


def _records_in(document: Any, name: str, wanted: Wanted) -> list[Any]:
    """A list of records, bare or under a key, or columns in the ways that pandas writes them."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if {"columns", "data"} <= document.keys():
        return [dict(zip(map(str, document["columns"]), r, strict=True)) for r in document["data"]]
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    tables = [value for value in lists.values() if value and isinstance(value[0], dict)]
    if len(tables) == 1:
        return tables[0]
    if len({len(value) for value in lists.values()}) > 1:
        raise ValueError(f"the lists in {name} differ in length, so they are no table")
    if lists:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if not document or not all(isinstance(value, dict) for value in document.values()):
        return [document]
    first = next(iter(document.values()))
    if all(map(str.isdigit, document)) or wanted.found_in(first) > wanted.found_in(document):
        return list(document.values())
    index = dict.fromkeys(*column for column in document.values())
    return [{key: column.get(label) for key, column in document.items()} for label in index]
