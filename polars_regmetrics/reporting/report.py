"""A release review in one call."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from polars_regmetrics.checks import check_choice
from polars_regmetrics.columns import IntoColumn, reusable
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.request import IntoModels
from polars_regmetrics.formula.metric_set import IntoMetric, IntoMetrics
from polars_regmetrics.formula.prediction import IntoPrediction
from polars_regmetrics.gating.policy import Policy
from polars_regmetrics.gating.requirements import IntoBound
from polars_regmetrics.progress import progress
from polars_regmetrics.reporting import answer, page
from polars_regmetrics.reporting.review import Review
from polars_regmetrics.reporting.sections import sections
from polars_regmetrics.sources import Data
from polars_regmetrics.texts import in_markdown, markdown_table

_MOST_REASONS, _MOST_BRIEF_ROWS = 10, 8


class Report:
    """What `report` found. It shows itself in a notebook.

    Attributes
    ----------
    answer
        Three sentences.
    gate
        The result of `gate`, or None without a baseline or bounds.
    """

    def __init__(self, review: Review, title: str | None) -> None:
        kinds = [True, False] if review.baseline is not None else [False]
        findings = {kind: review.weak_segments(against_baseline=kind) for kind in kinds}
        self.answer, self.gate = answer.sentences(review, findings), review.gate
        against = "" if review.baseline is None else f" against {review.baseline}"
        self._title = (
            title or f"{', '.join(review.candidates)}{against}, predicting {review.actual_name}"
        )
        self._sections = list(sections(review, findings))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .html file that opens offline, or the short version as .md."""
        check_choice(
            "the report's extension", suffix := Path(path).suffix.lower(), (".html", ".md")
        )
        text = self.to_markdown() if suffix == ".md" else page.document(self._title, self._body)
        Path(path).write_text(text, encoding="utf-8")

    def to_markdown(self) -> str:
        """The answer and the main tables with rounded figures, as for a pull request."""
        parts = [f"## {in_markdown(self._title)}\n", in_markdown(" ".join(self.answer)) + "\n"]
        if self._gate:
            passed, reasons = self._gate
            parts.append(f"**{page.GATE_RESULT[passed]}**\n")
            if reasons:
                parts.append("".join(f"- {in_markdown(reason)}\n" for reason in reasons))
        for section in self._sections:
            if section.is_brief and (table := section.table) is not None:
                rows = table.head(_MOST_BRIEF_ROWS).iter_rows()
                cells = (["" if v is None else page.cell_text(v) for v in row] for row in rows)
                lines = markdown_table(table.columns, [t.is_numeric() for t in table.dtypes], cells)
                parts += [f"### {in_markdown(section.title)}\n", "".join(lines)]
                if table.height > _MOST_BRIEF_ROWS:
                    parts.append(f"and {table.height - _MOST_BRIEF_ROWS} more\n")
        return "\n".join(parts)

    @property
    def _gate(self) -> tuple[bool, list[str]] | None:
        if self.gate is None:
            return None
        failures = self.gate.failures
        lines = failures[:_MOST_REASONS]
        if more := len(failures) - len(lines):
            lines.append(f"and {more:,} more")
        return self.gate.passed, [*lines, *self.gate.caveats[:_MOST_REASONS]]

    @functools.cached_property
    def _body(self) -> str:
        return page.body(self._title, self.answer, self._gate, self._sections)

    def _repr_html_(self) -> str:
        return self._body

    def __repr__(self) -> str:
        lines = [*self.answer]
        if self._gate:
            passed, reasons = self._gate
            lines += [page.GATE_RESULT[passed], *(f"- {reason}" for reason in reasons)]
        return "\n".join(lines)


def report(
    data: Data,
    actual: IntoColumn,
    predicted: IntoModels,
    *,
    baseline: IntoPrediction | None = None,
    by: IntoKeys = None,
    features: IntoKeys = None,
    metrics: IntoMetrics | None = None,
    weight: IntoColumn | None = None,
    cluster: IntoKeys = None,
    time: str | pl.Expr | None = None,
    ci: float = 0.95,
    limit: float = Policy.limit,
    margin: float = Policy.margin,
    segment_margin: float = Policy.segment_margin,
    segment_floor: float = Policy.segment_floor,
    total_margin: float = Policy.total_margin,
    min_events: int = Policy.min_events,
    require: Mapping[IntoMetric, IntoBound] | None = None,
    title: str | None = None,
) -> Report:
    """Review models: the answer, the gate, and the tables and charts behind them.

    The opening sentences describe the best model besides the baseline, by the first of the
    `metrics`, or else as `compare` does. The arguments are those of `gate`, and `features` is that
    of `weak_segments`. The data is held in memory.

    >>> rm.report(flights, "air_time", "boosted", baseline="linear", features="origin", time="date")
    On 39,202 rows, the rmse of boosted is 13 against 14 for linear, which is clearly better.
    On average it predicts 5.29 too low.
    No segment stands out against linear, but it is weakest where "origin" IN ...
    The gate passed.
    """
    options = {"weight": weight, "cluster": cluster, "time": time, "ci": ci}
    policy = Policy(limit, margin, segment_margin, segment_floor, total_margin, min_events)
    rules = vars(policy) | {"require": require}
    with progress("Reviewing"):
        review = Review(
            data, actual, predicted, baseline, by, features, reusable(metrics), options, rules
        )
        return Report(review, title)
