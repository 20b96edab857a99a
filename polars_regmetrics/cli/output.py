"""Where a command's table and chart go."""

import contextlib
import functools
import os
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

import polars_regmetrics as rm
from polars_regmetrics.checks import check_choice
from polars_regmetrics.cli import formats
from polars_regmetrics.cli.terminal import emit
from polars_regmetrics.columns import column_named
from polars_regmetrics.sources.files import FORMATS, expand

_TEXT: dict[str, Callable[[pl.DataFrame], Iterator[str]]] = {
    "table": formats.as_table,
    "csv": formats.as_csv,
    "tsv": functools.partial(formats.as_csv, separator="\t"),
    "json": formats.as_json,
    "markdown": formats.as_markdown,
}
_BY_SUFFIX = {
    ".txt": "table",
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".md": "markdown",
    **FORMATS,
}


class Output:
    """Made before any work, so that a bad destination is refused at once."""

    def __init__(self, args: Namespace) -> None:
        self._file, self._plot = args.output, args.plot
        self._keys: list[str] = getattr(args, "by", None) or []
        self._format = args.format or "table"
        if self._file:
            suffix = Path(self._file).suffix.lower()
            if args.format is None or suffix in _BY_SUFFIX:
                check_choice("the extension of --output", suffix, _BY_SUFFIX)
                self._format = _BY_SUFFIX[suffix]
            if args.format not in (None, self._format):
                raise ValueError(f"--format {args.format} does not go with a {suffix} file")
        if self._plot:
            check_choice(
                "the extension of --plot", Path(self._plot).suffix.lower(), rm.plot.FORMATS
            )
        for target in map(Path, filter(None, (self._file, self._plot))):
            if not target.parent.is_dir() or target.is_dir():
                raise ValueError(
                    f"cannot write {target}: it must be a file in a folder that exists"
                )
            inputs = [name for name in args.files if name != "-"]
            if inputs and target.exists() and any(map(target.samefile, expand(inputs))):
                raise ValueError(f"{target} is an input, and would be overwritten")

    @property
    def is_text(self) -> bool:
        return self._format == "table"

    def deliver(
        self,
        tables: pl.DataFrame | Mapping[str, pl.DataFrame],
        draw: Callable[[pl.DataFrame], Any] | None = None,
    ) -> None:
        """Give one table, or as text several under their titles."""
        titled = {"": tables} if isinstance(tables, pl.DataFrame) else tables
        titled = {title: self._in_natural_order(table) for title, table in titled.items()}
        first = next(iter(titled.values()))
        if self._plot and draw:
            with _whole(self._plot) as draft:
                rm.plot.save(draw(self._with_times(first)), draft)
        if not self._file:
            emit(self._text(titled))
            return
        with _whole(self._file) as draft:
            if self._format in _TEXT:
                with open(draft, "w", encoding="utf-8", newline="") as file:
                    file.writelines(self._text(titled))
            else:
                (first.write_parquet if self._format == "parquet" else first.write_ipc)(draft)

    def _text(self, titled: Mapping[str, pl.DataFrame]) -> Iterator[str]:
        for position, (title, table) in enumerate(titled.items()):
            if title:
                yield "\n" * (position > 0) + f"{title}\n"
            yield from _TEXT[self._format](table)

    def _in_natural_order(self, table: pl.DataFrame) -> pl.DataFrame:
        """Keys from a text file stay text, but 2 still belongs before 10."""
        numbers = {key: self._converted(table[key], pl.Float64) for key in self._keys}
        if all(number is None for number in numbers.values()):
            return table
        has_levels = table.columns[len(self._keys) :][:1] == ["level"]
        order: list[pl.Expr] = []
        for position, (key, number) in enumerate(numbers.items()):
            order += [pl.col("level") <= position] if has_levels else []
            order += [*([] if number is None else [pl.lit(number)]), column_named(key)]
        return table.sort(order, nulls_last=True, maintain_order=True)

    def _with_times(self, table: pl.DataFrame) -> pl.DataFrame:
        for key in self._keys:
            for dtype in (pl.Date, pl.Datetime):
                if (times := self._converted(table[key], dtype)) is not None:
                    table = table.with_columns(times)
        return table

    @staticmethod
    def _converted(text: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
        """The text as another type, if all of it is one."""
        if text.dtype != pl.String:
            return None
        if dtype == pl.Float64:
            values = text.cast(dtype, strict=False)
        elif dtype == pl.Date:
            values = text.str.to_date("%F", strict=False)
        else:
            values = text.str.replace("T", " ").str.to_datetime("%F %T%.f", strict=False)
        return values if values.null_count() == text.null_count() < len(text) else None


@contextlib.contextmanager
def _whole(target: str) -> Iterator[Path]:
    """A draft to write to, which replaces the target only once it is complete."""
    final = Path(target).resolve()
    draft = final.with_name(f".{os.getpid()}.{Path(target).name}")
    try:
        yield draft
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)
