"""States as the data of a call: their rows are parts of segments, and their keys its columns."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from polars_regmetrics.checks import suggestion
from polars_regmetrics.columns import as_list
from polars_regmetrics.engine import moments
from polars_regmetrics.engine.frames import MODEL, Step, unchanged
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.kinds import KINDS, Count
from polars_regmetrics.engine.labels import Labels
from polars_regmetrics.engine.measuring import Measurable
from polars_regmetrics.engine.plan import Model, Plan
from polars_regmetrics.engine.segments import SegmentStatistics
from polars_regmetrics.formula.metric_set import MetricSet, own_counts
from polars_regmetrics.sources.wanted import Wanted
from polars_regmetrics.states.header import not_defined
from polars_regmetrics.states.layout import Layout
from polars_regmetrics.states.overlap import Overlap
from polars_regmetrics.states.reading import ALL_COUNTS, COUNTS, IntoStates, read_states


class OpenState(Measurable):
    """By default, `by` is all keys but the call's clusters and its time."""

    def __init__(
        self,
        states: IntoStates,
        by: IntoKeys,
        overlap: Overlap,
        *,
        cluster: IntoKeys = None,
        time: str | pl.Expr | None = None,
    ) -> None:
        keys: list[Any] = as_list(by)
        named = Wanted.by(labels=[*keys, *as_list(cluster), *as_list(time)]).names
        times = Wanted.by(labels=as_list(time)).names
        self.header, rows = read_states(states, named, times, overlap)
        header = self.header
        self.statistics = dict.fromkeys(ALL_COUNTS, Count()) | {
            name: KINDS[stored["kind"]](centre=tuple(stored["centre"]))
            for name, stored in header.statistics.items()
        }
        for name in named:
            if name not in rows or name in self.statistics:
                hint = suggestion(name, header.keys) if header.keys else "it has none"
                raise ValueError(f"the state has no key {name!r}; {hint}")
        super().__init__(
            rows, [k for k in header.keys if k not in named] if by is None else keys, []
        )
        number = pl.lit(0)
        if header.several:
            number = pl.col("model").cast(pl.String).cast(pl.Enum(header.models)).to_physical()
        self._selected |= {name: pl.col(name) for name in self.statistics}
        self._selected[MODEL] = number.cast(pl.Int32)
        names = dict(zip(self.keys, self.key_names, strict=True))
        self.labels = Labels(names, header.models, header.several)

    @functools.cached_property
    def layouts(self) -> dict[str, Layout]:
        found = {}
        for column, metric in self.header.metrics.items():
            if (layout := self.header.layout(column)) is None:
                raise not_defined(metric["name"])
            found[column] = layout
        return found

    @property
    def model(self) -> Model:
        layouts = self.layouts.values()
        own = [layout.presence for layout in layouts if layout.subject.recipe.has_own_rows]
        return Model(*COUNTS, [layout.score for layout in layouts], own)

    @property
    def columns(self) -> list[str]:
        """The names of the `model`'s columns."""
        return [*COUNTS, *self.header.metrics, *own_counts(self.metrics)]

    @property
    def metrics(self) -> MetricSet:
        return {column: m for column in self.layouts if (m := self.header.metric(column))}

    def statistics_of(self, metrics: Iterable[str]) -> moments.Named:
        """The counts, and what these metrics need."""
        own = [*self.header.metrics[column]["statistics"] for column in metrics]
        return {name: self.statistics[name] for name in (*ALL_COUNTS, *own)}

    def segments(self, keys: Sequence[str], models: Sequence[Model] = ()) -> SegmentStatistics:
        """The rows, merged to one per segment and model."""
        n_models = len(self.header.models)
        parts = SegmentStatistics(self.frame(), keys, self.statistics, models, n_models)
        return parts.roll_up(keys)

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
        return moments.merged(prepare(rows), keys, plan.statistics)

    def check_output(self, columns: Iterable[str]) -> None:
        super().check_output([*(["model"] if self.labels.several else []), *columns])
