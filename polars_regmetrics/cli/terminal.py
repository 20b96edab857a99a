"""Writing to a terminal or a pipe."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO

from polars_regmetrics.texts import harmless


def complain(message: str) -> None:
    _write(sys.stderr, [f"regmetrics: {harmless(message)}\n"])


def emit(pieces: Iterable[str]) -> None:
    _write(sys.stdout, pieces)


def _write(stream: TextIO | None, pieces: Iterable[str]) -> None:
    """All of the text, or an `OSError`. A reader that stops early, like `head`, is no error."""
    if stream is None:
        raise OSError("there is nowhere to write to, because the stream is closed")
    is_shown = stream.isatty()
    try:
        stream.flush()
        for piece in pieces:
            text = harmless(piece, keep="\n") if is_shown else piece
            left = memoryview(
                text.encode(stream.encoding if is_shown else "utf-8", "backslashreplace")
            )
            while left:  # an unbuffered stream may take only a part
                left = left[stream.buffer.write(left) or 0 :]
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python tries again at exit
        if not isinstance(error, BrokenPipeError):
            raise
