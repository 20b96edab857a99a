"""rapidstats has no build for Python 3.15, so it runs in a process of an older one.

`RAPIDSTATS_PYTHON` names that Python, which runs this file. It holds the rows before it is timed.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator

import polars as pl

CUTPOINTS = [step / 20 for step in range(1, 20)]


@contextlib.contextmanager
def rapidstats_peer(work: str, frame: pl.DataFrame) -> Iterator[dict[str, Callable[[], object]]]:
    """The peers for `versus`: rapidstats doing the work on this frame, or none."""
    if not (python := os.environ.get("RAPIDSTATS_PYTHON")):
        yield {}
        return
    with tempfile.TemporaryDirectory() as folder:
        frame.write_parquet(path := f"{folder}/rows.parquet")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([python, "-P", __file__, work, path], **pipes) as process:

            def run() -> object:
                print(file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

            run()  # waits until it has started
            yield {"rapidstats": run}


def serve(work: str, path: str) -> None:
    """Do the work once for each line of input."""
    import rapidstats  # noqa: PLC0415 - Python 3.14 has no lazy imports

    frame = pl.read_parquet(path).rechunk()

    def bootstrap() -> list[tuple[float, float, float]]:
        parts = frame.sort("g").partition_by("g")
        return [rapidstats.Bootstrap().r2(part["y"], part["pred"]) for part in parts]

    def cutpoints() -> list[float]:
        count = rapidstats.metrics.confusion_matrix_at_thresholds
        table = count(frame["event"], frame["chance"], CUTPOINTS, ["tp"])
        return table["value"].fill_null(0).fill_nan(0).sort(descending=True).to_list()

    run = {"bootstrap": bootstrap, "cutpoints": cutpoints}[work]
    for _ in sys.stdin:
        print(json.dumps(run()), flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
