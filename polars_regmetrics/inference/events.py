"""Rare events, such as claims. An event is an actual other than 0, or than 1 where 1 is usual."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from polars_regmetrics.engine.plan import Plan

MIN_EVENTS = 10


class EventCounts(NamedTuple):
    rows: pl.Expr
    nonzero: pl.Expr
    not_one: pl.Expr

    @property
    def events(self) -> pl.Expr:
        return pl.min_horizontal(self.nonzero, self.not_one)

    @property
    def are_few(self) -> pl.Expr:
        """Whether most rows have no event, and too few have one to show how much they vary."""
        return (self.events < MIN_EVENTS) & (2 * self.events < self.rows)

    @property
    def is_binary(self) -> pl.Expr:
        return self.nonzero + self.not_one == self.rows


def event_counts(plan: Plan, required: Sequence[str]) -> EventCounts:
    """Among the rows that count. The actual is the first of the `required` columns."""
    counts, actual = plan.rows(required).counts, pl.col(required[0])
    masks = (counts, counts & (actual != 0), counts & (actual != 1))
    return EventCounts(*(pl.col(plan.count(mask)) for mask in masks))
