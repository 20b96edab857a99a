"""The standard error of a finding on the rows that were kept from the search."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_regmetrics.finder.search import Floats, Mask
from polars_regmetrics.inference import periods, skewed_t
from polars_regmetrics.inference.spread import Spread

type Numbers = NDArray[np.intp]
LEAST_UNITS = 6


class Evidence(NamedTuple):
    """An estimate of how much worse a segment is. Without enough units its error is NaN."""

    value: float
    error: float
    skew: float
    degrees: float
    n_units: float


NO_EVIDENCE = Evidence(0.0, math.nan, 0.0, 1.0, 2.0)


def evidence(
    value: float,
    influence: Floats,
    sides: list[Mask],
    clusters: Numbers | None,
    times: Numbers | None,
) -> Evidence:
    """`influence` is each row's on the value. The side with the fewest units limits the test.

    `clusters` and `times` number the rows' units from 0, the times in order.
    """
    ways: list[tuple[Numbers | None, bool]] = [
        (units, units is times) for units in (clusters, times) if units is not None
    ] or [(None, False)]
    found = [_one_way(value, influence, sides, *way) for way in ways]
    widest = max(found, key=lambda one: one.error if math.isfinite(one.error) else math.inf)
    return widest._replace(degrees=min(one.degrees for one in found))


def _one_way(
    value: float, influence: Floats, sides: list[Mask], units: Numbers | None, is_time: bool
) -> Evidence:
    if units is None:
        sums, n = influence, float(min(side.sum() for side in sides))
    else:
        sums = np.bincount(units, influence).astype(float)
        # One large unit among small ones is worth little more than one.
        sizes = (np.bincount(units[side]).astype(float) for side in sides)
        n = min(size.sum() ** 2 / max((size**2).sum(), 1) for size in sizes)
    if n < LEAST_UNITS:
        return NO_EVIDENCE._replace(value=value)
    spread = Spread.of_terms(pl.col("sums"), are_periods=is_time)
    error, skew = (
        pl.DataFrame({"sums": sums})
        .select(error=pl.max_horizontal(spread.error, spread.independent_error), skew=spread.skew)
        .row(0)
    )
    degrees = pl.select(periods.n_waves(pl.lit(n))).item() if is_time else n - 1
    # The estimate is the sum of the units, and only n of them estimate its error.
    error *= math.sqrt(len(sums) * (len(sums) - 1) * n / (n - 1))
    return Evidence(value, error, skew, degrees, n)


def tested(found: list[Evidence], alpha: float) -> pl.DataFrame:
    """`p_value`, `lower` and `upper` of each estimate. One that is not above 0 has a p of 1."""
    table = pl.DataFrame(found, dict.fromkeys(Evidence._fields, pl.Float64), orient="row")
    value, error, skew, degrees, n_units = map(pl.col, Evidence._fields)
    estimate = skewed_t.Estimate(value, error, skew)
    p = skewed_t.p_value(*estimate.statistics(), degrees, n_units)
    lower, upper = estimate.interval(*skewed_t.critical_values(alpha, degrees, n_units))
    is_above = (value > 0) & value.is_finite() & error.is_finite()
    return table.select(p_value=pl.when(is_above).then(p).otherwise(1.0), lower=lower, upper=upper)
