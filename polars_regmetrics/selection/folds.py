"""What the searches without each fold say about a segment's own."""

import numpy as np
import polars as pl

from polars_regmetrics.selection.arrays import Floats, Integers
from polars_regmetrics.selection.design import Design
from polars_regmetrics.selection.greedy import Models
from polars_regmetrics.selection.scorer import Coefficients, Scorer


def out_of_fold(
    design: Design, scorer: Scorer, problems: Integers, fits: Coefficients, *, is_gaussian: bool
) -> pl.DataFrame:
    """The scores of each segment. They are null unless it has a model without each of its folds."""
    owner, is_fold = design.problems.owner, design.problems.held >= 0
    n_segments, (intercepts, slopes, _) = int((~is_fold).sum()), fits
    deviance = np.where(is_fold, np.nan, 0)
    deviance[problems] = scorer.held_out(
        problems, *_with_unseen_levels(design, problems, intercepts, slopes)
    )
    totals = pl.DataFrame(
        {
            "total": np.bincount(owner, deviance, n_segments).astype(float),
            "weight": design.total_weight[:n_segments],
            "sst": design.sst[:n_segments],
        }
    )
    total, weight, sst = pl.col("total").fill_nan(None), pl.col("weight"), pl.col("sst")
    mean = pl.when(weight > 0).then(total / weight)
    if not is_gaussian:
        return totals.select(cv_deviance=mean)
    return totals.select(cv_rmse=mean.sqrt(), cv_r2=pl.when(sst > 0).then(1 - total / sst))


def times_chosen(design: Design, chosen: Models, n_segments: int) -> tuple[Integers, Integers]:
    """For each segment, in how many folds each term was chosen, and how many have a model."""
    owner = design.problems.owner[chosen.segments]
    times = np.zeros((n_segments, design.n_terms), dtype=np.int64)
    np.add.at(times, owner, chosen.terms)
    return times, np.bincount(owner, minlength=n_segments)


def _with_unseen_levels(
    design: Design, problems: Integers, intercepts: Floats, slopes: Floats
) -> tuple[Floats, Floats]:
    """A level that only the held fold has gets its term's mean effect."""
    for term in np.flatnonzero(design.is_category):
        columns = design.columns_of[term]
        shares = design.means[problems, columns]
        shares = np.column_stack([1 - shares.sum(axis=1), shares])
        effects = np.pad(slopes[:, columns], ((0, 0), (1, 0)))
        effects = np.where(shares > 1e-12, effects, (shares * effects).sum(axis=1, keepdims=True))
        intercepts, slopes[:, columns] = intercepts + effects[:, 0], effects[:, 1:] - effects[:, :1]
    return intercepts, slopes
