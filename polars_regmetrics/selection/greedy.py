"""Stepwise searches. All segments take their steps together."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from polars_regmetrics.selection.arrays import Floats, Integers, Mask
from polars_regmetrics.selection.scorer import Scorer


class Models(NamedTuple):
    """Models on the way, each segment's in the order of its path."""

    segments: Integers
    terms: NDArray[Any]
    """Which terms each model has: a row of flags, or the bits of one number."""
    rank: Integers
    deviance: Floats
    """For least squares, the SSE."""

    @classmethod
    def of(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def at(self, rows: Integers | Mask) -> Models:
        return Models(self.segments[rows], self.terms[rows], self.rank[rows], self.deviance[rows])


def search(
    scorer: Scorer, segments: Integers, terms: Mask, may_add: Mask, may_drop: Mask
) -> Models:
    """From the given terms, take the best step in each segment until none helps."""
    path, n_terms, criterion = [], terms.shape[1], scorer.criterion
    while True:
        moves = np.where(terms, may_drop, may_add)
        # The last column stands for staying put.
        rank, deviance = scorer.neighbours(segments, terms, moves)
        path.append(Models(segments, terms, rank[:, -1], deviance[:, -1]))
        allowed = np.pad(moves, ((0, 0), (0, 1)), constant_values=True)
        loss = np.where(allowed, criterion.loss(segments, rank, deviance), np.inf)
        tied = criterion.best(segments, loss)
        # Among equals: fewest coefficients, then fewest terms, then the terms given first.
        place = np.arange(1, n_terms + 1)
        order = rank * (2 * n_terms + 2) + np.pad(np.where(terms, -place, place), ((0, 0), (0, 1)))
        move = np.where(tied, order, np.iinfo(np.int64).max).argmin(axis=1)
        moving = (move < n_terms) & tied.any(axis=1)
        if not moving.any():
            steps = Models.of(path)
            return steps.at(np.argsort(steps.segments, kind="stable"))
        terms = (terms ^ (np.arange(n_terms) == move[:, None]))[moving]
        segments, may_add, may_drop = segments[moving], may_add[moving], may_drop[moving]
