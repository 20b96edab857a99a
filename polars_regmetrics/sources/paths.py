"""The files that paths, globs, folders and URLs stand for, and the keys in their folders' names."""

import glob
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import unquote

lazy from polars.io._expand_paths import _expand_paths

from polars_regmetrics.sources.options import Options

STANDARD_INPUT = "-"
FORMATS = frozendict(
    {
        **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
        **dict.fromkeys((".arrow", ".arrows", ".ipc", ".feather"), "ipc"),
        **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), "csv"),
        **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
        ".xlsx": "xlsx",
    }
)
COMPRESSED = (".gz", ".bz2", ".zst")
# The files of such a table include rows that it has deleted. Only its log tells them apart.
_LOGS = frozendict(Delta="_delta_log/*", Iceberg="metadata/*.metadata.json")


class File(NamedTuple):
    path: str
    format: str | None
    """By its name. A Delta table counts as one file."""
    keys: dict[str, str | None]
    """From Hive folders such as `day=3/`."""


def is_url(path: str) -> bool:
    return "://" in path


def find(patterns: object, options: Options) -> list[File]:
    """Each file once. Hive keys come from the folders below the one that holds all `patterns`."""
    found: dict[str, tuple[str, str | None]] = {}
    roots = []
    checked: set[tuple[str, ...]] = set()
    patterns = patterns if isinstance(patterns, list | tuple) else [patterns]
    for pattern in patterns:
        if not isinstance(pattern, str | os.PathLike):
            raise TypeError(f"a list of data must hold paths, not {type(pattern).__name__}")
        text = os.path.expanduser(pattern)
        root, paths = _remote(text, options) if is_url(text) else _local(text, options)
        roots.append(_parts(root))
        if paths != [text] and _logged_table(text, options) == "Delta":
            found[_identity(text)] = text, "delta"
            continue
        if not paths:
            raise FileNotFoundError(f"no file found at {text!r}")
        if text != STANDARD_INPUT and not (
            is_url(text) and format_of(text) != "parquet" and paths == [text]
        ):
            _check_not_in_a_table(root, paths, options, checked)
        formats = {format_of(path): path for path in paths}
        if len(formats) > 1 and not _has_wildcard(text):
            first, second, *_ = formats.values()
            raise ValueError(
                f"{first!r} and {second!r} differ in format, so they may hold the same rows;"
                " choose among them with a glob such as '**/*.parquet'"
            )
        found |= {_identity(path): (path, format_of(path)) for path in paths}
    if not found:
        raise ValueError("the list of files is empty")
    depth = len([*itertools.takewhile(lambda names: len({*names}) == 1, zip(*roots, strict=False))])
    return [File(path, kind, _keys(_parts(path)[depth:-1])) for path, kind in found.values()]


def format_of(path: str) -> str | None:
    name = PurePath(path.partition("?")[0] if is_url(path) else path)
    name = PurePath(name.stem) if name.suffix.lower() in COMPRESSED else name
    return FORMATS.get(name.suffix.lower())


def _local(text: str, options: Options) -> tuple[str, list[str]]:
    if text == STANDARD_INPUT and options.flags:
        return os.curdir, [text]
    if os.path.isdir(text):
        return text, list(_files_under(Path(text)))
    if os.path.exists(text):
        return os.path.dirname(text), [text]
    root = _before_wildcard(text)
    matches = _visible(sorted(glob.glob(text, recursive=True)), root, text)
    return root, [*_files_under(Path(match)) for match in matches]


def _remote(url: str, options: Options) -> tuple[str, list[str]]:
    if url.startswith("http") or (format_of(url) and not _has_wildcard(url)):
        return url.rpartition("/")[0], [url]
    pattern = url if _has_wildcard(url) else f"{url.rstrip('/')}/**/*"
    root = _before_wildcard(pattern)
    paths = _visible(_listed(pattern, options), root, pattern)
    if _has_wildcard(url):
        return root, paths
    # A URL without an extension may be a folder or a file.
    return root, [path for path in paths if not _is_hidden(_parts(path)[-1])] or [url]


def _listed(pattern: str, options: Options) -> list[str]:
    if not is_url(pattern):
        return glob.glob(pattern)
    # Polars has no public way to list a bucket with the credentials that it reads by.
    listing = _expand_paths(pattern, storage_options=dict(options.storage_options or {}) or None)
    return sorted(listing.collect().to_series())


def _files_under(path: Path) -> Iterator[str]:
    if not path.is_dir():
        yield str(path)
        return
    for entry in sorted(path.iterdir()):
        if not _is_hidden(entry.name):
            yield from _files_under(entry)


def _is_hidden(name: str) -> bool:
    """Writers keep markers, checksums, locks and unfinished work under such names."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def _visible(matches: Iterable[str], root: str, pattern: str) -> list[str]:
    """A wildcard stands for no hidden folder or marker, but the pattern may spell one out."""
    depth, spelt = len(_parts(root)), [part for part in _parts(pattern) if _is_hidden(part)]

    def is_passed_over(part: str) -> bool:
        return _is_hidden(part) and not any(PurePath(part).match(own) for own in spelt)

    def names(match: str) -> list[str]:
        *folders, last = _parts(match)[depth:] or [""]
        return folders if last.startswith("_") and format_of(last) else [*folders, last]

    return [match for match in matches if not any(map(is_passed_over, names(match)))]


def _logged_table(folder: str, options: Options) -> str | None:
    if _has_wildcard(folder) and not os.path.isdir(folder):
        return None
    prefix = folder.rstrip("/") if is_url(folder) else glob.escape(folder)
    return next((kind for kind, log in _LOGS.items() if _listed(f"{prefix}/{log}", options)), None)


def _check_not_in_a_table(
    root: str, paths: list[str], options: Options, checked: set[tuple[str, ...]]
) -> None:
    # Asking about folders far above the root would be slow in a bucket, or forbidden.
    top = max(len(_parts(root)) - 1, 3) if is_url(root) else 1
    above = {(*_parts(path)[:-1],) for path in paths if not path.startswith("http")}
    folders = {parts[:end] for parts in above for end in range(top, len(parts) + 1)}
    for parts in sorted(folders - checked):
        checked.add(parts)
        folder = "/".join(parts) if is_url(root) else os.path.join(*parts)
        if "=" not in parts[-1] and (kind := _logged_table(folder, options)):
            whole = "its latest metadata.json" if kind == "Iceberg" else repr(folder)
            raise ValueError(
                f"{folder} is a {kind} table, whose files include rows that it has deleted;"
                f" read it whole, with pl.scan_{kind.lower()}({whole})"
            )


def _has_wildcard(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def _before_wildcard(pattern: str) -> str:
    parts = pattern.replace(os.sep, "/").split("/")
    return "/".join(itertools.takewhile(lambda part: not _has_wildcard(part), parts))


def _parts(path: str) -> list[str]:
    return path.rstrip("/").split("/") if is_url(path) else [*Path(os.path.abspath(path)).parts]


def _identity(path: str) -> str:
    return path if is_url(path) else os.path.realpath(path)


def _keys(folders: list[str]) -> dict[str, str | None]:
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
    return {key: None if text == "__HIVE_DEFAULT_PARTITION__" else text for key, text in pairs}
