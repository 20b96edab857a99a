"""Check `stepwise` against NIST's certified fits and R's `step()` on mtcars.

Usage: python -m benchmarks.reference FOLDER, where FOLDER holds expected.json, mtcars.csv,
nist_longley.csv, nist_norris.csv and nist_filip.csv.
"""

import json
import math
import sys
from pathlib import Path

import polars as pl

import polars_regmetrics as rm


def digits(found: float, certified: str) -> float:
    return -math.log10(max(abs(found / float(certified) - 1), 1e-15))


def main(folder: Path) -> None:
    expected = json.loads((folder / "expected.json").read_text())
    for name, degree, needed in (("longley", 0, 10), ("norris", 1, 10), ("filip", 10, 7)):
        data, right = pl.read_csv(folder / f"nist_{name}.csv"), expected[f"nist_{name}"]
        if degree:
            data = data.select("y", **{f"x{k}": pl.col("x") ** k for k in range(1, degree + 1)})
        fit = rm.stepwise(data, "y", keep=data.columns[1:])
        pairs = zip(fit.coefficients["estimate"], right["coefficients"].values(), strict=True)
        worst = min(digits(*pair) for pair in pairs)
        sse = digits(fit.selected["sse"].item(), right["sse"])
        print(f"{name}: worst coefficient {worst:.1f} digits, SSE {sse:.1f} digits")
        assert min(worst, sse) >= needed
    cars = pl.read_csv(folder / "mtcars.csv", infer_schema_length=None)
    for direction in ("backward", "forward"):
        path = rm.stepwise(cars, "mpg", direction=direction).path
        steps = path[1:].select("action", "term").rows()
        moves = [f"{'+' if action == 'add' else '-'} {term}" for action, term in steps]
        right = expected["mtcars"][direction]
        assert moves == right["moves"]
        assert path["aic"].round(2).to_list() == [float(aic) for aic in right["aic_path"]]
        print(f"mtcars {direction}: the same {len(moves)} moves and AICs as R")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
