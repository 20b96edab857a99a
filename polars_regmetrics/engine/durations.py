"""Lengths of time: such as "28d" or "1mo" for dates and times, and 7 or "7i" for whole numbers."""

import datetime
import numbers
import re
from typing import NamedTuple, Self

import polars as pl

type IntoDuration = str | int | datetime.timedelta

_UNIT = re.compile(r"([1-9]\d*)(ns|us|ms|s|mo|m|h|d|w|q|y|i)")
_DAYS = frozendict(w=7, d=1, h=1 / 24, m=1 / 1440, s=1 / 86_400)
_DAYS |= {"ms": 1e-3 / 86_400, "us": 1e-6 / 86_400, "ns": 1e-9 / 86_400}


class Duration(NamedTuple):
    """A day or a month is that of the calendar, whatever the clocks do."""

    units: dict[str, int]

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
                return cls(units)
        like = "'1w', '28d' or '1mo'" if is_calendar else "'7i', with times that are whole numbers"
        raise ValueError(f"{option} must be a duration like {like}, not {value!r}")

    @property
    def days(self) -> float | None:
        """None if it is in months or in steps."""
        if self.units.keys() <= _DAYS.keys():
            return sum(number * _DAYS[unit] for unit, number in self.units.items())
        return None

    def before(self, time: pl.Expr, times: pl.Expr | None = None) -> pl.Expr:
        """The time so much earlier, or several `times` so much."""
        factor = pl.lit(1, pl.Int64) if times is None else times
        if "i" in self.units:
            return time.cast(pl.Int64) - factor * self.units["i"]
        parts = (pl.format("{}" + unit, factor * number) for unit, number in self.units.items())
        return time.dt.offset_by("-" + pl.concat_str(parts))
