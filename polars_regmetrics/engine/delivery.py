"""A LazyFrame gives a LazyFrame. Any other data gives a DataFrame."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, cast, overload

import polars as pl

from polars_regmetrics.sources import Data, EagerData

P = ParamSpec("P")

# Below this many rows, starting the streaming engine takes longer than the work.
_SMALL = 20_000


class TableFunction(Protocol[P]):
    @overload
    def __call__(self, data: pl.LazyFrame, *args: P.args, **kwargs: P.kwargs) -> pl.LazyFrame: ...
    @overload
    def __call__(self, data: EagerData, *args: P.args, **kwargs: P.kwargs) -> pl.DataFrame: ...


def lazy_in_lazy_out(plan: Callable[Concatenate[Data, P], pl.LazyFrame]) -> TableFunction[P]:
    @functools.wraps(plan)
    def deliver(data: Data, *args: Any, **kwargs: Any) -> pl.DataFrame | pl.LazyFrame:
        table = plan(data, *args, **kwargs)
        if isinstance(data, pl.LazyFrame):
            return table
        is_small = isinstance(data, pl.DataFrame) and data.height < _SMALL
        return table.collect(engine="in-memory" if is_small else "auto")

    return cast(TableFunction[P], deliver)
