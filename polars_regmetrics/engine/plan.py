"""What a table needs from its rows: terms, each distinct statistic of them, and formulas."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from polars_regmetrics.columns import ExprKey
from polars_regmetrics.engine.frames import Step
from polars_regmetrics.engine.kinds import Comoment, Count, Statistic
from polars_regmetrics.engine.statistics import Statistics
from polars_regmetrics.expressions.build import aggregate
from polars_regmetrics.formula.recipe import Recipe
from polars_regmetrics.formula.rows import Rows


class Subject(NamedTuple):
    """One metric of one model, with the names of its columns in the rows."""

    recipe: Recipe
    inputs: tuple[str, ...]
    """The actual, the prediction and the metric's further columns."""
    required: tuple[str, ...]
    """A row counts where none of these is null."""

    def columns(self) -> list[pl.Expr]:
        return [pl.col(name) for name in self.inputs]

    def unshared_rows(self, weight: pl.Expr | None) -> Rows:
        """For an aggregation that sees a whole segment, whose terms cannot be plain columns."""
        return Rows([pl.col(name) for name in self.required], weight, strict=self.recipe.strict)


class Score(NamedTuple):
    """A subject's value in terms of a plan's statistics."""

    value: pl.Expr
    statistics: list[str]
    """The columns that the formula asked for, in order and with repeats."""


class Model(NamedTuple):
    """What a table shows of one model. The counts are columns of statistics."""

    n_rows: str
    n_missing: str
    scores: Sequence[Score]
    own_counts: Sequence[str] = ()
    """Those of the metrics that have rows of their own."""

    def columns(self) -> list[pl.Expr]:
        values = (score.value for score in self.scores)
        return [pl.col(self.n_rows), pl.col(self.n_missing), *values, *map(pl.col, self.own_counts)]


class Plan:
    """Collects terms and statistics, so that each is computed once. It holds no data.

    Unless it `will_merge`, its statistics are good only for the segments they were computed in,
    which takes fewer of them.
    """

    def __init__(self, weight: str | None, *, will_merge: bool = True, prefix: str = "") -> None:
        self.weight = None if weight is None else pl.col(weight)
        self.statistics: dict[str, Statistic] = {}
        self.unmergeable: list[pl.Expr] = []
        """Aggregations of the metrics that need all the rows of a segment at once."""
        self._will_merge, self._prefix = will_merge, prefix
        self._names: dict[object, str] = {}
        self._rows: dict[object, Rows] = {}
        self._depth: dict[str, int] = {}
        self._stages: defaultdict[int, list[pl.Expr]] = defaultdict(list)

    @property
    def has_comoment(self) -> bool:
        return any(isinstance(statistic, Comoment) for statistic in self.statistics.values())

    def share(self, term: pl.Expr) -> pl.Expr:
        """Compute a term as a column of the rows."""
        if term.meta.is_column():
            return term
        if (name := self._names.get(key := ExprKey(term))) is None:
            name = self._names[key] = f"term {len(self._depth)}"
            depth = 1 + max(
                (self._depth.get(root, 0) for root in term.meta.root_names()), default=0
            )
            self._depth[name] = depth
            self._stages[depth].append(term.alias(name))
        return pl.col(name)

    def record(self, statistic: Statistic) -> str:
        """Compute a statistic per segment, and return the name of its column."""
        key = (statistic.kind, *map(ExprKey, statistic.terms))
        if (name := self._names.get(key)) is None:
            name = self._names[key] = f"{self._prefix}{statistic.kind}{len(self.statistics)}"
            self.statistics[name] = statistic
        return name

    def count(self, mask: pl.Expr) -> str:
        return self.record(Count((self.share(mask),)))

    def rows(self, required: Sequence[str], *, strict: bool = True) -> Rows:
        if (key := (strict, *required)) not in self._rows:
            columns = [pl.col(name) for name in required]
            self._rows[key] = Rows(columns, self.weight, strict=strict, share=self.share)
        return self._rows[key]

    def reducer(self, subject: Subject, asked: list[str] | None = None) -> Statistics:
        """A reducer over this plan's statistics, which notes their columns in `asked`."""

        def record(statistic: Statistic) -> str:
            name = self.record(statistic)
            if asked is not None:
                asked.append(name)
            return name

        rows = self.rows(subject.required, strict=subject.recipe.strict)
        return Statistics(rows, record, will_merge=self._will_merge)

    def score(self, subject: Subject) -> Score:
        recipe, inputs = subject.recipe, subject.columns()
        if not recipe.merges:
            rows = subject.unshared_rows(self.weight)
            name = f"value {len(self.unmergeable)}"
            self.unmergeable.append(aggregate(recipe, inputs, rows).alias(name))
            return Score(pl.col(name), [])
        asked: list[str] = []
        reducer = self.reducer(subject, asked)
        record = recipe.run(inputs, reducer.reduce, self.share)
        return Score(recipe.under_rules(record, inputs, reducer), asked)

    def model(self, required: Sequence[str], subjects: Sequence[Subject]) -> Model:
        rows = self.rows(required)
        scores = [self.score(subject) for subject in subjects]
        own = [self.count(self.rows(s.required).counts) for s in subjects if s.recipe.has_own_rows]
        return Model(self.count(rows.counts), self.count(~rows.complete), scores, own)

    @property
    def with_terms(self) -> Step:
        """Adds the shared terms to rows. It is small, so it suits other processes."""
        return functools.partial(
            _in_stages, [self._stages[depth] for depth in sorted(self._stages)]
        )


def _in_stages(stages: list[list[pl.Expr]], rows: pl.LazyFrame) -> pl.LazyFrame:
    return functools.reduce(pl.LazyFrame.with_columns, stages, rows)
