"""A metric as a score for each row, whose mean over any rows follows the metric on them."""

import numpy as np
import polars as pl

from polars_regmetrics.engine import moments
from polars_regmetrics.engine.plan import Plan, Subject
from polars_regmetrics.engine.segments import SegmentStatistics
from polars_regmetrics.finder.search import Floats


class RowScores:
    def __init__(self, subject: Subject, weight: str | None) -> None:
        self.is_smooth = subject.recipe.is_smooth
        self._plan = Plan(weight, will_merge=False)
        self._value = self._plan.score(subject).value

    def of(self, rows: pl.DataFrame) -> tuple[float, Floats]:
        """The metric on these rows, and their pseudo-values: the jackknife's, whose mean it is.

        For an extremum, which the jackknife cannot handle, each row's own value stands in.
        """
        plan, value = self._plan, self._value.fill_null(np.nan)
        terms = plan.with_terms(rows.lazy()).collect().lazy()
        whole = moments.from_rows(terms, [], plan.statistics, plan.weight, in_memory=True).collect()
        overall = whole.select(value).item()
        own = moments.of_each_row(plan.statistics)
        if self.is_smooth:
            without = SegmentStatistics(whole.lazy(), [], plan.statistics, []).leave_out(
                terms, own, {}
            )
            scores = without.select(overall + (rows.height - 1) * (overall - value))
        else:
            extrema = {n: s.terms[0] for n, s in plan.statistics.items() if n not in own}
            scores = terms.with_columns(**own, **extrema).select(value)
        found = scores.collect(engine="in-memory").to_series().to_numpy()
        return overall, np.where(np.isfinite(found), found, overall)
