"""The statistics that a metric keeps in a state, as its formula is today."""

import functools
from collections.abc import Mapping
from typing import TypedDict

import polars as pl

from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.engine import moments
from polars_regmetrics.engine.kinds import Statistic
from polars_regmetrics.engine.plan import Plan, Subject
from polars_regmetrics.formula.prediction import Part
from polars_regmetrics.formula.recipe import Recipe
from polars_regmetrics.states import fingerprint


class StoredStatistic(TypedDict):
    kind: str
    fingerprints: list[int] | None
    """Of its terms. None while a metric of format 1 has not been defined."""
    centre: list[str]


class Layout:
    """A metric planned on the probe rows. The names of its statistics begin with `name`."""

    def __init__(self, name: str, recipe: Recipe, weighted: bool) -> None:
        further = {f"further {i}": _label(column) for i, column in enumerate(recipe.columns)}
        self._further = {own: fingerprint.further_column(label) for own, label in further.items()}
        inputs = ("actual", "predicted", *further)
        self.subject = Subject(recipe, inputs, inputs)
        self.plan = Plan("weight" if weighted else None, prefix=f"{name}:")
        self.score = self.plan.score(self.subject)

    @functools.cached_property
    def statistics(self) -> dict[str, StoredStatistic]:
        return self.describe(self.plan.statistics)

    @functools.cached_property
    def fingerprint(self) -> int:
        """Of the formula as a whole: its values in the segments of the probe rows."""
        rows = self._rows().with_columns(segment=fingerprint.SEGMENT)
        segments = moments.from_rows(rows, ["segment"], self.plan.statistics, in_memory=True)
        checksum = fingerprint.checksum(self.score.value)
        return int(segments.sort("segment").select(checksum).collect(engine="in-memory").item())

    @property
    def bare_value(self) -> pl.Expr:
        """The formula over the statistics, without the rules for null and NaN."""
        subject, plan = self.subject, self.plan
        return subject.recipe.run(subject.columns(), plan.reducer(subject).reduce, plan.share).value

    @property
    def presence(self) -> str:
        """A statistic that is above 0 exactly where the metric has rows."""
        subject = self.subject
        if not subject.recipe.columns:
            return "count"
        rows = self.plan.rows(subject.required, strict=subject.recipe.strict)
        terms = [rows.counts, *([] if rows.weight is None else [rows.weight])]
        return next(
            n for t in terms for n, s in self.plan.statistics.items() if s.terms[0].meta.eq(t)
        )

    def describe(self, statistics: Mapping[str, Statistic]) -> dict[str, StoredStatistic]:
        """Say what statistics of this layout's plan are. A comoment's weight is in its centre."""
        checksums = (
            pl.concat_list(map(fingerprint.checksum, statistic.terms[:2])).list.sort().alias(name)
            for name, statistic in statistics.items()
        )
        found = self._rows().select(checksums).collect(engine="in-memory").row(0, named=True)
        return {
            name: StoredStatistic(kind=s.kind, fingerprints=found[name], centre=list(s.centre))
            for name, s in statistics.items()
        }

    def _rows(self) -> pl.LazyFrame:
        return self.plan.with_terms(fingerprint.probe_rows().lazy().with_columns(**self._further))


layout_of = functools.lru_cache(maxsize=256)(Layout)


def _label(column: IntoColumn | Part) -> str:
    if isinstance(column, Part):
        return f"part {column}"
    if isinstance(column, pl.Expr):
        return "constant" if column.meta.is_literal() else column.meta.output_name()
    return column if isinstance(column, str) else "constant"
