"""Stepwise and exhaustive selection of a model's terms."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl
import polars.selectors as cs

from polars_regmetrics.checks import check_choice, check_whole
from polars_regmetrics.columns import IntoColumn, as_list
from polars_regmetrics.engine.inputs import Inputs, IntoKeys
from polars_regmetrics.metrics.criteria import Convention
from polars_regmetrics.progress import progress
from polars_regmetrics.selection import exhaustive, greedy
from polars_regmetrics.selection.arrays import Mask
from polars_regmetrics.selection.criterion import Criterion, CriterionName
from polars_regmetrics.selection.design import Design
from polars_regmetrics.selection.families import FamilyName
from polars_regmetrics.selection.fit import StepwiseFit
from polars_regmetrics.selection.folds import out_of_fold, times_chosen
from polars_regmetrics.selection.glm import GeneralisedLinear
from polars_regmetrics.selection.greedy import Models
from polars_regmetrics.selection.least_squares import LeastSquares
from polars_regmetrics.selection.reader import MAX_FOLDS, Reader
from polars_regmetrics.selection.results import COLUMNS, Results
from polars_regmetrics.selection.scorer import Scorer
from polars_regmetrics.selection.screening import (
    Screening,
    note_dispersion,
    note_heavy_weights,
    note_separation,
    screen,
    searchable,
)
from polars_regmetrics.selection.terms import kept_among, roles_of
from polars_regmetrics.sources import Data

type Direction = Literal["backward", "forward", "both", "exhaustive"]


@progress("Searching")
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
    family: FamilyName | None = None,
    offset: IntoColumn | None = None,
    folds: int | str | pl.Expr | None = None,
    missing: Literal["drop", "level"] = "drop",
) -> StepwiseFit:
    """Select the variables of a linear, logistic or Poisson model in each segment.

    Every candidate has an intercept and is scored on the same rows: those that are complete in all
    the offered columns. There are no p-values, since after a selection they mislead.

    Parameters
    ----------
    data, actual, by, weight
        As in `evaluate`.
    features
        Names or a selector; by default every column that has no other role.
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
    family
        "gaussian", "binomial" or "poisson". By default a Boolean or 0/1 actual is binomial, and any
        other Gaussian.
    offset
        A term whose coefficient is 1, on the scale of the link: `pl.col("exposure").log()`. It
        needs a `family`.
    folds
        Their number, or a column that names each row's. The whole search is repeated without each,
        which adds out-of-fold scores and `stability`.
    missing
        "level" makes the nulls of a category a level, where "drop" leaves their rows out.

    Examples
    --------
    >>> fit = rm.stepwise(rm.datasets.flights(), "air_time", ["linear", "boosted", "origin"])
    >>> fit
    Backward search for 'air_time' by aic
    39,202 rows: linear + boosted + origin (r2 0.985937, aic 190500)
      note: 798 of 40,000 rows are lost to nulls in 'air_time' (798)
    """
    check_choice("direction", direction, Direction)
    check_choice("criterion", criterion, CriterionName)
    check_choice("convention", convention, Convention)
    check_choice("missing", missing, ("drop", "level"))
    if family is not None:
        check_choice("family", family, FamilyName)
    elif offset is not None:
        raise ValueError(
            "an offset is on the scale of a family's link, so name the family, such as 'poisson'"
            " for counts with an exposure"
        )
    if not isinstance(folds, str | pl.Expr | None):
        check_whole("folds", folds, 2, MAX_FOLDS)
        folds = int(folds)
    offered = as_list(cs.all() if features is None else features)
    inputs = Inputs(data, by, [actual, weight, offset], [folds], offered)
    inputs.check_output(COLUMNS)
    roles = roles_of(inputs, actual, offered, weight, offset, folds)
    kept = kept_among(roles.terms, keep)
    if direction == "exhaustive" and (~kept).sum() > exhaustive.MAX_TERMS:
        raise ValueError(
            f"an exhaustive search takes at most {exhaustive.MAX_TERMS} terms besides the kept"
            f" ones, not {(~kept).sum()}; offer fewer, or use direction='both'"
        )

    reader = Reader(inputs.frame(), inputs.keys, roles, family, nulls_are_levels=missing == "level")
    design = Design(reader)
    scorer = _scorer(reader, design, direction, criterion, convention)
    screening = screen(reader, design, scorer.criterion, kept, direction)
    steps, chosen = _search(design, scorer, screening, kept, direction)
    n_segments = len(reader.count)
    of_folds, chosen = (chosen.at((chosen.segments < n_segments) == own) for own in (False, True))
    steps = steps.at(steps.segments < n_segments)

    results = Results(reader, design, scorer.criterion, inputs.key_names)
    coefficients = scorer.coefficients(chosen.segments, chosen.terms)
    note_separation(screening, design, roles.terms, chosen.segments, coefficients.is_wild)
    if reader.family == "poisson" and roles.terms:
        note_dispersion(screening, design, chosen, is_weighted=weight is not None)
    if reader.family == "binomial" and reader.is_binary:
        note_heavy_weights(screening, design, chosen.segments)
    scores, stability = pl.DataFrame(), None
    if folds is not None:
        problems, is_gaussian = of_folds.segments, reader.family == "gaussian"
        fits = scorer.coefficients(problems, of_folds.terms)
        note_separation(screening, design, roles.terms, problems, fits.is_wild)
        scores = out_of_fold(design, scorer, problems, fits, is_gaussian=is_gaussian)
        stability = results.stability(*times_chosen(design, of_folds, n_segments))
        for segment in chosen.segments[scores.to_series().is_null().to_numpy()[chosen.segments]]:
            screening.notes[segment].append("without one of its folds there are too few rows")
    model, estimates = results.model(chosen, coefficients, [key for _, key in inputs.key_columns])
    return StepwiseFit(
        results.sizes(steps) if direction == "exhaustive" else results.steps(steps),
        results.selected(chosen, screening, scores),
        estimates,
        stability,
        model,
        actual=roles.actual.name,
        direction=direction,
        criterion=criterion,
    )


def _scorer(
    reader: Reader,
    design: Design,
    direction: Direction,
    criterion: CriterionName,
    convention: Convention,
) -> Scorer:
    if reader.family == "gaussian":
        return LeastSquares(design, reader.cells.factors, criterion, convention)
    if direction == "exhaustive" or criterion == "adj_r2":
        raise ValueError(
            f"the model is {reader.family}, and adj_r2 and the exhaustive search are for least"
            " squares; search 'both' ways by 'aic', or pass family='gaussian'"
        )
    return GeneralisedLinear(reader, design, criterion, searchable(reader, design))


def _search(
    design: Design, scorer: Scorer, screening: Screening, kept: Mask, direction: Direction
) -> tuple[Models, Models]:
    """The models on the way, and the one that each problem ends with."""
    segments, offered = screening.segments, screening.offered
    if direction == "exhaustive" and segments.size:
        best = exhaustive.best_of_each_size(design, segments, offered, kept)
        return best, _best_size(best, scorer.criterion)
    start = offered & kept if direction == "forward" else offered
    may_add = offered & (direction != "backward")
    may_drop = offered & ~kept & (direction != "forward")
    steps = greedy.search(scorer, segments, start, may_add, may_drop)
    return steps, steps.at(np.diff(steps.segments, append=-1) != 0)


def _best_size(best: Models, judge: Criterion) -> Models:
    """Of each segment's models, which rise in size, the first that ties for the least loss."""
    segments, first, row = np.unique(best.segments, return_index=True, return_inverse=True)
    loss = np.full((len(segments), best.rank.max() + 1), np.inf)
    loss[row, np.arange(len(row)) - first[row]] = judge.loss(
        best.segments, best.rank, best.deviance
    )
    return best.at(first + judge.best(segments, loss).argmax(axis=1))
