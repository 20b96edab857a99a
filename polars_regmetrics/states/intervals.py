"""Intervals from the statistics that a state has stored."""

from collections.abc import Sequence

import polars as pl

from polars_regmetrics.engine.frames import MODEL, join_on
from polars_regmetrics.engine.plan import Subject
from polars_regmetrics.inference.events import EventCounts
from polars_regmetrics.inference.intervals import BoundedRow, column_names
from polars_regmetrics.inference.jackknife import Jackknife
from polars_regmetrics.inference.units import Units
from polars_regmetrics.states.opening import OpenState
from polars_regmetrics.states.reading import COUNTS, EVENTS


class _OfState(Jackknife):
    """The model is one more key. What a subject requires is the statistic that shows its rows."""

    def __init__(self, state: OpenState, units: Units, keys: Sequence[str]) -> None:
        super().__init__(units, [*keys, MODEL])
        self.plan.statistics = state.statistics
        self.formulas: dict[Subject, pl.Expr] = {}

    def _count(self, required: Sequence[str]) -> str:
        self._counts.add(required[0])
        return required[0]

    def _formula(self, subject: Subject) -> pl.Expr:
        return self.formulas[subject]


def table_with_intervals(state: OpenState, units: Units, *, totals: bool) -> pl.DataFrame:
    names, levels = column_names(state.metrics, units, totals), []
    counts = EventCounts(*map(pl.col, ("count", *EVENTS)))
    for keys in state.labels.key_sets(totals):
        jackknife = _OfState(state, units, keys)
        row = BoundedRow(units.alpha, jackknife.critical_t)
        row.add(*(pl.col(name).fill_null(0) for name in COUNTS), *jackknife.unit_counts(["count"]))
        for name, metric in state.metrics.items():
            layout = state.layouts[name]
            subject = layout.subject._replace(required=(layout.presence, name))
            jackknife.formulas[subject] = layout.bare_value
            row.add_metric(jackknife, metric, subject, layout.score.value, counts)
        row.add(*(pl.col(name).fill_null(0) for name in state.model.own_counts))
        frame = jackknife.run().frame
        if not keys:  # a grand total has a row for each model, even with no data
            frame = join_on(state.segments([]).frame.select(MODEL), frame, [MODEL])
        levels.append(row.finished(frame.select(*keys, MODEL, **row.figures), keys))
    return state.labels.table(levels, names, totals).collect()
