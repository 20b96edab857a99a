"""A sign of life during long work."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

_SHOWING = threading.Lock()


@contextlib.contextmanager
def progress(activity: str) -> Iterator[None]:
    """On a terminal or in a notebook, show how long the work has run, once it takes a while."""
    done, start = threading.Event(), time.monotonic()

    def tick() -> None:
        line = ""
        while not done.wait(0.2 if line else 0.7):
            line = f"{activity}... {time.monotonic() - start:.1f} s"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)

    ticker = threading.Thread(target=tick, daemon=True)
    is_outermost = _SHOWING.acquire(blocking=False)
    if is_outermost and _is_watched():
        ticker.start()
    try:
        yield
    finally:
        done.set()
        if ticker.is_alive():
            ticker.join()
        if is_outermost:
            _SHOWING.release()


def _is_watched() -> bool:
    """A notebook's stream is no terminal, but it rewrites a line as one does."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_notebook or bool(sys.stderr and sys.stderr.isatty())
