"""The rows that count, split at random into those that are searched and those kept aside."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_regmetrics.columns import is_text
from polars_regmetrics.finder.confirmation import Numbers
from polars_regmetrics.finder.features import Feature
from polars_regmetrics.finder.search import Codes
from polars_regmetrics.inference.units import Units
from polars_regmetrics.inference.written_times import in_order

# More rows would cost time, and show nothing that is large enough to matter.
_MOST_SEARCHED, _MOST_KEPT = 250_000, 500_000


class Half(NamedTuple):
    numbers: pl.DataFrame
    codes: list[Codes]
    clusters: Numbers | None
    times: Numbers | None


def halves(
    rows: pl.LazyFrame, features: Sequence[Feature], numbers: Sequence[str], units: Units
) -> tuple[Half, Half]:
    """A cluster, or else a period, is in one half only. The rows' order does not matter."""
    labels = {"cluster": units.clusters, "time": [units.time] if units.time else []}
    schema = rows.collect_schema()
    # A category's own hash depends on the order in which its levels turned up.
    rows = rows.with_columns(
        pl.col(c).cast(pl.String) for c in (*units.clusters, *labels["time"]) if is_text(schema[c])
    )
    hashes = [pl.struct(columns).hash().alias(name) for name, columns in labels.items() if columns]
    frame = rows.select(
        *(f.codes() for f in features), *numbers, *labels["time"], *hashes[:1]
    ).collect()
    order = frame.hash_rows().arg_sort()
    # Equal rows are told apart by their place, so that they fall into the halves independently.
    chance = pl.int_range(frame.height, eager=True).hash()
    unit = frame[hashes[0].meta.output_name()].gather(order) if hashes else chance
    sides = unit.hash(1).to_numpy() % 2
    found = []
    for side, most in enumerate((_MOST_SEARCHED, _MOST_KEPT)):
        is_own = sides == side
        if is_own.sum() > most:
            is_own &= chance.to_numpy() < np.uint64(most / is_own.sum() * 2**64)
        own = frame[order.filter(is_own)]
        times = own[units.time] if units.time else None
        if times is not None and times.dtype == pl.String:
            times = in_order(times, "time")
        found.append(
            Half(
                own.select(numbers),
                [own[feature.column].to_numpy() for feature in features],
                _numbered(own["cluster"]) if units.clusters else None,
                None if times is None else _numbered(times),
            )
        )
    return found[0], found[1]


def _numbered(labels: pl.Series) -> Numbers:
    return labels.to_physical().rank("dense").fill_null(0).to_numpy().astype(np.intp)
