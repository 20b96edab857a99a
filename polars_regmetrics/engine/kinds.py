"""The kinds of statistic. Each knows how it is computed, merged, left out and stored."""

import math
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from polars_regmetrics.expressions.aggregates import count_true


def own(name: str) -> str:
    """The column that holds a part's statistic beside that of another part, or of the whole."""
    return f"own {name}"


@dataclass(frozen=True, eq=False)
class Statistic(ABC):
    """A number per group that can be merged with that of another part of the group.

    Where a method takes a `name`, that is the statistic's column.
    """

    kind: ClassVar[str]
    """Its name in a stored state."""
    terms: tuple[pl.Expr, ...] = ()
    """What each row gives."""
    centre: tuple[str, ...] = ()
    """The columns of the other statistics that merging it takes."""

    @abstractmethod
    def merged(self, name: str) -> pl.Expr:
        """An aggregation of the parts of a group."""

    @abstractmethod
    def paired(self, name: str) -> pl.Expr:
        """Two parts in one row, the second as `own`. A part may be all null."""

    @abstractmethod
    def of_rows(self, in_memory: bool) -> pl.Expr:
        """An aggregation of a group's rows."""

    def stored(self, name: str) -> pl.Expr:
        """pandas turns NaN into null. So nothing is stored as null, and a null is read as NaN."""
        return pl.col(name)

    def restored(self, stored: pl.Expr) -> pl.Expr:
        return stored.cast(pl.Float64).fill_null(math.nan)


class Sum(Statistic):
    """A part can be taken out of a sum again, and so it can of each kind that is derived here."""

    kind = "sum"

    def merged(self, name: str) -> pl.Expr:
        return pl.col(name).sum()

    def paired(self, name: str) -> pl.Expr:
        return pl.col(name).fill_null(0) + pl.col(own(name)).fill_null(0)

    def of_rows(self, in_memory: bool) -> pl.Expr:
        return self.terms[0].sum()

    def of_each_row(self) -> pl.Expr:
        """Its value for every row as a part of its own."""
        return self.terms[0].fill_null(strategy="zero")

    def without_own(self, name: str) -> pl.Expr:
        """That of the whole, less the `own` of one part."""
        return pl.col(name) - pl.col(own(name))


class Count(Sum):
    kind = "count"

    def of_rows(self, in_memory: bool) -> pl.Expr:
        (term,) = self.terms
        # A frame in memory is too short to overflow Polars' own count, which is nearly free.
        return pl.when(term).then(term).count().cast(pl.Int64) if in_memory else count_true(term)

    def restored(self, stored: pl.Expr) -> pl.Expr:
        return stored.cast(pl.Int64)


class Comoment(Sum):
    """Σw(a − ā)(b − b̄). Its terms are a, b and any weight, and its centre Σw, Σwa and Σwb."""

    kind = "comoment"

    def merged(self, name: str) -> pl.Expr:
        weight, sum_a, sum_b = map(pl.col, self.centre)
        weight = pl.when(weight != 0).then(weight.cast(pl.Float64))
        means = (sum_a / weight, sum_b / weight)
        a, b = (_beyond_rounding(mean - mean.max_by(weight), mean) for mean in means)
        return super().merged(name) + _comoment(a, b, weight)

    def paired(self, name: str) -> pl.Expr:
        (here, there), *sums = ((pl.col(column), pl.col(own(column))) for column in self.centre)
        here, there = here.cast(pl.Float64), there.cast(pl.Float64)
        gap_a, gap_b = (_beyond_rounding(y / there - x / here, y / there) for x, y in sums)
        between = here * (there / (here + there)) * gap_a * gap_b
        has_both = (here != 0) & (there != 0)
        return super().paired(name) + pl.when(has_both).then(between).otherwise(0.0)

    def of_rows(self, in_memory: bool) -> pl.Expr:
        """It is exact, but needs weights and does not stream."""
        a, b, weight = self.terms
        return _comoment(a - a.max_by(weight), b - b.max_by(weight), weight)

    def of_each_row(self) -> pl.Expr:
        return pl.lit(0.0)

    def without_own(self, name: str) -> pl.Expr:
        total, (weight, *sums) = pl.col(name), self.centre
        taken, whole = pl.col(own(weight)).cast(pl.Float64), pl.col(weight)
        gap_a, gap_b = (pl.col(own(column)) / taken - pl.col(column) / whole for column in sums)
        product = gap_a**2 if sums[0] == sums[1] else gap_a * gap_b
        left = super().without_own(name) - taken * (whole / (whole - taken)) * product
        # What is left when the other parts are constant is rounding alone.
        left = pl.when(left.abs() <= 1e-13 * total.abs()).then(0.0).otherwise(left)
        return pl.when(taken != 0).then(left).otherwise(total)


class Extremum(Statistic):
    """It is null without rows, and NaN if any row is."""

    sign: ClassVar[int]

    def merged(self, name: str) -> pl.Expr:
        return self._extreme(pl.col(name))

    def paired(self, name: str) -> pl.Expr:
        left, right = pl.col(name), pl.col(own(name))
        # Polars holds NaN for the greatest number.
        is_kept = (self.sign * left > self.sign * right) & ~right.is_nan()
        return pl.when(left.is_nan() | right.is_null() | is_kept).then(left).otherwise(right)

    def of_rows(self, in_memory: bool) -> pl.Expr:
        return self._extreme(self.terms[0])

    def stored(self, name: str) -> pl.Expr:
        return pl.col(name).fill_null(self.of_no_rows())

    def restored(self, stored: pl.Expr) -> pl.Expr:
        value = super().restored(stored)
        return pl.when(value != self.of_no_rows()).then(value)

    @classmethod
    def of_no_rows(cls) -> float:
        return -cls.sign * sys.float_info.max

    def _extreme(self, values: pl.Expr) -> pl.Expr:
        return values.nan_max() if self.sign > 0 else values.nan_min()


class Min(Extremum):
    kind, sign = "min", -1


class Max(Extremum):
    kind, sign = "max", 1


KINDS: frozendict[str, type[Statistic]] = frozendict(
    {kind.kind: kind for kind in (Count, Sum, Min, Max, Comoment)}
)


def _beyond_rounding(gap: pl.Expr, mean: pl.Expr) -> pl.Expr:
    """Under a huge weight, the rounding of two equal means must not pass for a spread."""
    return gap * (gap.abs() > 2 * sys.float_info.epsilon * mean.abs())


def _comoment(a: pl.Expr, b: pl.Expr, weight: pl.Expr) -> pl.Expr:
    """For gaps from the heaviest row, which keep the cancellation small."""
    total = weight.sum()
    if a.meta.eq(b):  # Polars would compute each mention of the gap anew
        value = (weight * a**2).sum() - ((weight * a).sum() / total.sqrt()) ** 2
    else:
        value = (weight * a * b).sum() - (weight * a).sum() / total * (weight * b).sum()
    return pl.when(total != 0).then(value).otherwise(0.0)
