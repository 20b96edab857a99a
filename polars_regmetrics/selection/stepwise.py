"""Stepwise and exhaustive selection of a linear model's terms."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, get_args

import numpy as np
import polars as pl
import polars.selectors as cs

from polars_regmetrics.checks import check_choice, check_distinct, suggestion
from polars_regmetrics.columns import IntoColumn, as_list, is_text
from polars_regmetrics.engine.inputs import Column, Inputs, IntoKeys
from polars_regmetrics.metrics.criteria import Convention
from polars_regmetrics.selection import exhaustive, greedy
from polars_regmetrics.selection.arrays import Mask
from polars_regmetrics.selection.criterion import Criterion, CriterionName
from polars_regmetrics.selection.design import Design
from polars_regmetrics.selection.fit import StepwiseFit
from polars_regmetrics.selection.greedy import Models
from polars_regmetrics.selection.reader import MAX_COEFFICIENTS, Reader, Term
from polars_regmetrics.selection.report import COLUMNS, Report
from polars_regmetrics.selection.screening import Screening, screen
from polars_regmetrics.sources import Data

Direction: TypeAlias = Literal["backward", "forward", "both", "exhaustive"]


def stepwise(
    data: Data,
    actual: str | pl.Expr,
    features: IntoKeys = None,
    *,
    by: IntoKeys = None,
    weight: IntoColumn | None = None,
    direction: Direction = "backward",
    criterion: CriterionName = "aic",
    convention: Convention = "rss",
    keep: str | Sequence[str] = (),
) -> StepwiseFit:
    """Select the variables of a linear model in each segment, from one pass over the data.

    Every candidate has an intercept and is scored on the same rows: those that are complete in all
    the offered columns. There are no p-values, since after a selection they mislead.

    Parameters
    ----------
    data, actual, by, weight
        As in `evaluate`.
    features
        Names or a selector; by default every column but the actual, the keys and the weight.
        A text, categorical or enum column enters and leaves whole.
    direction
        "backward" and "both" start from the full model, and with "both" a dropped term may
        return. "forward" starts from the intercept. "exhaustive" tries every subset of up to
        24 terms.
    criterion
        "aic", "aicc", "bic" or "adj_r2".
    convention
        How the criteria count, as in `aic`.
    keep
        Features that always stay.

    Examples
    --------
    >>> fit = rm.stepwise(rm.datasets.flights(), "air_time", ["linear", "boosted", "origin"])
    >>> fit
    Backward search for 'air_time' by aic
    39,202 rows: linear + boosted + origin (r2 0.985937, aic 190500)
    """
    check_choice("direction", direction, get_args(Direction))
    check_choice("criterion", criterion, get_args(CriterionName))
    check_choice("convention", convention, get_args(Convention))
    offered = as_list(cs.all() if features is None else features)
    inputs = Inputs(data, by, [actual, *as_list(weight)], either=offered)
    inputs.check_output(COLUMNS)
    outcome = _term(inputs, inputs.one(actual, "actual"), "actual")
    weights = None if weight is None else _term(inputs, inputs.one(weight, "weight"), "weight")
    terms = _features(inputs, offered, outcome, weights)
    kept = _kept(terms, keep)
    if direction == "exhaustive" and (~kept).sum() > exhaustive.MAX_TERMS:
        raise ValueError(
            f"an exhaustive search takes at most {exhaustive.MAX_TERMS} terms besides the kept"
            f" ones, not {(~kept).sum()}; offer fewer, or use direction='both'"
        )

    reader = Reader(inputs.frame(), inputs.keys, terms, outcome, weights)
    design = Design(reader, terms)
    judge = Criterion(design, criterion, convention)
    screening = screen(reader, design, judge, terms, kept, direction)
    report = Report(reader, design, judge, terms, inputs.key_names)
    if direction == "exhaustive" and screening.segments.size:
        best = exhaustive.best_of_each_size(design, screening.segments, screening.offered, kept)
        path, chosen = report.sizes(best), _best_size(best, judge)
    else:
        steps = _steps(design, judge, screening, kept, direction)
        is_last = np.diff(steps.segments, append=-1) != 0
        path = report.sizes(steps) if direction == "exhaustive" else report.steps(steps)
        chosen = steps.at(is_last)
    model, coefficients = report.model(chosen, [key for _, key in inputs.key_columns])
    selected = report.selected(chosen, screening)
    return StepwiseFit(
        path,
        selected,
        coefficients,
        model,
        actual=outcome.name,
        direction=direction,
        criterion=criterion,
    )


def _term(inputs: Inputs, column: Column, role: str) -> Term:
    is_category = role == "feature" and is_text(inputs.dtype(column.source))
    selected = inputs.select(column.source, role) if is_category else inputs.number(column, role)
    return Term(column.name, inputs.per_segment(column.source), selected, is_category)


def _features(
    inputs: Inputs, offered: list[object], actual: Term, weight: Term | None
) -> list[Term]:
    sources = [
        actual.source,
        *(key for _, key in inputs.key_columns),
        *([weight.source] if weight else []),
    ]
    taken = {name for source in sources for name in source.meta.root_names()}
    columns = []
    for value in offered:
        is_selector = isinstance(value, cs.Selector)
        found = inputs.expand(value, "feature")
        columns += [column for column in found if not (is_selector and column.name in taken)]
    check_distinct((name for name, _ in columns), "offer each feature once")
    if any(column.meta.eq(actual.source) for _, column in columns):
        raise ValueError(f"the actual {actual.name!r} cannot be a feature too")
    if len(columns) >= MAX_COEFFICIENTS:
        raise ValueError(
            f"{len(columns):,} features are over the limit of {MAX_COEFFICIENTS:,} coefficients,"
            f" from {columns[MAX_COEFFICIENTS - 1][0]!r} on; offer fewer"
        )
    return [_term(inputs, column, "feature") for column in columns]


def _kept(terms: list[Term], keep: str | Sequence[str]) -> Mask:
    names, wanted = [term.name for term in terms], [str(name) for name in as_list(keep)]
    for name in wanted:
        if name not in names:
            raise ValueError(f"keep names {name!r}, which is no feature; {suggestion(name, names)}")
    return np.array([name in wanted for name in names], dtype=bool)


def _steps(
    design: Design, judge: Criterion, screening: Screening, kept: Mask, direction: str
) -> Models:
    offered = screening.offered
    start = offered & kept if direction == "forward" else offered
    may_add = offered & (direction != "backward")
    may_drop = offered & ~kept & (direction != "forward")
    steps = Models.of(greedy.search(design, judge, screening.segments, start, may_add, may_drop))
    return steps.at(np.argsort(steps.segments, kind="stable"))


def _best_size(best: Models, judge: Criterion) -> Models:
    """Of each segment's models, which rise in size, the first that ties for the least loss."""
    segments, first, row = np.unique(best.segments, return_index=True, return_inverse=True)
    loss = np.full((len(segments), best.rank.max() + 1), np.inf)
    loss[row, np.arange(len(row)) - first[row]] = judge.loss(best.segments, best.rank, best.sse)
    return best.at(first + judge.best(segments, loss).argmax(axis=1))
