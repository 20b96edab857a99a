"""A LazyFrame whose rows come from Python, a batch at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import polars as pl
from polars.io.plugins import register_io_source

_FILE = "file"


class Batches(NamedTuple):
    schema: pl.Schema
    read: Callable[[list[str]], Iterator[pl.DataFrame]]
    """It takes the names of the columns in use, and is called when the query runs."""

    def scan(self, *, is_file: bool) -> pl.LazyFrame:
        """Each such frame in a query holds one of Polars' 512 threads until it has been read."""

        def read(
            columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
        ) -> Iterator[pl.DataFrame]:
            for frame in self.read(columns or self.schema.names()):
                if n_rows is not None:
                    frame = frame.head(n_rows)
                    n_rows -= frame.height
                yield frame if predicate is None else frame.filter(predicate)
                if n_rows == 0:
                    return

        return register_io_source(read, schema=self.schema, explain_name=_FILE if is_file else None)


def can_reread(rows: pl.LazyFrame) -> bool:
    """Whether a query reads only files and frames. Other rows from Python may be a stream."""
    return "PYTHON" not in rows.explain(optimized=False).replace(f"PYTHON[{_FILE}]", "")
