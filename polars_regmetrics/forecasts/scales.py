"""The scales of MASE and RMSSE, as columns beside the forecasts."""

from collections.abc import Sequence

import polars as pl

from polars_regmetrics.columns import IntoColumn, as_list, column_named
from polars_regmetrics.engine.delivery import lazy_in_lazy_out
from polars_regmetrics.engine.durations import IntoDuration
from polars_regmetrics.engine.inputs import check_present
from polars_regmetrics.forecasts.history import History, as_calendar
from polars_regmetrics.sources import Data, rows_of
from polars_regmetrics.sources.wanted import Wanted

_SCALES = ("mae_scale", "rmse_scale")


@lazy_in_lazy_out
def add_scales(
    data: Data,
    train: Data,
    actual: IntoColumn,
    *,
    series: str | Sequence[str] | None = None,
    time: str,
    season: IntoDuration = 1,
    cutoff: str | pl.Expr | None = None,
) -> pl.LazyFrame:
    """Add the columns `mae_scale` and `rmse_scale`, by which `mase` and `rmsse` divide.

    They are the MAE and the RMSE, in each series' training rows, of predicting the value one season
    before. They are null for a series without such a pair of rows, and 0 for one that never
    changes.

    Parameters
    ----------
    data
        The forecasts. Its rows and their order stay as they are.
    train
        The history, in any order, with one row for each series and time.
    actual, series, time
        The columns of `train` that hold the values, tell the series apart and order them.
    season
        A number of rows, or a duration such as "1w" or "1y". A duration is right also where some
        times are missing. For times that are whole numbers, write it like "7i".
    cutoff
        The column of `data` with the last time that each forecast could know. Without it all of
        `train` is used, so that must end before the forecasts begin.

    Examples
    --------
    >>> train = pl.DataFrame({"id": "a", "ds": [1, 2, 3, 4], "y": [10, 12, 11, 15]})
    >>> test = pl.DataFrame({"id": "a", "cutoff": [3, 4], "y": [15, 14], "pred": [12, 15]})
    >>> scaled = rm.add_scales(test, train, "y", series="id", time="ds", cutoff="cutoff")
    >>> scaled["mae_scale"].to_list(), scaled.select(rm.mase("y", "pred")).item()
    ([1.5, 2.33...], 1.21...)
    """
    names = [str(name) for name in as_list(series)]
    frame = rows_of(data, Wanted.by(labels=names, either=[cutoff])._replace(rest=True))
    frame = frame.drop(_SCALES, strict=False)
    for name in names:
        check_present(name, frame.collect_schema(), "series")
    if not isinstance(time, str):
        raise TypeError("time names a column of both data and train; convert that column first")
    history = History(train, actual, names, time, season, frame.collect_schema())
    on = history.keys_of_forecasts()
    if cutoff is not None:
        on["time"] = _cutoff(cutoff, frame, history.time_type)
    # No column of the user's can have such a name.
    private = {key: f"\0{key}" for key in on}
    frame = frame.with_columns(column.alias(private[key]) for key, column in on.items())
    asked = frame.select(pl.col(name).alias(key) for key, name in private.items())

    def scales() -> pl.DataFrame:
        if cutoff is not None:
            return history.scales_up_to(asked.unique()).select(*on, *_SCALES)
        found = history.scales()
        _check_no_leak(frame, found.rename(private), [*private.values()], time)
        return found.select(*on, *_SCALES)

    schema = {**asked.collect_schema(), **dict.fromkeys(_SCALES, pl.Float64())}
    found = pl.defer(scales, schema=schema).rename(private)
    joined = frame.join(found, [*private.values()], "left", nulls_equal=True, maintain_order="left")
    return joined.drop(private.values())


def _check_no_leak(frame: pl.LazyFrame, scales: pl.DataFrame, keys: list[str], time: str) -> None:
    """It is easy to forget a backtest's column `cutoff`, or to pass all of a series as `train`."""
    first, last, earliest = map(pl.col, ("first time", "last time", "earliest"))
    schema, dtype = frame.collect_schema(), scales["last time"].dtype
    checks = {
        "cutoff": (
            last > earliest,
            "pass cutoff='cutoff', or drop that column to use all of train",
        ),
        # Rows that begin where the history does are fitted values, and no forecasts.
        time: (
            earliest.is_between(first, last, closed="right"),
            "end train before they begin, or name a cutoff",
        ),
    }
    for name, (is_leak, advice) in checks.items():
        if name not in schema:
            continue
        times = as_calendar(column_named(name), schema[name])
        if _kind(*frame.select(times).collect_schema().dtypes()) != _kind(dtype):
            continue
        starts = frame.group_by(keys).agg(earliest=times.min().cast(dtype, strict=False))
        found = starts.join(scales.lazy(), keys, nulls_equal=True).select(is_leak.any())
        if found.collect().item():
            raise ValueError(f"train has rows that the forecasts could not know; {advice}")


def _kind(dtype: pl.DataType) -> tuple[bool, ...]:
    """Times of one kind can be compared."""
    return dtype.is_numeric(), dtype.is_temporal(), getattr(dtype, "time_zone", None) is None


def _cutoff(cutoff: str | pl.Expr, frame: pl.LazyFrame, time_type: pl.DataType) -> pl.Expr:
    if isinstance(cutoff, str):
        check_present(cutoff, frame.collect_schema(), "cutoff")
    elif not isinstance(cutoff, pl.Expr):
        raise TypeError("cutoff names a column; for one time that all rows share, use pl.lit(...)")
    column = column_named(cutoff) if isinstance(cutoff, str) else cutoff
    column = as_calendar(column, *frame.select(column).collect_schema().dtypes())
    (dtype,) = frame.select(column).collect_schema().dtypes()
    if _kind(dtype) != _kind(time_type):
        raise TypeError(f"the cutoff is {dtype}, but the times of train are {time_type}; cast one")
    return column.cast(time_type)
