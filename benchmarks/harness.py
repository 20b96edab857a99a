"""Timing, checking and printing."""

import math
import subprocess
import sys
import time
from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

type Run = Callable[[], object]


def predictions(rows: int, groups: int, seed: int = 0) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    actual = rng.gamma(9, 10, rows) + 20
    return pl.DataFrame(
        {
            "g": rng.integers(0, groups, rows),
            "y": actual,
            "pred": actual * rng.lognormal(0, 0.1, rows),
            "w": rng.uniform(0.5, 2, rows),
        }
    )


def race(runs: Mapping[str, Run]) -> tuple[dict[str, float], dict[str, object]]:
    """Each one's best time and its result. They take turns, so that noise hits all alike."""
    best, spent, results = dict.fromkeys(runs, math.inf), dict.fromkeys(runs, 0.0), {}
    for turn in range(50):
        for name, run in runs.items():
            if turn >= 2 and spent[name] > (1.5 if turn < 5 else 0.3):
                continue
            start = time.perf_counter()
            results[name] = run()
            seconds = time.perf_counter() - start
            best[name], spent[name] = min(best[name], seconds), spent[name] + seconds
    return best, results


def numbers(result: object) -> np.ndarray:
    """A result's metric values in the order of the keys, which are the columns named g..."""
    if not isinstance(result, pl.DataFrame):
        return np.asarray(result, dtype=float)
    keys = [name for name in result.columns if name in ("g", "g2")]
    frame = result.sort(keys) if keys else result
    return frame.drop(*keys, "count", "n_missing", "model", strict=False).to_numpy().astype(float)


def check_same(ours: object, theirs: object, tolerance: float = 1e-6) -> None:
    """Where we say that a value is undefined, the peers differ from us and from each other."""
    a, b = numbers(ours).ravel(), numbers(theirs).ravel()
    defined = ~np.isnan(a)
    assert defined.mean() > 0.9, "too few values to compare"
    np.testing.assert_allclose(a[defined], b[defined], rtol=tolerance, atol=1e-9)


def versus(
    work: str,
    ours: Mapping[str, Run],
    peers: Mapping[str, Run],
    check: Callable[[object, object], None] | None = check_same,
) -> None:
    """Print a row for each of our calls against each peer."""
    times, results = race({**ours, **peers})
    for call in ours:
        for peer in peers:
            if check:
                check(results[call], results[peer])
            ratio = times[peer] / times[call]
            _row(f"{work}: {call}", _ms(times[call]), peer, _ms(times[peer]), f"{ratio:.2f}×")


def alone(work: str, figure: float, unit: str) -> None:
    _row(work, f"{figure:,.1f} {unit}", "", "", "")


def milliseconds(run: Run) -> float:
    return race({"": run})[0][""] * 1e3


def python(code: str) -> str:
    return subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True
    ).stdout.decode()


def peak_megabytes(code: str) -> float:
    """The most memory that a fresh process held, sampled. Mapped files are the system's cache."""
    process = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with open(f"/proc/{process.pid}/status") as status:
            peak = max([peak, *(int(s.split()[1]) for s in status if s.startswith("RssAnon"))])
        time.sleep(0.005)
    assert process.returncode == 0
    return peak / 1024


def heading(title: str) -> None:
    print(f"\n## {title}\n")
    _row("work", "we take", "against", "it takes", "ratio")
    _row("---", "--:", "---", "--:", "--:")


def _ms(seconds: float) -> str:
    return f"{seconds * 1e3:,.{1 if seconds < 0.1 else 0}f} ms"


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
