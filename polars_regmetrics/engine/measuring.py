"""Passes over the rows, here or wherever their parts lie."""

import functools
from collections.abc import Mapping, Sequence

import polars as pl

from polars_regmetrics.engine import moments, spreads
from polars_regmetrics.engine.frames import Step, reduce_by, unchanged
from polars_regmetrics.engine.inputs import Inputs, selecting
from polars_regmetrics.engine.plan import Plan


class Measurable(Inputs):
    """Inputs that can be reduced to statistics."""

    weight: str | None = None
    """Its private name."""

    def measure(
        self,
        plan: Plan,
        rows: pl.LazyFrame,
        keys: Sequence[str],
        also: Sequence[pl.Expr] = (),
        *,
        prepare: Step = unchanged,
        are_many: bool = False,
    ) -> pl.LazyFrame:
        """A plan's statistics for each segment of the prepared rows, and `also` these aggregations.

        Segments that `are_many`, as those of each period, are read from files in batches.
        """
        statistics, terms = plan.statistics, plan.with_terms
        uneven = plan.weight if plan.has_comoment and not self._has_even_weights else None
        in_batches, in_memory = are_many and self.can_reread, self.is_in_memory

        def reduce(rows: pl.LazyFrame) -> pl.LazyFrame:
            rows = terms(prepare(rows))
            if in_batches and not in_memory:
                return moments.in_batches(rows, keys, statistics, uneven)
            return moments.from_rows(rows, keys, statistics, uneven, also=also, in_memory=in_memory)

        return self._reduced(rows, reduce, lambda parts: moments.merged(parts, keys, statistics))

    def spreads(
        self, rows: pl.LazyFrame, keys: Sequence[str], terms: Mapping[str, pl.Expr], prepare: Step
    ) -> pl.LazyFrame:
        """The variance and the skewness of terms in each segment of the prepared rows."""
        figures = spreads.of_rows(terms, will_merge=self.parts is not None)
        return self._reduced(
            rows,
            lambda rows: reduce_by(prepare(rows), keys, figures),
            lambda parts: spreads.merged(parts, keys, terms),
        )

    def _reduced(self, rows: pl.LazyFrame, reduce: Step, merge: Step) -> pl.LazyFrame:
        """If the data is in parts, each is reduced where it lies."""
        if self.parts is None:
            return reduce(rows)
        self.check_row_by_row()
        select = functools.partial(selecting, self._selected)
        return self.parts.reduce(
            lambda part: reduce(select(part)).collect(),
            lambda frames: merge(pl.concat(frames, how="diagonal").lazy()).collect(),
        ).lazy()

    @functools.cached_property
    def _has_even_weights(self) -> bool:
        """False also where the data cannot be asked cheaply."""
        if self.weight is None or not self.is_in_memory:
            return self.weight is None
        weights = self.frame().select(self.weight).collect(engine="in-memory")
        return moments.are_even(weights.to_series())
