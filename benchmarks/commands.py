"""Every command on a Parquet file, from its start to its end."""

import functools
import subprocess
import sys
import tempfile

from benchmarks.functions import FEATURES, SIZES, sales
from benchmarks.harness import alone, milliseconds, python

SCORED = "rows.parquet --actual y --predicted pred"
SEGMENTS, OFFERED = "--by g g2", f"--features {' '.join(FEATURES)}"
COMMANDS = (
    f"evaluate {SCORED} {SEGMENTS} --weight w",
    f"compare {SCORED} {SEGMENTS} --baseline old --fail-if-worse --margin 0.5",
    f"leaderboard {SCORED} old --over g g2",
    f"calibration {SCORED}",
    "cutpoints rows.parquet --actual event --predicted chance --best f1",
    f"stepwise rows.parquet --actual y {OFFERED}",
    f"weak-segments {SCORED} {OFFERED}",
    f"report {SCORED} {SEGMENTS} --baseline old {OFFERED} --output review.html",
    f"accumulate {SCORED} {SEGMENTS} date --output state.parquet",
    "finalize state.parquet --by g",
    "trailing state.parquet --time date --period 28d --output windows.parquet",
    "drift state.parquet --time date --recent 7d",
)


def time_command(size: str, line: str, folder: str) -> None:
    arguments = [sys.executable, "-m", "polars_regmetrics", *line.split()]
    call = functools.partial(subprocess.run, arguments, cwd=folder, check=True, capture_output=True)
    alone(f"{size}: `{line.split()[0]}`", milliseconds(call), "ms")


def run() -> None:
    alone("starting Python and Polars", milliseconds(lambda: python("import polars")), "ms")
    with tempfile.TemporaryDirectory() as folder:
        for line in ("metrics", "demo"):
            time_command("no file", line, folder)
        for size, shape in SIZES.items():
            sales(*shape).write_parquet(f"{folder}/rows.parquet")
            for line in COMMANDS:
                time_command(size, line, folder)
