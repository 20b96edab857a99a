"""Lengths of time: such as "28d" or "1mo" for dates and times, and 7 or "7i" for whole numbers."""

import datetime
import math
import numbers
import re
from collections.abc import Collection
from typing import NamedTuple, Self

import polars as pl

type IntoDuration = str | int | datetime.timedelta

_UNIT = re.compile(r"([1-9]\d*)(ns|us|ms|s|mo|m|h|d|w|q|y|i)")
_DAYS = frozendict(w=7, d=1, h=1 / 24, m=1 / 1440, s=1 / 86_400)
_DAYS |= {"ms": 1e-3 / 86_400, "us": 1e-6 / 86_400, "ns": 1e-9 / 86_400}
MONTHS = ("mo", "q", "y")


class Duration(NamedTuple):
    """A day or a month is that of the calendar, whatever the clocks do."""

    units: dict[str, int]
    zone: str | None = None

    @classmethod
    def of(cls, value: object, time_type: pl.DataType, option: str) -> Self:
        text = f"{value}i" if isinstance(value, numbers.Integral) else value
        if isinstance(value, datetime.timedelta):
            day, tick = datetime.timedelta(days=1), datetime.timedelta(microseconds=1)
            text = f"{value // tick}us" if value % day else f"{value.days}d"
        is_calendar = time_type in (pl.Date, pl.Datetime)
        if isinstance(text, str) and text and not _UNIT.sub("", text):
            units = {unit: int(number) for number, unit in _UNIT.findall(text)}
            if "i" not in units if is_calendar else [*units] == ["i"] and time_type.is_integer():
                if time_type == pl.Date and (cls(units).days or 0) % 1:
                    raise ValueError(f"{option} must be whole days for dates, not {value!r}")
                return cls(units, getattr(time_type, "time_zone", None))
        like = "'1w', '28d' or '1mo'" if is_calendar else "'7i', with times that are whole numbers"
        raise ValueError(f"{option} must be a duration like {like}, not {value!r}")

    @property
    def days(self) -> float | None:
        """None if it is in months or in steps."""
        if self.units.keys() <= _DAYS.keys():
            return sum(number * _DAYS[unit] for unit, number in self.units.items())
        return None

    def in_whole_weeks(self) -> Self:
        """Rounded up, so that steps keep the weekday. Months and whole numbers stay as they are."""
        return self._replace(units={"w": math.ceil(self.days / 7)}) if self.days else self

    def multiplied(self, factor: int) -> Self:
        return self._replace(units={unit: factor * n for unit, n in self.units.items()})

    def before(
        self, time: pl.Expr, times: pl.Expr | None = None, *, keeps_day: bool = False
    ) -> pl.Expr:
        """The time so much earlier, or several `times` so much.

        Months before a month's last day is a last day too, unless it `keeps_day`.
        """
        factor = pl.lit(1, pl.Int64) if times is None else times
        if "i" in self.units:
            return time.cast(pl.Int64) - factor * self.units["i"]

        def back(time: pl.Expr, units: Collection[str]) -> pl.Expr:
            parts = [pl.format("{}" + u, factor * n) for u, n in self.units.items() if u in units]
            return time.dt.offset_by("-" + pl.concat_str(parts)) if parts else time

        if not self.units.keys().isdisjoint([*MONTHS, "w", "d"]):
            wall = time.dt.replace_time_zone(None) if self.zone else time
            earlier = back(wall, MONTHS)
            if not (keeps_day or self.units.keys().isdisjoint(MONTHS)):
                is_last = wall.dt.day() == wall.dt.days_in_month()
                earlier = pl.when(is_last).then(earlier.dt.month_end()).otherwise(earlier)
            time = in_zone(back(earlier, ["w", "d"]), self.zone)
        return back(time, _DAYS.keys() - {"w", "d"})


def in_zone(wall: pl.Expr, zone: str | None) -> pl.Expr:
    """A time that the clocks skipped is an hour later. Of two that read alike, the second."""
    if zone is None:
        return wall
    return pl.coalesce(
        time.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
        for time in (wall, wall.dt.offset_by("1h"))
    )
