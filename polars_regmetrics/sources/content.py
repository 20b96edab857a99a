"""A file's bytes, readable at any place and any number of times."""

import codecs
import functools
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple

lazy import pyarrow

from polars_regmetrics.sources.limits import MAX_LINE_BYTES, check_expansion

BLOCK_BYTES = 4 * 2**20
SAMPLE_BYTES = 2**18
_MOST_LINES_IN_A_CELL = 1000


class Content(NamedTuple):
    name: str
    size: int
    read: Callable[[int, int], bytes]
    """Takes the place of the first byte, and the number of bytes."""

    def chunks(self) -> Iterator[bytes]:
        return (self.read(start, BLOCK_BYTES) for start in range(0, self.size, BLOCK_BYTES))

    def is_one_block(self, start: int, end: int) -> bool:
        return end - start <= SAMPLE_BYTES

    def blocks(self, start: int, end: int, quote: str = "") -> Iterator[bytes]:
        """Runs of whole lines, a small one first. None ends between two of the `quote`."""
        size = SAMPLE_BYTES
        while start < end:
            block = self.read(start, min(size, end - start))
            cut = len(block) if start + size >= end else _last_line_end(block, quote.encode())
            if cut:
                yield block[:cut]
                start, size = start + cut, BLOCK_BYTES
            elif size < MAX_LINE_BYTES:
                size = min(4 * size, MAX_LINE_BYTES)
            else:
                raise ValueError(
                    f"{self.name} has a line of over {MAX_LINE_BYTES >> 20} MiB,"
                    " which is past the limit"
                )


def of_file(path: str) -> Content:
    def read(start: int, size: int) -> bytes:
        with open(path, "rb") as file:
            file.seek(start)
            return file.read(size)

    return Content(path, os.path.getsize(path), read)


class Spool:
    """Copies of what cannot be read in place, in one temporary file.

    The file has no name, so nothing is left behind however the process ends.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()

    @functools.cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def keep(self, name: str, chunks: Iterable[bytes]) -> Content:
        with self._lock:
            first = end = self._file.seek(0, os.SEEK_END)
            for chunk in chunks:  # making one may read from this file
                self._file.seek(end)
                end += self._file.write(chunk)

        def read(start: int, size: int) -> bytes:
            with self._lock:
                self._file.seek(first + start)
                return self._file.read(max(min(size, end - first - start), 0))

        return Content(name, end - first, read)


def chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(BLOCK_BYTES), b"")


def unpacked(path: str) -> Iterator[bytes]:
    with pyarrow.OSFile(path) as packed:
        size = 0
        for chunk in chunks_of(pyarrow.input_stream(packed, pyarrow.Codec.detect(path).name)):
            check_expansion(path, packed.tell(), size := size + len(chunk))
            yield chunk


def as_utf8(content: Content, encoding: str) -> Iterator[bytes]:
    try:
        yield from (text.encode() for text in codecs.iterdecode(content.chunks(), encoding))
    except UnicodeError as error:
        raise ValueError(f"cannot read {content.name} as {encoding}: {error}") from error


def _last_line_end(block: bytes, quote: bytes) -> int:
    last = cut = block.rfind(b"\n") + 1
    quotes = block.count(quote, 0, cut) if quote and quote in block else 0
    for _ in range(_MOST_LINES_IN_A_CELL):
        if quotes % 2 == 0:
            return cut or last
        earlier = block.rfind(b"\n", 0, cut - 1) + 1
        quotes, cut = quotes - block.count(quote, earlier, cut), earlier
    return last  # the odd quote opens no cell, as in `5" pipe`
