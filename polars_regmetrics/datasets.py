"""Real predictions to try the library on."""

from pathlib import Path

import polars as pl


def flights() -> pl.DataFrame:
    """A sample of the flights that left New York from October to December 2013.

    `air_time` is in minutes, and null for a flight that was cancelled or diverted. `linear` is a
    line on distance and `boosted` is gradient boosting, both fitted on January to September.
    `q10`, `q50` and `q90` are boosted quantiles.
    The source is the CC0 data set nycflights13; see `data/README.md` in the package.

    >>> rm.datasets.flights().select("date", "carrier", "air_time", "boosted").row(0)
    (datetime.date(2013, 10, 1), '9E', 38, 44.2)
    """
    return pl.read_parquet(Path(__file__).parent / "data" / "flights.parquet", glob=False)
