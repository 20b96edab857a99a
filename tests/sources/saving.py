"""Writing small files, and scoring their columns `y` and `p`."""

from pathlib import Path

import polars_regmetrics as rm


def save(content, name="a.csv"):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str | bytes):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    else:
        (content.write_csv if path.suffix == ".csv" else content.write_parquet)(path)
    return name


def mae(data, **options):
    """The rows of the keys, `count`, `n_missing` and `mae`."""
    return rm.evaluate(data, "y", "p", metrics="mae", **options).lazy().collect().rows()
