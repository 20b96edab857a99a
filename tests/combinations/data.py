"""What each value of a factor means for the data."""

import functools
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

KEYS = {"no_key": [], "one_key": ["g"], "two_keys": ["g", "h"], "null_key": ["gappy"]}
SIZES = {"empty": 0, "one_row": 1, "many_rows": 80}

# Two kinds of label for the keys, features and clusters. None is first seen in sorted order.
LABELS = {
    "numbers": [pl.Series([10, -3, 2], dtype=pl.Int16), pl.Series([2.5, 0.0, -1.5])],
    "text": [pl.Series(["west", "east", "Åland"]), pl.Series(["9", "10", ""])],
    "categories": [
        pl.Series(["west", "east", "north"], dtype=pl.Categorical),
        pl.Series(["high", "low", "mid"], dtype=pl.Enum(["low", "unused", "mid", "high"])),
    ],
    "dates": [
        pl.Series([date(2024, 2, 29), date(1969, 12, 31), date(2024, 1, 5)]),
        pl.Series([datetime(2024, 3, 9, 12, 30), datetime(2024, 3, 1), datetime(2023, 7, 4, 6)]),
    ],
}

# For the actual `y`, the prediction `pred`, the actual `event` and the weight `w`.
DTYPES = {
    "floats": [pl.Float64, pl.Float64, pl.Float64, pl.Float64],
    "unsigned": [pl.UInt8, pl.UInt8, pl.UInt8, pl.UInt8],
    "narrow": [pl.Int16, pl.Float32, pl.Boolean, pl.Float32],
    "decimals": [pl.Decimal(8, 2), pl.Decimal(6, 3), pl.Int64, pl.Decimal(5, 2)],
}


@functools.cache
def all_rows(types, dtypes):
    """Numbers are exact in binary, so that ties and the edges of bins are beyond dispute."""
    rng, n = np.random.default_rng(3), SIZES["many_rows"]
    g, h, gappy, kind, grade = (rng.integers(0, levels, n) for levels in (2, 2, 2, 3, 3))
    x, w = rng.integers(0, 40, n) / 4, rng.choice([0.5, 1, 1, 2, 3.25, 7], n)
    y = 10 + 2 * x + 9 * (kind == 1) + 3 * g * (grade == 0) + rng.integers(0, 16, n) / 4
    chance = rng.integers(1, 8, n) / 8
    # The last two rows are a segment of their own, of which weights leave nothing.
    g[-2:], h[-2:] = 2, 0
    w[0], w[[7, 30, 31, -1]] = 2, 0
    first, second = LABELS[types]
    frame = pl.DataFrame(
        {
            "g": first[g],
            "h": second[h],
            "gappy": second[gappy],
            "kind": first[kind],
            "grade": second[grade],
            "x": x,
            "noise": rng.integers(-20, 20, n),
            "y": y,
            "pred": y + rng.integers(-12, 13, n) / 4,
            "other": y + rng.integers(-16, 25, n) / 4,
            "sd": rng.integers(2, 12, n) / 4,
            "event": (rng.random(n) < chance).astype(int),
            "chance": chance,
            "w": w,
        }
    )
    nulls = {
        "gappy": range(0, n, 4),
        "kind": [12, 57],
        "x": [21],
        "y": [3, 40, 41],
        "pred": [5, 40, 71],
        "other": [9, 30, 66],
        "sd": [14, 60],
        "event": [3, 50],
        "chance": [8, 50],
        "w": [11, n - 2],
    }
    row = pl.int_range(n)
    return frame.with_columns(
        pl.when(~row.is_in(list(rows))).then(name).alias(name) for name, rows in nulls.items()
    ).cast(dict(zip(["y", "pred", "event", "w"], DTYPES[dtypes], strict=True)))


@dataclass(frozen=True)
class Case:
    """A value of each factor, and a folder for files."""

    keys: str
    weights: str
    types: str
    dtypes: str
    source: str
    size: str
    folder: Path

    @property
    def by(self):
        return KEYS[self.keys]

    @property
    def weight(self):
        return "w" if self.weights == "weighted" else None

    @property
    def options(self):
        """The arguments that all tables share."""
        return {"by": self.by or None, "weight": self.weight}

    @property
    def frame(self):
        """The rows, for working out what to expect."""
        frame = all_rows(self.types, self.dtypes).head(SIZES[self.size])
        if self.source == "pandas":  # its dates are times, and all its categories have an order
            frame = frame.cast({pl.Date: pl.Datetime("ms")})
            return frame.cast({pl.Categorical: pl.Enum(["west", "north", "east"])})
        return frame

    @property
    def data(self):
        """The rows, as the library gets them."""
        return self.as_source(self.frame)

    def as_source(self, frame, name="rows"):
        if self.source == "file":
            frame.write_parquet(path := self.folder / f"{name}.parquet", row_group_size=30)
            return path
        convert = {"lazy": frame.lazy, "arrow": frame.to_arrow, "pandas": frame.to_pandas}
        return frame if self.source == "eager" else convert[self.source]()

    def in_polars(self):
        """Expressions need a Polars frame, so the source is read as a user would read it."""
        if self.source in ("arrow", "pandas"):
            return pl.DataFrame(pa.table(self.data)).cast(dict(self.frame.select(self.by).schema))
        return pl.scan_parquet(self.data) if self.source == "file" else self.data

    def collected(self, table):
        """A table's rows. Lazy data must give a lazy table, and other data an eager one."""
        assert isinstance(table, pl.LazyFrame if self.source == "lazy" else pl.DataFrame)
        return table.lazy().collect()
