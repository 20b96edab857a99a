"""How often 95% intervals hold the true value, beside SciPy's BCa bootstrap on the same samples.

Run `python -m benchmarks.coverage`. It is seeded, and takes several minutes.
"""

import functools
import math

import numpy as np
import polars as pl
import scipy.stats

import polars_regmetrics as rm

METRICS = ["mae", "rmse", "bias", "r2", "wape"]
SETTINGS = ["normal", "t(5)", "skewed", "heteroscedastic", "weights", "clusters"]
SAMPLES = {30: 2000, 100: 2000, 1000: 1000}
CLUSTER_ROWS = 3


def draw(setting: str, rows: int, samples: int, seed: int = 0) -> dict[str, np.ndarray]:
    """A row of each array per sample."""
    rng, shape = np.random.default_rng([seed, rows, SETTINGS.index(setting)]), (samples, rows)
    signal, noise = rng.normal(size=(2, *shape))
    if setting == "t(5)":
        noise = rng.standard_t(5, shape) * math.sqrt(3 / 5)
    elif setting == "skewed":
        noise = rng.exponential(size=shape) - 1
    elif setting == "heteroscedastic":
        noise *= np.exp(signal / 2)
    elif setting == "clusters":  # half of the variance is shared within a cluster
        shared = rng.normal(size=shape)[:, np.arange(rows) // CLUSTER_ROWS]
        noise = (noise + shared) / math.sqrt(2)
    weight = rng.gamma(3, size=shape) if setting == "weights" else np.ones(shape)
    return {"y": 10 + 2 * signal + noise, "pred": 10.2 + 2 * signal, "w": weight}


def sums(sample: dict[str, np.ndarray]) -> np.ndarray:
    y, error = sample["y"], sample["pred"] - sample["y"]
    return sample["w"] * np.array([np.ones_like(y), abs(error), error**2, error, y, y**2, abs(y)])


def metrics_of(sums: np.ndarray) -> np.ndarray:
    _, mae, mse, bias, mean, square, size = sums / sums[0]
    return np.array([mae, np.sqrt(mse), bias, 1 - mse / (square - mean**2), mae / size])


@functools.cache
def truth(setting: str) -> np.ndarray:
    return metrics_of(
        sum(sums(draw(setting, 1000, 500, seed)).sum(axis=(1, 2)) for seed in range(1, 9))
    )


def ours(sample: dict[str, np.ndarray], setting: str) -> dict[str, float]:
    number, row = np.indices(sample["y"].shape).reshape(2, -1)
    frame = pl.DataFrame({name: values.ravel() for name, values in sample.items()})
    table = rm.evaluate(
        frame.with_columns(sample=number, cluster=row // CLUSTER_ROWS),
        "y",
        "pred",
        by="sample",
        metrics=METRICS,
        weight="w" if setting == "weights" else None,
        cluster="cluster" if setting == "clusters" else None,
        ci=0.95,
    )
    return {
        name: ((table[f"{name}_lower"] <= true) & (true <= table[f"{name}_upper"]))
        .fill_null(False)
        .mean()
        for name, true in zip(METRICS, truth(setting).tolist(), strict=True)
    }


def on_claims(policies: int, books: int) -> list[float]:
    """One policy in twenty has a lognormal claim, and the model predicts the true mean."""
    rng, mean = np.random.default_rng(policies), 0.05 * math.exp(1.5**2 / 2)
    claims = (rng.random(policies * books) < 0.05) * rng.lognormal(0, 1.5, policies * books)
    frame = pl.DataFrame({"book": np.arange(len(claims)) % books, "y": claims, "pred": mean})
    true = {"bias": 0.0, "rmse": math.sqrt(0.05 * math.exp(2 * 1.5**2) - mean**2)}
    table = rm.evaluate(frame, "y", "pred", by="book", metrics=list(true), ci=0.95)
    return [
        ((table[f"{name}_lower"] <= value) & (value <= table[f"{name}_upper"]))
        .fill_null(False)
        .mean()
        for name, value in true.items()
    ]


def bootstrap(sample: dict[str, np.ndarray], setting: str) -> np.ndarray:
    """Where there are clusters, it resamples whole ones."""
    units, rng, covered = sums(sample), np.random.default_rng(0), []
    if setting == "clusters":
        units = np.add.reduceat(units, range(0, units.shape[2], CLUSTER_ROWS), axis=2)
    for own in units.swapaxes(0, 1):

        def statistic(chosen: np.ndarray, axis: int, own: np.ndarray = own) -> np.ndarray:
            return metrics_of(np.array([values[chosen].sum(axis=axis) for values in own]))

        result = scipy.stats.bootstrap(
            [np.arange(own.shape[1])], statistic, n_resamples=1999, rng=rng
        )
        low, high = result.confidence_interval
        covered.append((low <= truth(setting)) & (truth(setting) <= high))
    return np.mean(covered, axis=0)


def main() -> None:
    print(f"| errors | n | {' | '.join(METRICS)} |\n|---|--:|{'--:|' * len(METRICS)}")
    for setting in SETTINGS:
        for rows, samples in SAMPLES.items():
            sample = draw(setting, rows, samples)
            pairs = zip(ours(sample, setting).values(), bootstrap(sample, setting), strict=True)
            cells = (f"{100 * own:.1f} ({100 * theirs:.1f})" for own, theirs in pairs)
            print(f"| {setting} | {rows:,} | {' | '.join(cells)} |", flush=True)
    for policies in (1000, 5000):
        bias, rmse = on_claims(policies, 2000)
        print(f"\nclaims of {policies:,} policies: bias {bias:.1%}, rmse {rmse:.1%}")


if __name__ == "__main__":
    main()
