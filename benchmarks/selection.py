"""Variable selection."""

import tempfile

import numpy as np
import polars as pl
import statsmodels.api as sm

import polars_regmetrics as rm
from benchmarks.harness import alone, milliseconds, peak_megabytes, versus


def regression(rows: int, features: int, groups: int = 1) -> pl.DataFrame:
    """Correlated features, of which every third matters."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, features)) + rng.normal(size=(rows, 1))
    y = x[:, ::3].sum(axis=1) + rng.normal(0, 2, rows)
    return pl.DataFrame(x).with_columns(y=y, g=rng.permutation(rows) % groups)


def against_one_fit(work: str, frame: pl.DataFrame, by: str | None) -> None:
    features = frame.columns[:-2]
    parts = frame.sort("g").partition_by("g")
    arrays = [(p["y"].to_numpy(), sm.add_constant(p[features].to_numpy())) for p in parts]
    versus(
        work,
        {"a whole backward search": lambda: rm.stepwise(frame, "y", features, by=by)},
        {"statsmodels, the full model once": lambda: [sm.OLS(*a).fit().ssr for a in arrays]},
        lambda ours, theirs: np.testing.assert_allclose(ours.path.filter(step=0)["sse"], theirs),
    )


def run() -> None:
    against_one_fit("200,000 rows × 30 features", regression(200_000, 30), None)
    against_one_fit("1,000 segments × 500 rows × 10 features", regression(500_000, 10, 1000), "g")
    for terms in (20, 24):
        frame = regression(10_000, terms).drop("g")
        time = milliseconds(lambda frame=frame: rm.stepwise(frame, "y", direction="exhaustive"))
        alone(f"exhaustive search over {terms} terms", time, "ms")
    frame = regression(2_000_000, 4, 100_000)
    fit = rm.stepwise(frame, "y", by="g")
    work = "100,000 segments × 20 rows × 4 features"
    alone(f"{work}: search", milliseconds(lambda: rm.stepwise(frame, "y", by="g")), "ms")
    alone(f"{work}: `predict`", milliseconds(lambda: fit.predict(frame)), "ms")
    alone(f"{work}: `expr()`", milliseconds(lambda: frame.select(fit.expr())), "ms")
    with tempfile.TemporaryDirectory() as folder:
        part = regression(1_000_000, 30).drop("g")
        for millions in (10, 20, 40):
            pl.concat([part.lazy()] * millions).sink_parquet(path := f"{folder}/{millions}.parquet")
            peak = peak_megabytes(f"import polars_regmetrics as rm; rm.stepwise({path!r}, 'y')")
            alone(f"{millions}M rows × 30 features from Parquet", peak, "MB")
