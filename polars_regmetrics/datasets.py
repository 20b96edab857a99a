"""Real predictions to try the library on."""

from pathlib import Path

import polars as pl


def flights() -> pl.DataFrame:
    """A sample of the flights that left New York from October to December 2013.

    `air_time` is in minutes, and null for a flight that was cancelled or diverted. `linear` is a
    line on distance and `boosted` is gradient boosting, both fitted on January to September.
    The source is the CC0 data set nycflights13; see `data/README.md` in the package.

    >>> rm.datasets.flights().head(3)
    shape: (3, 6)
    ┌────────────┬─────────┬────────┬──────────┬────────┬─────────┐
    │ date       ┆ carrier ┆ origin ┆ air_time ┆ linear ┆ boosted │
    │ ---        ┆ ---     ┆ ---    ┆ ---      ┆ ---    ┆ ---     │
    │ date       ┆ str     ┆ str    ┆ i64      ┆ f64    ┆ f64     │
    ╞════════════╪═════════╪════════╪══════════╪════════╪═════════╡
    │ 2013-10-01 ┆ 9E      ┆ JFK    ┆ 38       ┆ 45.0   ┆ 44.2    │
    │ 2013-10-01 ┆ 9E      ┆ JFK    ┆ 39       ┆ 45.0   ┆ 46.2    │
    │ 2013-10-01 ┆ 9E      ┆ JFK    ┆ 40       ┆ 41.4   ┆ 39.3    │
    └────────────┴─────────┴────────┴──────────┴────────┴─────────┘
    """
    return pl.read_parquet(Path(__file__).parent / "data" / "flights.parquet", glob=False)
