"""A staged query: shared terms first, then each distinct statistic, and only then formulas."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from polars_regmetrics.core import expression
from polars_regmetrics.core.metric import Metric
from polars_regmetrics.core.recipe import Recipe, placeholders
from polars_regmetrics.core.rows import Rows
from polars_regmetrics.core.statistics import Record, Statistic, Statistics
from polars_regmetrics.tables import moments
from polars_regmetrics.tables.frames import join_on, reduce_by
from polars_regmetrics.tables.request import Request


class Subject(NamedTuple):
    """One metric of one model."""

    metric: Metric[...]
    recipe: Recipe
    inputs: list[pl.Expr]
    """The actual, the prediction and the metric's further columns."""
    rows: Rows


class Plan:
    """Collects what a table needs from its rows, and computes each piece once."""

    def __init__(self, request: Request) -> None:
        self.weight = request.weight
        self._request = request
        self.statistics: dict[str, Statistic] = {}
        self.unmergeable: dict[str, pl.Expr] = {}
        self._names: dict[object, str] = {}
        self._depth: dict[str, int] = {}
        self._stages: defaultdict[int, list[pl.Expr]] = defaultdict(list)

    def share(self, term: pl.Expr) -> pl.Expr:
        """Compute a term as a column of the rows."""
        key = term.meta
        if key.is_column():
            return term
        if (name := self._names.get(key)) is None:
            name = self._names[key] = f"term {len(self._depth)}"
            depth = 1 + max((self._depth.get(root, 0) for root in key.root_names()), default=0)
            self._depth[name] = depth
            self._stages[depth].append(term.alias(name))
        return pl.col(name)

    def record(self, statistic: Statistic) -> str:
        """Compute a statistic per segment, and return the name of its column."""
        key = (statistic.kind, *(term.meta for term in statistic.terms))
        if (name := self._names.get(key)) is None:
            name = self._names[key] = f"statistic {len(self.statistics)}"
            self.statistics[name] = statistic
        return name

    def count(self, mask: pl.Expr) -> str:
        return self.record(Statistic("count", (self.share(mask),)))

    def rows(self, columns: Sequence[pl.Expr], *, subsets: bool = False) -> Rows:
        return Rows(columns, self.weight, subsets=subsets, share=self.share)

    def formula(
        self,
        subject: Subject,
        names: dict[str, str] | None = None,
        reducer: Callable[[Rows, Record], Statistics] = Statistics,
        *,
        guarded: bool = True,
    ) -> pl.Expr:
        """A metric's value in terms of statistics. `names` learns which columns hold them."""

        def record(name: str, statistic: Statistic) -> str:
            column = self.record(statistic)
            if names is not None:
                names[name] = column
            return column

        return subject.recipe.apply(
            reducer(subject.rows, record), subject.inputs, self.share, guarded=guarded
        )

    def whole(self, subject: Subject) -> str:
        """Compute a metric that needs all the rows of a segment at once, and name its column."""
        name = f"value {len(self.unmergeable)}"
        value = expression.aggregate(subject.recipe, subject.inputs, self.weight)
        self.unmergeable[name] = value.alias(name)
        return name

    def stage(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """The rows with their terms. Polars drops those that a query does not use."""
        for depth in sorted(self._stages):
            frame = frame.with_columns(self._stages[depth])
        return frame

    def reduce(self, frame: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        has_comoment = any(s.kind == "comoment" for s in self.statistics.values())
        is_uneven = has_comoment and self._request.weight_span > moments.EVEN
        uneven = self.weight if is_uneven else None
        return moments.from_rows(self.stage(frame), keys, self.statistics, uneven)

    def with_unmergeable(
        self, segments: pl.LazyFrame, frame: pl.LazyFrame, keys: Sequence[str]
    ) -> pl.LazyFrame:
        """Sorting gets an aggregation of its own, so that the other one still streams."""
        if not self.unmergeable:
            return segments
        return join_on(
            segments, reduce_by(self.stage(frame), keys, self.unmergeable.values()), keys
        )


def formula_of_stored(
    recipe: Recipe, prefix: str, *, weighted: bool, names: set[str] | None = None
) -> pl.Expr:
    """A metric's value in terms of columns named as in a state. `names` learns which those are."""

    def record(name: str, _: Statistic) -> str:
        if names is not None:
            names.add(f"{prefix}:{name}")
        return f"{prefix}:{name}"

    inputs = [
        column for column, _ in zip(placeholders(), range(2 + len(recipe.columns)), strict=False)
    ]
    rows = Rows(inputs, pl.col("weight") if weighted else None)
    return recipe.apply(Statistics(rows, record), inputs).cast(recipe.dtype)
