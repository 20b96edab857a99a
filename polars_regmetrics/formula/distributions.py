"""Predictions that are distributions. Each derives its parts row by row.

So a metric is one formula for every kind, and its statistics merge whatever the kind.
"""

import functools
import itertools
import math
import operator
import statistics
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from polars_regmetrics.checks import check_number
from polars_regmetrics.columns import IntoArray, IntoColumn, is_array, is_numeric, to_expr
from polars_regmetrics.formula.prediction import MissingPartError, Part, Prediction, as_float

# In floats, (1 − 0.8) / 2 is not quite 0.1.
_DIGITS = 12


def bounds_of(level: float) -> tuple[float, float]:
    """The shares of the quantiles that bound the central interval."""
    check_number("level", level, 0, 1, closed=False)
    return round((1 - level) / 2, _DIGITS), round((1 + level) / 2, _DIGITS)


def pinball_loss(error: pl.Expr, quantile: float) -> pl.Expr:
    check_number("quantile", quantile, 0, 1)
    if quantile == 0.5:
        return error.abs() / 2
    return error * pl.when(error > 0).then(1.0 - quantile).otherwise(-float(quantile))


class Distribution(Prediction):
    """`shares` are those of its quantiles, or None if it has them all."""

    shares: list[float] | None = None

    @property
    def levels(self) -> list[float] | None:
        """Those of its central intervals, or None if it has them all."""
        if self.shares is None:
            return None
        found = [round(1 - 2 * share, _DIGITS) for share in reversed(self.shares) if share < 0.5]
        return [level for level in found if bounds_of(level)[1] in self.shares]

    def quantile(self, share: float) -> pl.Expr:
        raise NotImplementedError

    def crps(self, actual: pl.Expr, *, fair: bool) -> pl.Expr:
        raise NotImplementedError

    def moment(self, name: str) -> pl.Expr:
        """The "mean" or the "sd"."""
        raise MissingPartError(f"the part {name!r}", "only rm.Normal and rm.Ensemble have it")

    def crossed(self) -> pl.Expr:
        """1 where a quantile lies above a higher one, else 0."""
        return 0 * self.quantile(0.5).sign().abs()

    def number_columns(self) -> list[IntoColumn]:
        """Expressions that must be numeric for the parts to make sense."""
        return self.columns()

    def check_types(self, dtypes: Mapping[str, pl.DataType]) -> None:
        for name, dtype in dtypes.items():
            if not is_numeric(dtype):
                raise TypeError(f"column {name!r} of a prediction is {dtype}, not a number")

    def point_for(self, quantile: float | None = None) -> IntoColumn:
        return self.moment("mean") if quantile is None else self.quantile(quantile)

    def part(self, part: Part, actual: pl.Expr) -> IntoColumn:
        match part.name:
            case "quantile":
                check_number("the share of a quantile", part.at, 0, 1)
                return self.quantile(part.at or 0.0)
            case "lower" | "upper":
                return self.quantile(bounds_of(self._level(part.at))[part.name == "upper"])
            case "level":
                return self._level(part.at)
            case "crps" | "fair crps":
                return self.crps(actual, fair=part.name != "crps")
            case "mean" | "sd":
                return self.moment(part.name)
            case "crossed":
                return self.crossed()
        return super().part(part, actual)

    def _level(self, level: float | None) -> float:
        levels = self.levels
        if level is None and levels is not None and len(levels) == 1:
            return levels[0]
        has = "it has any level" if levels is None else f"its levels are {_listed(levels)}"
        if level is None:
            raise ValueError(f"name the level of the interval, as in level=0.8; {has}")
        bounds_of(level)
        if levels is not None and round(level, _DIGITS) not in levels:
            raise MissingPartError(f"an interval of level {level:g}", has)
        return level


class Quantiles(Distribution):
    """Predicted quantiles: a column for each share, and a point if that is not the median.

    Quantiles that cross are scored as given. None is interpolated from others.

    >>> model = rm.Quantiles({0.1: "q10", 0.5: "q50", 0.9: "q90"})
    >>> flights.select(pl.col("air_time").reg.coverage(model, level=0.8)).item()
    0.7735...
    """

    shares: list[float]

    def __init__(
        self,
        quantiles: Mapping[float, IntoColumn | IntoArray],
        point: IntoColumn | IntoArray | None = None,
    ) -> None:
        if not isinstance(quantiles, Mapping) or not quantiles:
            raise TypeError("Quantiles takes a mapping from share to column, such as {0.1: 'q10'}")
        for share in quantiles:
            check_number("the share of a quantile", share, 0, 1, closed=False)
        columns = {round(float(share), _DIGITS): quantiles[share] for share in sorted(quantiles)}
        self.shares = list(columns)
        self.point = point  # type: ignore[assignment]
        self.parts = {str(share): column for share, column in columns.items()}  # type: ignore[misc]

    @property
    def has_point(self) -> bool:
        return self.point is not None or 0.5 in self.shares

    def quantile(self, share: float) -> pl.Expr:
        if (name := str(round(float(share), _DIGITS))) not in self.parts:
            has = f"its quantiles are {_listed(self.shares)}"
            raise MissingPartError(f"the quantile {share:g}", has)
        return as_float(self.parts[name])

    def point_for(self, quantile: float | None = None) -> IntoColumn:
        if quantile is None and self.point is not None:
            return self.point
        if quantile is None and not self.has_point:
            raise MissingPartError("a point prediction or a median", "give it one with point=...")
        return self.quantile(0.5 if quantile is None else quantile)

    def centre(self) -> IntoColumn:
        middle = [self.quantile(0.5)] if 0.5 in self.shares else []
        given = [] if self.point is None else [as_float(self.point)]
        return pl.coalesce(*given, *middle, pl.mean_horizontal(map(self.quantile, self.shares)))

    def crps(self, actual: pl.Expr, *, fair: bool) -> pl.Expr:
        losses = (pinball_loss(self.quantile(share) - actual, share) for share in self.shares)
        return functools.reduce(operator.add, losses) * (2 / len(self.shares))

    def crossed(self) -> pl.Expr:
        values = [self.quantile(share) for share in self.shares]
        crosses = pl.any_horizontal(False, *(a > b for a, b in itertools.pairwise(values)))
        # The signs carry any null or NaN along.
        return crosses + 0 * functools.reduce(operator.add, (v.sign().abs() for v in values))

    def __repr__(self) -> str:
        quantiles = dict(zip(self.shares, self.parts.values(), strict=True))
        return f"Quantiles({quantiles}, point={self.point!r})"


class Interval(Quantiles):
    """A central prediction interval that should hold the share `level` of the actuals.

    Its bounds are the quantiles (1 ∓ level) / 2. Point metrics need `point`.

    >>> model = rm.Interval("q10", "q90", level=0.8, point="boosted")
    >>> flights.select(pl.col("air_time").reg.interval_score(model)).item()
    42.4010...
    """

    def __init__(
        self,
        lower: IntoColumn | IntoArray,
        upper: IntoColumn | IntoArray,
        level: float,
        point: IntoColumn | IntoArray | None = None,
    ) -> None:
        super().__init__(dict(zip(bounds_of(level), (lower, upper), strict=True)), point)
        self.level = level

    def __repr__(self) -> str:
        lower, upper = self.parts.values()
        return f"Interval({lower!r}, {upper!r}, level={self.level}, point={self.point!r})"


class Normal(Distribution):
    """A normal distribution for each row. A negative `sd` makes its scores NaN.

    >>> flights.select(pl.col("air_time").reg.crps(rm.Normal("boosted", 12))).item()
    6.8972...
    """

    def __init__(self, mean: IntoColumn | IntoArray, sd: IntoColumn | IntoArray) -> None:
        super().__init__(mean, sd=sd)  # type: ignore[arg-type]

    def moment(self, name: str) -> pl.Expr:
        sd = as_float(self.parts["sd"])
        return (
            as_float(self.point) if name == "mean" else pl.when(sd < 0).then(math.nan).otherwise(sd)
        )

    def quantile(self, share: float) -> pl.Expr:
        check_number("the quantile of a normal distribution", share, 0, 1, closed=False)
        return self.moment("mean") + statistics.NormalDist().inv_cdf(share) * self.moment("sd")

    def crps(self, actual: pl.Expr, *, fair: bool) -> pl.Expr:
        """The closed form of Gneiting, Raftery, Westveld and Goldman (2005)."""
        miss, sd = (self.moment("mean") - actual).abs(), self.moment("sd").abs()
        z = pl.when(miss == 0).then(0.0).otherwise(miss / sd) / math.sqrt(2)
        return miss * z.erf() + sd * ((math.sqrt(2) * (-z * z).exp() - 1) / math.sqrt(math.pi))

    def __repr__(self) -> str:
        return f"Normal({self.point!r}, {self.parts['sd']!r})"


class Ensemble(Distribution):
    """Draws from each row's distribution: a List or Array column, or several columns.

    A row with a null member, or with none, does not count.

    >>> df = pl.DataFrame({"y": [2.0, 5], "members": [[1.0, 2, 4], [3.0, 4]]})
    >>> df.select(pl.col("y").reg.crps(rm.Ensemble("members"))).item()
    0.7916...
    """

    def __init__(self, members: str | pl.Expr | Sequence[str | pl.Expr] | IntoArray) -> None:
        self.point = None
        self._is_list = not isinstance(members, pl.Expr) or not members.meta.has_multiple_outputs()
        given = [members]
        if isinstance(members, list | tuple) and not any(map(is_array, members)):
            given, self._is_list = list(members), False
        if not given:
            raise ValueError("an Ensemble needs at least one member")
        self.parts = {f"member {i}": column for i, column in enumerate(given)}  # type: ignore[misc]

    def number_columns(self) -> list[IntoColumn]:
        if not self._is_list:
            return [pl.concat_list(self._columns()).list.first()]
        return [self._columns()[0].explode().first().alias("members")]

    def check_types(self, dtypes: Mapping[str, pl.DataType]) -> None:
        for name, dtype in dtypes.items() if self._is_list else ():
            if not isinstance(dtype, pl.List | pl.Array):
                raise TypeError(f"the members {name!r} are {dtype}; give a List column, or several")
        super().check_types({n: getattr(dtype, "inner", dtype) for n, dtype in dtypes.items()})

    def moment(self, name: str) -> pl.Expr:
        members = self._members()
        return self._if_complete(members.list.mean() if name == "mean" else members.list.std(0))

    def quantile(self, share: float) -> pl.Expr:
        """The averaged inverted CDF, like all quantiles here."""
        members = self._members()
        size = members.list.len().cast(pl.Int64)
        reached = (share * size).round(_DIGITS - 3)
        below, above = (
            members.list.sort().list.get(
                place.cast(pl.Int64).clip(0, (size - 1).clip(0)), null_on_oob=True
            )
            for place in (reached.ceil() - 1, reached.floor())
        )
        has_nan = members.list.sort().list.last().is_nan()
        return self._if_complete(pl.when(has_nan).then(math.nan).otherwise(below / 2 + above / 2))

    def crps(self, actual: pl.Expr, *, fair: bool) -> pl.Expr:
        """mean|X − y| − mean|X − X′| / 2. In sorted members, the second is a weighted sum."""
        members = self._members()
        size = members.list.len().cast(pl.Int64)
        miss = (members - actual).list.eval(pl.element().abs()).list.sum() / size
        spread = ((members.list.sort() - actual) * pl.int_ranges(1 - size, size, 2)).list.sum()
        value = miss - spread / (size * (size - int(fair)))
        return self._if_complete(pl.when(actual.is_not_null()).then(value))

    def _columns(self) -> list[pl.Expr]:
        return [to_expr(column, "the members") for column in self.parts.values()]

    def _members(self) -> pl.Expr:
        members = self._columns()[0] if self._is_list else pl.concat_list(self._columns())
        return members.cast(pl.List(pl.Float64))

    def _if_complete(self, value: pl.Expr) -> pl.Expr:
        members = self._members()
        is_complete = members.list.agg(pl.element().null_count()) == 0
        return pl.when(is_complete & (members.list.len() > 0)).then(value)

    def __repr__(self) -> str:
        return f"Ensemble({self.columns()[0] if self._is_list else self.columns()!r})"


def _listed(numbers: Iterable[float]) -> str:
    return ", ".join(f"{number:g}" for number in numbers) or "none"
