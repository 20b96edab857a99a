"""The words of a `Sample` as statistics that merge."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from polars_regmetrics.core.rows import Rows

Kind: TypeAlias = Literal["count", "sum", "min", "max", "comoment"]


class Statistic(NamedTuple):
    """A number per group that can be merged with that of another part of the group."""

    kind: Kind
    terms: tuple[pl.Expr, ...] = ()
    """What each row gives. A comoment has two terms, then the weight if there is one."""
    centre: tuple[str, ...] = ()
    """For a comoment, the names of the total weight and of both terms' weighted sums."""


Record: TypeAlias = Callable[[str, Statistic], str]
"""Takes a statistic and its name within the formula, and returns the column that will hold it."""

UNMERGEABLE = "unmergeable"
BEST_CONSTANT = "best constant"


class Statistics:
    """A `Reducer` whose words are arithmetic on columns of statistics.

    The names, such as `2.sum` for the sum that the third word needs, are a stored format.
    """

    def __init__(self, rows: Rows, record: Record) -> None:
        self._rows = rows
        self._record = record
        self._words = 0

    def count(self) -> pl.Expr:
        return pl.col(self._record("count", Statistic("count", (self._rows.counts,)))).cast(
            pl.Float64
        )

    def total_weight(self) -> pl.Expr:
        weight = self._rows.weight
        return self.count() if weight is None else self._word("sum", weight)

    def sum_log_weights(self) -> pl.Expr:
        weight = self._rows.weight
        return pl.lit(0.0) if weight is None else self._word("sum", self._rows.share(weight.log()))

    def sum(self, term: pl.Expr) -> pl.Expr:
        return self._word("sum", self._rows.weighted(term))

    def mean(self, term: pl.Expr) -> pl.Expr:
        word = self._next_word()
        weight = pl.col(self._weight(word, term))
        return pl.when(weight != 0).then(pl.col(self._sum(f"{word}.sum", term)) / weight)

    def covariance(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        rows, word = self._rows, self._next_word()
        a, b = rows.pair(a, b)
        weight = self._weight(word, a)
        centre = (weight, self._sum(f"{word}.sum", a), self._sum(f"{word}.other_sum", b))
        terms: tuple[pl.Expr, ...] = (rows.keep(a), rows.keep(b))
        if rows.weight is not None:
            terms += (rows.weight_under(a),)
        comoment = self._record(f"{word}.comoment", Statistic("comoment", terms, centre))
        return pl.when(pl.col(weight) != 0).then(pl.col(comoment) / pl.col(weight))

    def min(self, term: pl.Expr) -> pl.Expr:
        return self._word("min", self._rows.keep(term))

    def max(self, term: pl.Expr) -> pl.Expr:
        return self._word("max", self._rows.keep(term))

    def quantile(self, term: pl.Expr, share: float) -> pl.Expr:
        return pl.col(UNMERGEABLE)

    def rank(self, term: pl.Expr) -> pl.Expr:
        return pl.col(UNMERGEABLE)

    def rank_correlation(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        return pl.col(UNMERGEABLE)

    def best_constant(self, statistic: pl.Expr) -> pl.Expr:
        return pl.col(BEST_CONSTANT)

    def is_invalid(self, faults: list[pl.Expr]) -> pl.Expr:
        return (
            pl.col(self._record("invalid", Statistic("count", (self._rows.invalid(faults),)))) > 0
        )

    def _next_word(self) -> int:
        self._words += 1
        return self._words - 1

    def _word(self, kind: Kind, term: pl.Expr) -> pl.Expr:
        return pl.col(self._record(f"{self._next_word()}.{kind}", Statistic(kind, (term,))))

    def _sum(self, name: str, term: pl.Expr) -> str:
        return self._record(name, Statistic("sum", (self._rows.weighted(term),)))

    def _weight(self, word: int, term: pl.Expr) -> str:
        kind: Kind = "count" if self._rows.weight is None else "sum"
        return self._record(f"{word}.weight", Statistic(kind, (self._rows.weight_under(term),)))


def from_name(name: str) -> Statistic:
    """How the statistic that `Statistics` gave this name merges. The name may have a prefix."""
    stem, _, part = name.replace(":", ".").rpartition(".")
    if part == "comoment":
        word = name[: len(stem)]
        return Statistic("comoment", (), (f"{word}.weight", f"{word}.sum", f"{word}.other_sum"))
    kinds: dict[str, Kind] = {"min": "min", "max": "max"}
    return Statistic(kinds.get(part, "sum"))
