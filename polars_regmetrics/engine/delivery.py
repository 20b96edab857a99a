"""A LazyFrame gives a LazyFrame. Any other data gives a DataFrame."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, Protocol, cast, overload

import polars as pl

from polars_regmetrics.columns import as_list
from polars_regmetrics.engine.labels import in_natural_order
from polars_regmetrics.sources import Data, EagerData, is_path
from polars_regmetrics.sources.files import Files, naming_damage
from polars_regmetrics.sources.options import Options

# Below this many rows, starting the streaming engine takes longer than the work.
_SMALL = 20_000


class TableFunction[**P](Protocol):
    @overload
    def __call__(self, data: pl.LazyFrame, *args: P.args, **kwargs: P.kwargs) -> pl.LazyFrame: ...
    @overload
    def __call__(self, data: EagerData, *args: P.args, **kwargs: P.kwargs) -> pl.DataFrame: ...


def lazy_in_lazy_out[**P](plan: Callable[Concatenate[Data, P], pl.LazyFrame]) -> TableFunction[P]:
    @functools.wraps(plan)
    def deliver(data: Data, *args: Any, **kwargs: Any) -> pl.DataFrame | pl.LazyFrame:
        table = plan(data, *args, **kwargs)
        if isinstance(data, pl.LazyFrame):
            return table
        if is_path(data):
            with naming_damage(data):
                return as_read(table.collect(), data, kwargs.get("by"))
        is_small = isinstance(data, pl.DataFrame) and data.height < _SMALL
        return table.collect(engine="in-memory" if is_small else "auto")

    return cast(TableFunction[P], deliver)


def as_read(
    table: pl.DataFrame, data: object, by: object, options: Options | None = None
) -> pl.DataFrame:
    """Keys from a text file are text even if they are numbers, which must not upset their order."""
    keys = [key for key in as_list(by) if isinstance(key, str)]
    if not is_path(data) or len(keys) < len(as_list(by)):
        return table
    ordered = in_natural_order(table, keys)
    return ordered if ordered is not table and Files.find(data, options).has_text else table
