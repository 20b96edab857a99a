"""Writing to a terminal or a pipe."""

import contextlib
import os
import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator

# Controls, line separators, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def harmless(text: str, keep: str = "") -> str:
    """The text with its control characters spelt out."""
    return _UNSAFE.sub(lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], text)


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


@contextlib.contextmanager
def progress(activity: str) -> Iterator[None]:
    """On a terminal, show for how long the work has been running once it takes a while."""
    done, start = threading.Event(), time.monotonic()

    def tick() -> None:
        line = ""
        while not done.wait(0.2 if line else 0.7):
            line = f"{activity}... {time.monotonic() - start:.1f} s"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)

    ticker = threading.Thread(target=tick, daemon=True)
    if sys.stderr.isatty():
        ticker.start()
    try:
        yield
    finally:
        done.set()
        if ticker.is_alive():
            ticker.join()
