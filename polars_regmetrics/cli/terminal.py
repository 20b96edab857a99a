"""Writing to a terminal or a pipe."""

import os
import sys
from collections.abc import Iterable

from polars_regmetrics.texts import harmless


def complain(message: str) -> None:
    print(f"regmetrics: {harmless(message)}", file=sys.stderr)


def emit(pieces: Iterable[str]) -> None:
    """Print to standard output. A reader that stops early, like `head`, is no error."""
    encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
    try:
        for piece in pieces:
            shown = harmless(piece, keep="\n") if sys.stdout.isatty() else piece
            sys.stdout.buffer.write(shown.encode(encoding, "backslashreplace"))
        sys.stdout.flush()
    except BrokenPipeError:  # Python would try again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
