"""How often verdicts and the gate are wrong, and how often they find a real difference.

Run `python -m benchmarks.verdicts`. It is seeded, and takes a few minutes.
"""

from collections.abc import Callable

import numpy as np
import polars as pl
import scipy.signal
import scipy.stats

import polars_regmetrics as rm

type Draw = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]


def autoregressive(share: float) -> Draw:
    def draw(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        noise = rng.normal(size=(shape[0], shape[1] + 50))
        return scipy.signal.lfilter([1], [1, -share], noise)[:, 50:]

    return draw


def overlapping(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """The errors of forecasts 14 steps ahead, made every step."""
    walk = rng.normal(size=(shape[0], shape[1] + 14)).cumsum(axis=1)
    return walk[:, 14:] - walk[:, :-14]


ERRORS: dict[str, Draw] = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "t(5)": lambda rng, shape: rng.standard_t(5, shape),
    "integer": lambda rng, shape: rng.integers(-3, 4, shape).astype(float),
    "AR(1), 0.5": autoregressive(0.5),
    "AR(1), 0.8": autoregressive(0.8),
    "14-step": overlapping,
}
CLAIMS = {"Poisson": "poisson_deviance", "Bernoulli": "log_loss", "lognormal": "gamma_deviance"}


def segments(**columns: np.ndarray) -> pl.DataFrame:
    """Each row of the arrays is a segment `g`, and each of their columns a period `t`."""
    g, t = np.indices(columns["y"].shape).reshape(2, -1)
    return pl.DataFrame({"g": g, "t": t} | {n: values.ravel() for n, values in columns.items()})


def two_models(errors: str, shape: tuple[int, int], seed: int, worse_by: float = 0) -> pl.DataFrame:
    rng = np.random.default_rng([seed, *shape])
    y, draw = rng.integers(50, 150, shape).astype(float), ERRORS[errors]
    return segments(y=y, old=y + draw(rng, shape), new=y + draw(rng, shape) * (1 + worse_by))


def compared(frame: pl.DataFrame, **options: object) -> pl.DataFrame:
    return rm.compare(frame, "y", "new", baseline="old", by="g", **options)


def share(flags: pl.Series) -> float:
    return flags.fill_null(False).mean()


def false_alarms(
    errors: str, rows: int, tables: int, time: str | None = None
) -> tuple[float, float]:
    """For equal models in 200 segments: the p-values below 0.05, and the tables with a verdict."""
    frames = (two_models(errors, (200, rows), seed) for seed in range(tables))
    found = [compared(frame, metrics=["mae", "rmse"], time=time) for frame in frames]
    low = (
        pl.concat(found).group_by("metric").agg((pl.col("p_value") < 0.05).fill_null(False).mean())
    )
    decided = [table["verdict"].is_in(["better", "worse"]).any() for table in found]
    return low["p_value"].max(), np.mean(decided)


def too_low(claims: str, rows: int, count: int, factor: float, verdict: str) -> float:
    """The share of segments in which a model that is too low gets a verdict.

    It is the least favourable share among the default metrics and the claims' own deviance.
    "worse" needs only one of the default metrics.
    """
    rng, shape = np.random.default_rng(rows), (count, rows)
    true = rng.uniform(0.03, 0.07, shape)
    y = {
        "Poisson": lambda: rng.poisson(true),
        "Bernoulli": lambda: rng.random(shape) < true,
        "lognormal": lambda: true * rng.lognormal(-(1.5**2) / 2, 1.5, shape),
    }[claims]()
    frame = segments(y=y, old=true, new=true * factor)
    tables = (compared(frame, metrics=metrics) for metrics in (None, [CLAIMS[claims]]))
    shares = [
        max(share(rows["verdict"] == verdict) for rows in table.partition_by("metric"))
        for table in tables
    ]
    return max(shares) if verdict == "better" else min(shares)


def too_low_alone(rows: int, runs: int) -> float:
    """`too_low` by the default metrics, for lognormal claims in a table of one segment."""
    rng, found = np.random.default_rng(rows), []
    for _ in range(runs):
        true = rng.uniform(0.03, 0.07, (1, rows))
        y = true * rng.lognormal(-(1.5**2) / 2, 1.5, true.shape)
        found.append("better" in compared(segments(y=y, old=true, new=true * 0.7))["verdict"])
    return np.mean(found)


def relative_power(rows: int, count: int, time: str | None = None) -> float:
    """Our power over the paired t-test's, where that is about 80%."""
    frame = two_models("normal", (count, rows), 0, worse_by=3.45 / rows**0.5)
    new, old = (
        (frame[model] - frame["y"]).abs().to_numpy().reshape(count, rows)
        for model in ("new", "old")
    )
    paired = (scipy.stats.ttest_rel(new, old, axis=1).pvalue < 0.05).mean()
    return share(compared(frame, metrics="mae", time=time)["p_value"] < 0.05) / paired


def gate_passes(errors: str, shape: tuple[int, int], runs: int) -> float:
    by = "g" if shape[0] > 1 else None
    frames = (two_models(errors, shape, seed) for seed in range(runs))
    return np.mean([rm.gate(frame, "y", "new", baseline="old", by=by).passed for frame in frames])


def gate_passes_on_claims(policies: int, factor: float, runs: int) -> float:
    """One policy in twenty has a lognormal claim. The new model is the true one times a factor."""
    rng, passed = np.random.default_rng(policies), []
    for _ in range(runs):
        rate = rng.uniform(0.03, 0.07, policies)
        y = (rng.random(policies) < rate) * rng.lognormal(-(1.5**2) / 2, 1.5, policies)
        frame = pl.DataFrame({"y": y, "old": rate, "new": rate * factor})
        passed.append(rm.gate(frame, "y", "new", baseline="old").passed)
    return np.mean(passed)


def main() -> None:
    def row(case: str, *shares: float) -> None:
        print(f"| {case} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)

    print("| equal models | p below 0.05 | tables with a verdict |\n|---|--:|--:|")
    for errors, rows in (("normal", 30), ("normal", 100), *(("integer", n) for n in (2, 6, 10))):
        row(f"{errors} errors, {rows} rows", *false_alarms(errors, rows, 200))
    for errors in ("normal", "AR(1), 0.5", "AR(1), 0.8", "14-step"):
        for rows in (90, 365):
            row(f"{errors} errors, `time`, {rows} periods", *false_alarms(errors, rows, 200, "t"))
    sizes = (10, 30, 100, 300, 1000)
    print(f"\n| too low, yet better | {' | '.join(map(str, sizes))} rows |\n|---|{'--:|' * 5}")
    for claims in CLAIMS:
        for factor in (0.8, 0.7):
            row(
                f"{claims}, × {factor}",
                *(too_low(claims, n, 10_000, factor, "better") for n in sizes),
            )
    row("the same in a table of one segment", *(too_low_alone(n, 1000) for n in sizes))
    print("\n| case | share |\n|---|--:|")
    for rows, time in ((100, None), (1000, None), (90, "t")):
        unit = "periods" if time else "rows"
        row(f"power over the paired t-test's, {rows:,} {unit}", relative_power(rows, 10_000, time))
    for claims in ("Poisson", "Bernoulli"):
        row(f"{claims}, × 0.7, 20,000 rows: worse", too_low(claims, 20_000, 500, 0.7, "worse"))
    shapes = ((1, 100), (1, 300), (1, 1000), (1, 3000), (1, 10_000), (100, 100), (5000, 6))
    names = " | ".join(f"{count:,} × {rows:,}" for count, rows in shapes)
    print(f"\n| the gate passes equal models | {names} |\n|---|{'--:|' * len(shapes)}")
    for errors in ("normal", "t(5)"):
        row(f"{errors} errors", *(gate_passes(errors, shape, 200) for shape in shapes))
    print(f"\n| the gate passes | 500 | 2,000 | 20,000 policies |\n|---|{'--:|' * 3}")
    for factor in (0, 0.7, 0.97):
        shares = (gate_passes_on_claims(policies, factor, 200) for policies in (500, 2000, 20_000))
        row(f"the true model × {factor}", *shares)


if __name__ == "__main__":
    main()
