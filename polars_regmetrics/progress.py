"""A sign of life during long work."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator, Sequence

_SHOWING = threading.Lock()
_steps: dict[object, str] = {}
"""What each `counted` loop is at."""


@contextlib.contextmanager
def progress(activity: str) -> Iterator[None]:
    """On a terminal or in a notebook, show how long the work has run, once it takes a while."""
    done, start = threading.Event(), time.monotonic()

    def tick() -> None:
        line = ""
        while not done.wait(0.2 if line else 0.7):
            step = [activity, *_steps.copy().values()][-1]
            line = f"{step}... {time.monotonic() - start:.1f} s".ljust(len(line))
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


def counted[T](items: Sequence[T], activity: str) -> Iterator[T]:
    """The items, while `progress` shows how far they have come."""
    loop = object()
    try:
        with progress(activity) if items[1:] else contextlib.nullcontext():
            for number, item in enumerate(items, 1):
                if len(items) > 1:
                    _steps[loop] = f"{activity} {number:,} of {len(items):,}"
                yield item
    finally:
        _steps.pop(loop, None)


def _is_watched() -> bool:
    """A notebook's stream is no terminal, but it rewrites a line as one does."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_notebook or bool(sys.stderr and sys.stderr.isatty())
