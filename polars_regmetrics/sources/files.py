"""Parquet and Arrow IPC files, given as paths, globs or Hive folders."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import unquote

import polars as pl

FORMATS = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".ipc", ".feather"), "ipc"),
}


def expand(patterns: object) -> list[str]:
    """The files that paths, globs and folders stand for, each once. URLs pass as they are."""
    found: dict[str, str] = {}
    for pattern in patterns if isinstance(patterns, list | tuple) else [patterns]:
        if not isinstance(pattern, str | os.PathLike):
            raise TypeError(f"a list of data must hold paths, not {type(pattern).__name__}")
        text = os.path.expanduser(pattern)
        if "://" in text:
            found[text] = text
            continue
        matches = [text] if os.path.exists(text) else sorted(glob.glob(text, recursive=True))
        files = [file for match in matches for file in _files_under(Path(match))]
        if not files:
            raise FileNotFoundError(f"no file found at {text!r}")
        found |= {os.path.realpath(file): file for file in files}
    if not found:
        raise ValueError("the list of files is empty")
    return list(found.values())


class Files(NamedTuple):
    paths: list[str]
    format: str
    partitions: pl.Schema | None
    """The columns that Hive folders such as `day=3/` add."""

    @classmethod
    def find(cls, patterns: object) -> Self:
        paths = expand(patterns)
        formats = {_format_of(path): path for path in paths}
        if len(formats) > 1:
            first, second = formats.values()
            raise ValueError(f"{first!r} and {second!r} differ in format; pass one kind of file")
        one_file = isinstance(patterns, str | os.PathLike) and os.path.isfile(patterns)
        return cls(paths, next(iter(formats)), None if one_file else _partitions(paths))

    def scan(self) -> pl.LazyFrame:
        remote = any("://" in path for path in self.paths)
        hive = None if remote else self.partitions is not None
        if self.format == "ipc":
            return pl.scan_ipc(
                self.paths, glob=remote, hive_partitioning=hive, hive_schema=self.partitions
            )
        return pl.scan_parquet(
            self.paths,
            glob=remote,
            hive_partitioning=hive,
            hive_schema=self.partitions,
            extra_columns="ignore",
        )


def _files_under(path: Path) -> Iterable[str]:
    if not path.is_dir():
        return [str(path)]
    # Writers leave markers such as _SUCCESS and .crc files beside the data.
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith(("_", ".")))
    return [file for entry in entries for file in _files_under(entry)]


def _format_of(path: str) -> str:
    suffix = Path(path).suffix.lower()
    if suffix in FORMATS:
        return FORMATS[suffix]
    if "://" in path:
        return "parquet"
    raise ValueError(
        f"{path!r} is not named as a Parquet or Arrow IPC file ({', '.join(FORMATS)}); leave it out"
        " with a glob such as '**/*.parquet', or pass a frame such as pl.scan_csv(...)"
    )


def _partitions(paths: list[str]) -> pl.Schema | None:
    """Hive keys, as integers or dates only where that keeps every value as written."""
    folders = [
        dict(part.split("=", 1) for part in Path(path).parent.parts if "=" in part)
        for path in paths
    ]
    for path, keys in zip(paths, folders, strict=True):
        if keys.keys() != folders[0].keys():
            raise ValueError(f"{paths[0]!r} and {path!r} are not partitioned by the same keys")
    schema = pl.Schema()
    for key in folders[0]:
        values = {unquote(keys[key]) for keys in folders} - {"__HIVE_DEFAULT_PARTITION__"}
        text = pl.Series(list(values), dtype=pl.String)
        typed = (text.cast(pl.Int64, strict=False), text.str.to_date("%F", strict=False))
        schema[key] = next((t.dtype for t in typed if t.cast(pl.String).equals(text)), pl.String())
    return schema or None
