"""pandas frames, and the Parquet files that pandas writes."""

import functools
import importlib.util
import json
from typing import Any, NamedTuple

import polars as pl
lazy import pandas
lazy import pyarrow
lazy import pyarrow.parquet

from polars_regmetrics.columns import column_named, comes_from, is_text
from polars_regmetrics.sources.arrow_types import for_polars
from polars_regmetrics.sources.formats import OpenFile
from polars_regmetrics.sources.paths import is_url
from polars_regmetrics.sources.wanted import Wanted


def is_pandas(data: object) -> bool:
    return comes_from(data, "pandas") and hasattr(data, "columns")


def integer_labels(data: Any) -> set[int]:
    """The labels of columns that a number in a call could be meant for."""
    return {label for label in data.columns if type(label) is int} if is_pandas(data) else set()


def scan_pandas(frame: Any, wanted: Wanted) -> pl.LazyFrame:
    """The index is a column only if the call names it."""
    names = [str(label) for label in frame.columns]
    index = {str(name): place for place, name in enumerate(frame.index.names) if name is not None}
    # If a name is missing, all are kept, so that the error can suggest the nearest.
    keeps_all = wanted.rest or not {*wanted.names} <= {*names, *index}
    columns = [(n, frame.iloc[:, i]) for i, n in enumerate(names) if keeps_all or n in wanted.names]
    columns += [
        (name, frame.index.get_level_values(place).to_series())
        for name, place in index.items()
        if name in wanted.names and name not in names
    ]
    return pl.DataFrame([_series(name, column, wanted) for name, column in columns]).lazy()


def _series(name: str, column: Any, wanted: Wanted) -> pl.Series:
    if column.dtype.name.startswith(("period", "interval")):
        column = column.astype("category")
    if column.dtype.name != "category":
        return pl.Series(name, for_polars(pyarrow.array(column)))
    levels, codes = column.cat.categories, pl.Series(column.cat.codes.to_numpy())
    is_plain = levels.dtype.kind in "biufM" and (
        name in wanted.numbers or (name in wanted.labels and levels.is_monotonic_increasing)
    )
    if is_plain:  # numbers and dates serve best as they are
        values = pl.Series(name, for_polars(pyarrow.array(levels)))
    else:
        labels = [str(level) for level in levels]
        values = pl.Series(name, labels, pl.Enum([*dict.fromkeys(labels)]))
    return values.gather(codes.set(codes < 0, None))


class Notes(NamedTuple):
    """What pandas notes in a Parquet file, and Polars does not read."""

    index_columns: list[str]
    ranges: dict[str, range]
    """Each index that has a name, but is not stored."""
    categories: list[str]
    periods: dict[str, str]

    @property
    def are_for_one_file(self) -> bool:
        return bool(self.categories or self.ranges)

    def restore(self, rows: pl.LazyFrame, file: OpenFile, wanted: Wanted) -> pl.LazyFrame:
        unnamed = [name for name in self.index_columns if not wanted.found_in([name])]
        rows = rows.drop(pl.selectors.by_name(unnamed))
        for name, index in self.ranges.items():
            if name in wanted.names and name not in rows.collect_schema():
                if rows.select(pl.len()).collect().item() != len(index):
                    raise ValueError(
                        f"pandas did not store the index {name!r} in the partition {file.name};"
                        " call reset_index() before to_parquet"
                    )
                rows = rows.with_row_index(name)
                rows = rows.with_columns(
                    column_named(name).cast(pl.Int64) * index.step + index.start
                )
        for name, dtype in rows.collect_schema().items():
            column = column_named(name)
            if name in wanted.numbers or not (wanted.rest or wanted.found_in([name])):
                continue
            if name in self.periods and importlib.util.find_spec("pandas"):
                as_text = functools.partial(_periods_as_text, self.periods[name])
                ordinals = column.ext.storage() if dtype == pl.Extension else column
                rows = rows.with_columns(
                    ordinals.map_batches(as_text, pl.String, is_elementwise=True)
                )
            elif name in self.categories and is_text(dtype) and not is_url(file.path):
                rows = rows.with_columns(column.cast(pl.Enum(_levels(file, name))))
            elif name in self.categories and name not in wanted.labels:
                rows = rows.with_columns(column.cast(pl.String))
        return rows


def notes_of(file: OpenFile) -> Notes | None:
    text = pl.read_parquet_metadata(file.source, storage_options=file.storage_options).get("pandas")
    if text is None:
        return None
    notes = json.loads(text)
    columns = {str(column.get("field_name")): column for column in notes.get("columns", [])}
    indexes = notes.get("index_columns", [])
    ranges = [index for index in indexes if isinstance(index, dict)]
    return Notes(
        [name for name in indexes if isinstance(name, str)],
        {i["name"]: range(i["start"], i["stop"], i["step"]) for i in ranges if i["name"]},
        [name for name, column in columns.items() if column["pandas_type"] == "categorical"],
        {
            n: c["numpy_type"]
            for n, c in columns.items()
            if str(c["numpy_type"]).startswith("period")
        },
    )


def _levels(file: OpenFile, name: str) -> list[str]:
    source = file.path if file.is_in_place else pyarrow.BufferReader(file.source)
    with pyarrow.parquet.ParquetFile(source, read_dictionary=[name]) as parquet:
        batches = parquet.iter_batches(2**20, columns=[name])
        return list(dict.fromkeys(*batch[0].dictionary.to_pylist() for batch in batches))


def _periods_as_text(dtype: str, ordinals: pl.Series) -> pl.Series:
    distinct = ordinals.drop_nulls().unique()
    periods = pandas.PeriodIndex.from_ordinals(distinct.to_numpy(), freq=dtype[len("period[") : -1])
    return ordinals.replace_strict(
        distinct, [*map(str, periods)], default=None, return_dtype=pl.String
    )
