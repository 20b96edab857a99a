"""The errors that the seasonal naive forecast makes in training data."""

import datetime
from collections.abc import Sequence

import polars as pl

from polars_regmetrics.checks import check_whole
from polars_regmetrics.columns import IntoColumn, column_named
from polars_regmetrics.engine.durations import MONTHS, Duration, IntoDuration
from polars_regmetrics.engine.inputs import Inputs
from polars_regmetrics.sources import Data

_Y, _TIME, _ERROR = map(pl.col, ("y", "time", "error"))
_SAMPLE_ROWS = 20_000
_ROWS_WITH_A_SEASON = 100
"""A history of more rows than this is long enough to have a season in it."""


class History:
    """The training rows of the series in the forecasts, whose schema is `forecasts`."""

    def __init__(
        self,
        train: Data,
        actual: IntoColumn,
        series: Sequence[str],
        time: str,
        season: IntoDuration,
        forecasts: pl.Schema,
    ) -> None:
        inputs = Inputs(train, series, [actual], either=[time])
        y = inputs.number(inputs.one(actual, "actual"), "actual")
        moment = inputs.one(time, "time")
        times = as_calendar(moment.source, inputs.dtype(moment.source))
        self.time_type = inputs.dtype(times)
        self._season = _checked_season(season, self.time_type, moment.name)
        self._series = dict(zip(inputs.keys, series, strict=True))
        self._types = {
            key: _common_type(inputs.schema[name], forecasts[name])
            for key, name in self._series.items()
        }
        columns = {"y": y, "time": inputs.select(times, "time")}
        keys = [pl.col(key).cast(dtype) for key, dtype in self._types.items()]
        self._keys = list(self._types) or ["key"]
        self._rows = inputs.frame(reread=True).with_columns(*keys, key=0, **columns)
        self._rows = self._rows.select(*self._keys, *columns)

    def keys_of_forecasts(self) -> dict[str, pl.Expr]:
        keys = {
            key: column_named(name).cast(self._types[key]) for key, name in self._series.items()
        }
        return keys or {"key": pl.lit(0)}

    def scales(self) -> pl.DataFrame:
        """Each series' scales, `first time` and `last time`. Rows that are in order stream."""
        columns = {"mae_scale": _ERROR.abs().mean(), "rmse_scale": (_ERROR * _ERROR).mean().sqrt()}
        columns |= {"first time": _TIME.min(), "last time": _TIME.max()}
        season, keys = self._season, self._keys
        if isinstance(season, int):
            for rows in (self._rows.head(_SAMPLE_ROWS), self._rows):
                errors = _lagged_errors(rows, keys, season).with_columns(starts=_starts(keys))
                found = errors.group_by(keys).agg(pl.col("starts").sum(), **columns).collect()
                if (found["starts"] != 1).any():
                    break
            else:
                return found
        labels, errors = self._errors()
        return labels.join(errors.group_by("series").agg(**columns), "series").collect()

    def scales_up_to(self, cutoffs: pl.LazyFrame) -> pl.DataFrame:
        """The scales for these keys and times, from the rows up to each time."""
        labels, errors = self._errors()
        cutoffs = cutoffs.drop_nulls("time").join(labels, self._keys, nulls_equal=True).sort("time")
        running = (
            errors.drop_nulls("error")
            .select("series", "time", size=_ERROR.abs(), square=_ERROR * _ERROR, n=1.0)
            .with_columns(pl.col("size", "square", "n").cum_sum().over("series"))
        )
        found = cutoffs.join_asof(running, on="time", by="series", check_sortedness=False)
        size, square, n = map(pl.col, ("size", "square", "n"))
        return found.with_columns(mae_scale=size / n, rmse_scale=(square / n).sqrt()).collect()

    def _errors(self) -> tuple[pl.LazyFrame, pl.LazyFrame]:
        """The keys of each numbered `series`, and its errors in order of time."""
        # Sorting each series alone is several times as quick as sorting by the keys.
        own = pl.struct("time", "y").sort_by("time").alias("rows")
        series = self._rows.group_by(self._keys).agg(own).collect().with_row_index("series")
        rows = series.select("series", "rows").explode("rows").unnest("rows")
        labels = series.drop("rows")
        self._check_times(rows, labels)
        if isinstance(self._season, int):
            return labels.lazy(), _lagged_errors(rows.lazy(), ["series"], self._season)
        return labels.lazy(), _seasonal_errors(rows, self._season).lazy()

    def _check_times(self, rows: pl.DataFrame, labels: pl.DataFrame) -> None:
        if rows["time"].has_nulls():
            raise ValueError("train has a row without a time; drop it, or fill it in")
        if len(twice := rows.filter(_follows(["series"], 1), _TIME.shift() == _TIME)):
            keys = labels.row(twice["series"][0], named=True)
            series = "".join(f"{name}={keys[key]} and " for key, name in self._series.items())
            raise ValueError(
                f"train has several rows for {series}the time {twice['time'][0]}; add what tells"
                " them apart to series, or keep one of them"
            )


def _follows(keys: Sequence[str], n_rows: int) -> pl.Expr:
    """Whether the row so far above is of the same series."""
    return pl.all_horizontal(pl.col(key).eq_missing(pl.col(key).shift(n_rows)) for key in keys)


def _starts(keys: Sequence[str]) -> pl.Expr:
    """It adds up to 1 in a series whose rows are together and in order, and else to more."""
    is_next = (_follows(keys, 1) & (_TIME.shift() < _TIME)).fill_null(False)
    return (~is_next).cast(pl.Int8) + _TIME.is_null()


def _lagged_errors(rows: pl.LazyFrame, keys: Sequence[str], season: int) -> pl.LazyFrame:
    return rows.with_columns(error=pl.when(_follows(keys, season)).then(_Y - _Y.shift(season)))


def _seasonal_errors(rows: pl.DataFrame, season: Duration) -> pl.DataFrame:
    dtype = rows["time"].dtype
    if dtype.is_temporal() and not season.units.keys() <= {*MONTHS}:
        _check_not_monthly(rows["time"].unique())
    before = rows.select("series", earlier="time", before="y")
    paired = rows.with_columns(earlier=_one_season_before(season).cast(dtype, strict=False)).join(
        before, ["series", "earlier"], "left", maintain_order="left"
    )
    if paired.height > _ROWS_WITH_A_SEASON and not paired["before"].count():
        raise ValueError("no two rows of a series lie one season apart; check season")
    return paired.with_columns(error=_Y - pl.col("before"))


def as_calendar(time: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """The periods of pandas arrive as labels. Days and months become dates."""
    for form in ("%Y-%m-%d", "%Y-%m"):
        if (
            isinstance(dtype, pl.Enum)
            and not dtype.categories.str.to_date(form, strict=False).has_nulls()
        ):
            return time.cast(pl.String).str.to_date(form)
    return time


def _check_not_monthly(times: pl.Series) -> None:
    """A season in days would pair some months and not others, as leap years fall."""
    is_same_day = times.dt.day().n_unique() == 1 or (times.dt.month_end() == times).all()
    if is_same_day and times.dt.truncate("1mo").n_unique() == len(times) > 2:
        raise ValueError("the times are months apart, so give season in months, such as '12mo'")


def _one_season_before(season: Duration) -> pl.Expr:
    """A month before the 28th of February is the 31st of January only if all times end a month."""
    if not season.units.keys() <= {*MONTHS}:
        return season.before(_TIME, keeps_day=True)
    are_month_ends = (_TIME.dt.day() == _TIME.dt.days_in_month()).all()
    same_day = season.before(_TIME, keeps_day=True)
    return pl.when(are_month_ends).then(season.before(_TIME)).otherwise(same_day)


def _checked_season(season: IntoDuration, dtype: pl.DataType, name: str) -> int | Duration:
    if not (dtype in (pl.Date, pl.Datetime, pl.Enum) or dtype.is_numeric()):
        raise TypeError(
            f"time column {name!r} is {dtype}; convert it to dates, times or numbers,"
            " or give a text file a date_format"
        )
    if isinstance(season, str | datetime.timedelta):
        return Duration.of(season, dtype, "season")
    check_whole("season", season, 1)
    return int(season)


def _common_type(a: pl.DataType, b: pl.DataType) -> pl.DataType:
    if a == b:
        return a
    if a.is_numeric() and b.is_numeric():
        return pl.Int128() if a.is_integer() and b.is_integer() else pl.Float64()
    return pl.String()
