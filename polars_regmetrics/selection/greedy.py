"""Stepwise searches. All segments take their steps together."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from polars_regmetrics.selection.arrays import Floats, Integers, Mask
from polars_regmetrics.selection.criterion import Criterion
from polars_regmetrics.selection.design import Design, Fit
from polars_regmetrics.selection.factor import independent


class Models(NamedTuple):
    """Models on the way, each segment's in the order of its path."""

    segments: Integers
    terms: NDArray[Any]
    """Which terms each model has: a row of flags, or the bits of one number."""
    rank: Integers
    sse: Floats

    @classmethod
    def of(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def at(self, rows: Integers | Mask) -> "Models":
        return Models(self.segments[rows], self.terms[rows], self.rank[rows], self.sse[rows])


def search(
    design: Design,
    criterion: Criterion,
    segments: Integers,
    terms: Mask,
    may_add: Mask,
    may_drop: Mask,
) -> list[Models]:
    """From the given terms, take the best step in each segment until none helps."""
    path, n_terms = [], design.n_terms
    while True:
        fit = design.fit(segments, terms)
        left = fit.unexplained()
        path.append(Models(segments, terms, fit.rank, design.sse(segments, left)))
        # The last column stands for staying put.
        rank = np.repeat(fit.rank[:, None], n_terms + 1, axis=1)
        unexplained = np.repeat(left[:, None], n_terms + 1, axis=1)
        adds, drops = may_add & ~terms, may_drop & terms
        _try_adding(design, fit, adds, rank, unexplained)
        _try_dropping(design, fit, terms, drops, rank, unexplained)
        loss = criterion.loss(segments, rank, design.sse(segments, unexplained))
        allowed = np.pad(adds | drops, ((0, 0), (0, 1)), constant_values=True)
        tied = criterion.best(segments, np.where(allowed, loss, np.inf))
        # Among equals: fewest coefficients, then fewest terms, then the terms given first.
        place = np.arange(1, n_terms + 1)
        order = np.pad(np.where(terms, -place, place), ((0, 0), (0, 1)))
        move = np.where(tied, rank * (2 * n_terms + 2) + order, np.iinfo(np.int64).max).argmin(
            axis=1
        )
        moving = (move < n_terms) & tied.any(axis=1)
        if not moving.any():
            return path
        terms = (terms ^ (np.arange(n_terms) == move[:, None]))[moving]
        segments, may_add, may_drop = segments[moving], may_add[moving], may_drop[moving]


def _try_adding(design: Design, fit: Fit, adds: Mask, rank: Integers, unexplained: Floats) -> None:
    if not adds.any():
        return
    residuals, tolerance = fit.residuals(), design.tolerance[fit.segments]
    for term in np.flatnonzero(adds.any(axis=0)):
        rows, columns = adds[:, term], design.columns_of[term]
        block, actual = residuals[rows, :, columns], residuals[rows, :, -1]
        new = independent(block, np.ones_like(block[:, 0], dtype=bool), tolerance[rows, columns])
        # What is left is computed as such: SSE less the gain would cancel on a perfect fit.
        unexplained[rows, term] = np.sum((actual - _projection(actual, block, new)) ** 2, axis=1)
        rank[rows, term] += new.sum(axis=1)


def _try_dropping(
    design: Design, fit: Fit, terms: Mask, drops: Mask, rank: Integers, unexplained: Floats
) -> None:
    if not drops.any():
        return
    # A term's rows of the inverse span what that term alone adds to the model.
    inverse, explained = fit.inverse(), fit.explained()
    widths = design.widths
    for width in np.unique(widths[drops.any(axis=0)]):  # all terms of one width at once
        row, term = np.nonzero(drops & (widths == width) & ~fit.is_aliased[:, None])
        columns = (np.cumsum(widths) - widths)[term, None] + np.arange(width)
        used = fit.basis[row[:, None], columns]
        lost = _projection(explained[row], inverse[row[:, None], columns].mT, used)
        unexplained[row, term] += np.sum(lost**2, axis=1)
        rank[row, term] -= used.sum(axis=1)
    for dropped in np.flatnonzero(drops[fit.is_aliased].any(axis=0)):  # other columns may step in
        rows = drops[:, dropped] & fit.is_aliased
        refit = design.fit(fit.segments[rows], terms[rows] & (np.arange(design.n_terms) != dropped))
        unexplained[rows, dropped], rank[rows, dropped] = refit.unexplained(), refit.rank


def _projection(vector: Floats, block: Floats, used: Mask) -> Floats:
    """Each vector's projection on the used columns of its block, which are independent."""
    if block.shape[2] == 1:
        basis = block * (used / np.where(used, np.linalg.norm(block, axis=1), 1))[:, None]
    else:
        first = np.argsort(~used, axis=1, kind="stable")
        basis = np.linalg.qr(np.take_along_axis(block, first[:, None], axis=2)).Q
        basis = basis * np.take_along_axis(used, first, axis=1)[:, None]
    projection: Floats = (basis @ (vector[:, None] @ basis).mT)[:, :, 0]
    return projection
