"""JSON Lines, and JSON lists of records."""

import json
from collections.abc import Callable, Iterator

import polars as pl

from polars_regmetrics.cli.cells import Cells
from polars_regmetrics.cli.columns import Wanted
from polars_regmetrics.cli.text import lines_of
from polars_regmetrics.columns import column_named


def scan_records(
    path: str, name: str, wanted: Wanted, decimal: str | None, new_file: Callable[[], str]
) -> pl.LazyFrame:
    """Values are read as text, since a key may be a number in one line and text in the next."""
    try:
        header = _names(path)
    except pl.exceptions.PolarsError:  # Python's reader also takes a BOM, NaN and a list
        with open(strict := new_file(), "w", encoding="utf-8") as file:
            file.writelines(json.dumps(record) + "\n" for record in _records(path, name))
        path, header = strict, _names(strict)
    places = wanted.positions(header, name)
    used = {str(place): header[place] for place in places.values()}
    text = pl.scan_ndjson(path, schema=dict.fromkeys(used.values(), pl.String))
    rows = text.select(**{place: column_named(column) for place, column in used.items()})
    return Cells(rows, places, wanted, name, first_row=1).checked(decimal, likely=".")


def _names(path: str) -> list[str]:
    return pl.scan_ndjson(path, infer_schema_length=None).collect_schema().names()


def _records(path: str, name: str) -> Iterator[dict[str, object]]:
    lines, found = lines_of(path, name), False
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        is_list = line.lstrip().startswith("[")
        try:
            parsed = json.loads(line + "".join(lines) if is_list else line, parse_constant=str)
        except json.JSONDecodeError as error:
            row = number + (error.lineno - 1) * is_list
            raise ValueError(f"line {row:,} of {name} is not JSON: {error.msg}") from error
        for record in parsed if is_list else [parsed]:
            if not isinstance(record, dict):
                raise ValueError(f"line {number:,} of {name} holds {record!r:.40}, not a record")
            found = True
            yield {
                k: v if v is None or isinstance(v, str) else json.dumps(v)
                for k, v in record.items()
            }
    if not found:
        raise ValueError(f"{name} is empty")
