"""`SegmentStatistics`: the one result from which every table of metrics is derived."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from polars_regmetrics.engine import kinds, moments
from polars_regmetrics.engine.frames import MODEL, by_model, join_on, reduce_by
from polars_regmetrics.engine.kinds import Statistic
from polars_regmetrics.engine.labels import Labels, outputs
from polars_regmetrics.engine.plan import Model, Plan


@dataclass(frozen=True)
class SegmentStatistics:
    """A row per segment and a column per statistic, with the models that they describe.

    Models usually lie side by side, so that they share the statistics of the actual. Those of a
    stored state are *stacked*: they share one `Model`, and the column `MODEL` tells them apart.
    """

    frame: pl.LazyFrame
    keys: Sequence[str]
    statistics: Mapping[str, Statistic]
    models: Sequence[Model]
    n_stacked: int = 0
    rows: pl.LazyFrame | None = None
    """The rows, for the metrics that do not merge."""
    unmergeable: Sequence[pl.Expr] = ()

    @classmethod
    def of(
        cls,
        plan: Plan,
        models: Sequence[Model],
        frame: pl.LazyFrame,
        keys: Sequence[str],
        rows: pl.LazyFrame,
    ) -> Self:
        rows = plan.with_terms(rows)
        return cls(frame, keys, plan.statistics, models, rows=rows, unmergeable=plan.unmergeable)

    def roll_up(self, keys: Sequence[str]) -> Self:
        """The statistics for fewer keys. Rows that then have the same keys are merged."""
        frame, stacking = self.frame, [MODEL] if self.n_stacked else []
        if stacking and not keys:  # a grand total has a row for each model, even with no data
            numbers = pl.int_range(self.n_stacked, dtype=pl.Int32, eager=True)
            frame = pl.concat([frame, pl.LazyFrame({MODEL: numbers})], how="diagonal")
        merged = moments.merged(frame, [*keys, *stacking], self.statistics)
        return replace(self, frame=merged, keys=keys)

    def leave_out(
        self, units: pl.LazyFrame, own: Mapping[str, pl.Expr], also: Mapping[str, pl.Expr]
    ) -> pl.LazyFrame:
        """For each row of `units`, the statistics of its segment without it.

        `own` gives the unit's statistics. They come along as `kinds.own(name)`, and so do the
        columns in `also`.
        """
        units = units.select(*self.keys, **{kinds.own(name): own[name] for name in own}, **also)
        paired = join_on(units, self.frame, self.keys, "inner")
        sums = moments.removable(self.statistics)
        return paired.with_columns(sums[name].without_own(name).alias(name) for name in own)

    def with_frame(self, frame: pl.LazyFrame) -> Self:
        return replace(self, frame=frame)

    def per_model(self, columns: Sequence[Mapping[str, pl.Expr]]) -> pl.LazyFrame:
        """A row per segment and model, from each model's expressions over the statistics."""
        frame = self.frame
        if self.rows is not None and self.unmergeable:
            # Sorting gets an aggregation of its own, so that the other one still streams.
            frame = join_on(frame, reduce_by(self.rows, self.keys, self.unmergeable), self.keys)
        if self.n_stacked:
            return frame.select(*self.keys, MODEL, **columns[0])
        return by_model(frame, self.keys, columns)

    def values(self) -> pl.LazyFrame:
        """The counts and the metrics of each segment and model, as `outputs`."""
        return self.per_model([outputs(model.columns()) for model in self.models])

    def table(self, labels: Labels, names: Iterable[str], *, totals: bool) -> pl.LazyFrame:
        """The table of `evaluate`. Each total is merged from the level below it."""
        levels = [self]
        for keys in labels.key_sets(totals)[1:]:
            levels[-1] = levels[-1].with_frame(levels[-1].frame.cache())
            levels.append(levels[-1].roll_up(keys))
        return labels.table([level.values() for level in levels], names, totals)
