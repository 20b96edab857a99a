"""Data and comparisons that several test files use."""

import functools
import math
import random

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_regmetrics as rm
from tests.oracle import CASES, CLASSES

each_case = pytest.mark.parametrize(
    ("name", "options"),
    [
        pytest.param(name, options, id=f"{name}{list(options.values()) or ''}")
        for name, variants in CASES.items()
        for options in variants
    ],
)
each_weighting = pytest.mark.parametrize("weight", [None, "w"])


def configured(name, options):
    return getattr(rm, name).with_options(**options)


def close_to(expected, rel=1e-10, abs=1e-11):
    """Like `pytest.approx`, but null equals only null and NaN only NaN."""
    if isinstance(expected, list):
        return [close_to(value, rel, abs) for value in expected]
    return expected if expected is None else pytest.approx(expected, rel, abs, nan_ok=True)


def assert_same(result, expected, rel=1e-10, **options):
    assert_frame_equal(result, expected, rel_tol=rel, abs_tol=1e-11, **options)


def streams(query):
    graph = query.show_graph(engine="streaming", plan_stage="physical", raw_output=True)
    return "in-memory-map" not in graph


def dirty_for(name):
    return dirty(binary=name in CLASSES)


@functools.cache
def dirty(binary=False, groups=90):
    """Small groups with ties, nulls, zeros and NaNs, in columns that are chunked differently."""
    rng = random.Random(7)
    rows = []
    for group in range(groups):
        nulls, faults = rng.choice([0, 0, 0.2, 0.7]), rng.choice([0, 0, 0, 0.12])
        fine = rng.random() < 0.5

        def draw(usual, bad, nulls=nulls, faults=faults):
            luck = rng.random()
            return None if luck < nulls / 2 else rng.choice(bad) if luck > 1 - faults else usual

        def value(fine=fine):
            return rng.randint(1, 63) / 64 * (1 if binary else 5) if fine else rng.randint(0, 2) / 2

        for _ in range(rng.choice([1, 2, 2, 3, 5, 8, 13])):
            actual = float(rng.random() < 0.5) if binary else 0.1 if group % 11 == 0 else value()
            rows.append(
                {
                    "g": group,
                    "y": draw(actual, [math.nan, -2.0]),
                    "pred": draw(actual if group % 13 == 0 else value(), [math.nan, -1.5, 3.0]),
                    "other": draw(value(), [math.nan, -1.0]),
                    "w": draw(rng.choice([0, 0.25, 1, 1, 2, 7, 300]), [math.nan, -1.0]),
                }
            )
    frame = pl.DataFrame(rows, schema_overrides=dict.fromkeys(list(rows[0])[1:], pl.Float64))
    cuts = zip(frame, (5, 11, 100, 37, 201), strict=True)
    return pl.DataFrame([column[:cut].append(column[cut:]) for column, cut in cuts])


def clean(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.gamma(3, 2, rows) + 0.5
    chance = rng.uniform(0.02, 0.98, rows).round(2)
    return pl.DataFrame(
        {
            "g": rng.choice(["a", "b", "c"], rows),
            "h": rng.integers(0, 2, rows),
            "day": rng.integers(0, 20, rows),
            "y": y,
            "pred": y * rng.lognormal(0, 0.2, rows),
            "other": y * rng.lognormal(0.05, 0.3, rows),
            "w": rng.uniform(0.2, 3, rows),
            "event": rng.random(rows) < chance,
            "chance": chance,
        }
    )
