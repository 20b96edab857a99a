"""Arrays that are read many times, in memory that does not grow with them."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO

_MOST_BYTES_IN_MEMORY = 2**27


class Store[T]:
    """What does not fit goes to a temporary file without a name."""

    def __init__(self) -> None:
        self._held: list[T] = []
        self._n_bytes = self._n_written = 0
        self._file: IO[bytes] | None = None

    def append(self, item: T, n_bytes: int) -> None:
        self._n_bytes += n_bytes
        if self._n_bytes <= _MOST_BYTES_IN_MEMORY:
            self._held.append(item)
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self._file.seek(0, os.SEEK_END)
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
        self._n_written += 1

    def __iter__(self) -> Iterator[T]:
        yield from self._held
        if self._file is not None:
            self._file.seek(0)
            yield from (pickle.load(self._file) for _ in range(self._n_written))
