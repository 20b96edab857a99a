"""Where a command's table and chart go."""

import contextlib
import functools
import os
import re
import shutil
import signal
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

import polars_regmetrics as rm
from polars_regmetrics.checks import check_choice
from polars_regmetrics.cli import formats
from polars_regmetrics.cli.terminal import emit
from polars_regmetrics.engine.labels import in_natural_order
from polars_regmetrics.sources import paths
from polars_regmetrics.sources.options import Options

_TEXT: frozendict[str, Callable[[pl.DataFrame], Iterator[str]]] = frozendict(
    table=formats.as_table,
    csv=formats.as_csv,
    tsv=functools.partial(formats.as_csv, separator="\t"),
    json=formats.as_json,
    markdown=formats.as_markdown,
)
_BINARY: frozendict[str, Callable[[pl.DataFrame, Path], object]] = frozendict(
    parquet=lambda table, path: table.write_parquet(path),
    ipc=lambda table, path: table.write_ipc(path),
    xlsx=formats.write_workbook,
)
_BY_SUFFIX = frozendict(
    {
        ".txt": "table",
        ".csv": "csv",
        ".tsv": "tsv",
        ".json": "json",
        ".md": "markdown",
        **{suffix: kind for suffix, kind in paths.FORMATS.items() if kind in _BINARY},
    }
)


class Output:
    """Made before any work, so that a bad destination is refused at once."""

    def __init__(self, args: Namespace) -> None:
        self._file, self._plot = args.output, args.plot
        self._keys: list[str] = getattr(args, "by", None) or []
        self._format = args.format or "table"
        if self._file:
            suffix = Path(self._file).suffix.lower()
            is_pipe = _is_stream(Path(self._file))
            if suffix in _BY_SUFFIX or not (args.format or is_pipe):
                check_choice("the extension of --output", suffix, _BY_SUFFIX)
                self._format = _BY_SUFFIX[suffix]
            if args.format not in (None, self._format):
                raise ValueError(f"--format {args.format} does not go with a {suffix} file")
        if self._plot:
            check_choice(
                "the extension of --plot", Path(self._plot).suffix.lower(), rm.plot.FORMATS
            )
        for target in map(Path, filter(None, (self._file, self._plot))):
            check_target(target, [*args.files, *(args.actuals or ())])

    @property
    def is_text(self) -> bool:
        return self._format == "table"

    @property
    def is_exact(self) -> bool:
        return self._format in ("parquet", "ipc")

    def deliver(
        self,
        tables: pl.DataFrame | Mapping[str, pl.DataFrame],
        draw: Callable[[pl.DataFrame], Any] | None = None,
    ) -> None:
        """Give one table, or as text several under their titles."""
        titled = {"": tables} if isinstance(tables, pl.DataFrame) else tables
        titled = {title: in_natural_order(table, self._keys) for title, table in titled.items()}
        first = next(iter(titled.values()))
        if self._plot and draw:
            with written_whole(self._plot) as draft:
                rm.plot.save(draw(first), draft)
        if not self._file:
            emit(self._text(titled))
            return
        with written_whole(self._file) as draft:
            if self._format in _TEXT:
                with open(draft, "w", encoding="utf-8", newline="") as file:
                    file.writelines(self._text(titled))
            else:
                _BINARY[self._format](first, draft)

    def _text(self, titled: Mapping[str, pl.DataFrame]) -> Iterator[str]:
        for position, (title, table) in enumerate(titled.items()):
            if title:
                yield f"\n{title}\n" if position else f"{title}\n"
            yield from _TEXT[self._format](table)


def check_target(target: Path, inputs: Sequence[str]) -> None:
    if not target.parent.is_dir() or target.is_dir():
        raise ValueError(f"cannot write {target}: it must be a file in a folder that exists")
    local = [name for name in inputs if name != "-" and not paths.is_url(name)]
    files = paths.find(local, Options()) if local and target.is_file() else []
    if any(target.samefile(file.path) for file in files):
        raise ValueError(f"{target} is an input, and would be overwritten")


def _is_stream(target: Path) -> bool:
    """A pipe, a device or an open descriptor cannot be replaced, even if it leads to a file."""
    is_descriptor = re.fullmatch(
        r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+", os.path.abspath(target)
    )
    return bool(is_descriptor) or (target.exists() and not target.is_file())


@contextlib.contextmanager
def written_whole(target: str) -> Iterator[Path]:
    """A draft to write to, which takes the target's place only once it is complete."""
    given = Path(target)
    if _is_stream(given):
        with tempfile.TemporaryDirectory() as folder:
            yield (draft := Path(folder, given.name))
            with open(given, "ab") as stream:
                stream.write(draft.read_bytes())
        return
    final = given.resolve()
    draft = final.with_name(f".{os.getpid()}.{given.name}")
    # Unless it is caught, SIGTERM ends Python at once and leaves the draft.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if final.exists():
            draft.touch(0o600)
        yield draft
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)
        signal.signal(signal.SIGTERM, before)
