"""Arrow's types that Polars lacks, and panics on."""

import re
import zoneinfo
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

_MOST_DIGITS = 38
_KINDS_LACKING = ("interval", "union", "run_end_encoded", "list_view", "large_list_view")


def is_lacking(dtype: Any) -> bool:
    if pa.types.is_timestamp(dtype):
        return dtype.tz is not None and not _is_known(dtype.tz)
    if pa.types.is_decimal(dtype):
        return bool(dtype.precision > _MOST_DIGITS or dtype.bit_width > 128)
    if pa.types.is_dictionary(dtype):
        return is_lacking(dtype.value_type)
    inner = (dtype.field(place).type for place in range(dtype.num_fields))
    return any(getattr(pa.types, f"is_{kind}")(dtype) for kind in _KINDS_LACKING) or any(
        map(is_lacking, inner)
    )


def for_polars(column: Any) -> Any:
    """A time in a zone such as +05:30 becomes local, a long decimal a float, and all else text."""
    if not is_lacking(dtype := column.type):
        return column
    if pa.types.is_timestamp(dtype):
        return pc.local_timestamp(column)
    if pa.types.is_decimal(dtype):
        return column.cast(pa.float64())
    if pa.types.is_run_end_encoded(dtype):
        return for_polars(pa.array(column.to_pylist(), dtype.value_type))
    return pa.array([None if v is None else str(v) for v in column.to_pylist()], pa.string())


def frame_of(table: Any) -> pl.DataFrame:
    for place, field in enumerate(table.schema):
        if is_lacking(field.type):
            table = table.set_column(place, field.name, for_polars(table.column(place)))
    return pl.DataFrame(table)


def frames_of(batches: Iterable[Any], columns: list[str]) -> Iterator[pl.DataFrame]:
    return (frame_of(batch.select(columns)) for batch in batches)


def schema_of(schema: Any) -> pl.Schema:
    return frame_of(pa.Table.from_batches([], schema)).schema


def _is_known(zone: str) -> bool:
    if re.fullmatch(r"[+-](0\d|1[0-2]):00", zone):
        return True
    try:
        return bool(zoneinfo.ZoneInfo(zone))
    except zoneinfo.ZoneInfoNotFoundError, ValueError:
        return False
