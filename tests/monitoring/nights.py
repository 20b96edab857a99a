"""Months of daily rows."""

import math
from datetime import date

import numpy as np
import polars as pl

import polars_regmetrics as rm

START = date(2026, 1, 5)


def daily(segments, days, change=1.0, seed=0):
    """Errors with a weekly pattern and shocks that last. Segment 0 changes in the last week."""
    rng = np.random.default_rng(seed)
    shocks = rng.normal(0, 0.1, (segments, days))
    for day in range(1, days):
        shocks[:, day] = 0.5 * shocks[:, day - 1] + math.sqrt(0.75) * shocks[:, day]
    scale = np.exp(shocks) * np.where(np.arange(days) % 7 == 5, 2, 1)
    scale[0, -7:] *= change
    g, day = (np.repeat(index.ravel(), 20) for index in np.indices(scale.shape))
    y = rng.normal(50, 10, len(g))
    frame = pl.DataFrame({"g": g, "day": day, "y": y, "pred": y + rng.normal(0, scale[g, day])})
    return frame.with_columns(date=pl.lit(START) + pl.duration(days="day"))


def state_of(frame, metrics="mae"):
    return rm.accumulate(frame, "y", "pred", by=["g", "date"], metrics=metrics)
