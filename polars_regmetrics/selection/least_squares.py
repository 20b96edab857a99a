"""Scores of linear models, all from the small matrices of the design."""

import numpy as np
import polars as pl

from polars_regmetrics.metrics.criteria import Convention, likelihood
from polars_regmetrics.metrics.fit import adjusted
from polars_regmetrics.metrics.shared import explained
from polars_regmetrics.selection.arrays import Floats, Integers, Mask
from polars_regmetrics.selection.cells import Factors
from polars_regmetrics.selection.criterion import Criterion, CriterionName
from polars_regmetrics.selection.design import Design, Fit
from polars_regmetrics.selection.factor import independent
from polars_regmetrics.selection.scorer import Coefficients


class LeastSquares:
    """The deviance is the SSE. The factors of the single `cells` give the errors out of fold."""

    def __init__(
        self, design: Design, cells: Factors, name: CriterionName, convention: Convention
    ) -> None:
        self._design, self._cells = design, cells
        n, sse, size = pl.col("n"), pl.col("deviance"), pl.col("n_features")
        r2 = explained(sse, pl.col("sst"))
        fit = likelihood(n, sse, pl.col("sum_log_weights"), size + 1, convention)
        formulas = {"sse": sse, "r2": r2, "adj_r2": adjusted(r2, n, size), **fit.criteria()}
        facts = {"sum_log_weights": design.sum_log_weights, "sst": design.sst}
        self.criterion = Criterion(name, formulas, design.count, facts)

    def neighbours(self, problems: Integers, terms: Mask, moves: Mask) -> tuple[Integers, Floats]:
        design = self._design
        fit = design.fit(problems, terms)
        rank = np.repeat(fit.rank[:, None], design.n_terms + 1, axis=1)
        unexplained = np.repeat(fit.unexplained()[:, None], design.n_terms + 1, axis=1)
        _try_adding(design, fit, moves & ~terms, rank, unexplained)
        _try_dropping(design, fit, moves & terms, rank, unexplained)
        return rank, design.sse(problems, unexplained)

    def coefficients(self, problems: Integers, terms: Mask) -> Coefficients:
        scale, means = self._design.scale[problems], self._design.means[problems]
        slopes = self._design.fit(problems, terms).coefficients() * scale[:, -1:] / scale[:, :-1]
        intercepts = means[:, -1] - (slopes * means[:, :-1]).sum(axis=1)
        return Coefficients(intercepts, slopes, np.zeros(slopes.shape, dtype=bool))

    def held_out(self, problems: Integers, intercepts: Floats, slopes: Floats) -> Floats:
        cells = self._design.problems.held[problems]
        factor, shift = self._cells.factor[cells], self._cells.shift[cells]
        weights = np.zeros(factor.shape[:2])
        weights[:, self._design.lines] = np.pad(slopes, ((0, 0), (0, 1)), constant_values=-1)
        weights[:, 0] = intercepts + (weights[:, 1 : 1 + shift.shape[1]] * shift).sum(axis=1)
        return np.asarray(((factor @ weights[:, :, None]) ** 2).sum(axis=(1, 2)))


def _try_adding(design: Design, fit: Fit, adds: Mask, rank: Integers, unexplained: Floats) -> None:
    if not adds.any():
        return
    residuals, tolerance = fit.residuals(), design.tolerance[fit.segments]
    for term in np.flatnonzero(adds.any(axis=0)):
        rows, columns = adds[:, term], design.columns_of[term]
        left, n_new = _left_by(
            residuals[rows, :, -1], residuals[rows, :, columns], tolerance[rows, columns]
        )
        unexplained[rows, term] = left
        rank[rows, term] += n_new


def _try_dropping(
    design: Design, fit: Fit, drops: Mask, rank: Integers, unexplained: Floats
) -> None:
    if not drops.any():
        return
    # A term's rows of the inverse span what that term alone adds to the model.
    inverse, explained, widths = fit.inverse(), fit.explained(), design.widths
    aliased = np.flatnonzero(fit.aliased.any(axis=0))
    coordinates = fit.coordinates(aliased)
    for width in np.unique(widths[drops.any(axis=0)]):  # all terms of one width at once
        row, term = np.nonzero(drops & (widths == width))
        columns = (np.cumsum(widths) - widths)[term, None] + np.arange(width)
        used = fit.basis[row[:, None], columns]
        span = _orthonormal(inverse[row[:, None], columns].mT, used).mT
        # Columns of other terms that this one determined now step in for it.
        may_step_in = fit.aliased[row][:, aliased] & (design.term_of[aliased] != term[:, None])
        others = span @ coordinates[row] * may_step_in[:, None]
        tolerance = design.tolerance[fit.segments[row]][:, aliased]
        lost, n_new = _left_by((span @ explained[row, :, None])[:, :, 0], others, tolerance)
        unexplained[row, term] += lost
        rank[row, term] += n_new - used.sum(axis=1)


def _left_by(vector: Floats, block: Floats, tolerance: Floats) -> tuple[Floats, Integers]:
    """The squared distance of each vector from the span of its block, and that block's rank."""
    new = independent(block, np.linalg.norm(block, axis=1) > tolerance, tolerance)
    if new.any():
        # What is left is computed as such: SSE less the gain would cancel on a perfect fit.
        basis = _orthonormal(block, new)
        vector = vector - (basis @ (vector[:, None] @ basis).mT)[:, :, 0]
    return np.sum(vector**2, axis=1), new.sum(axis=1)


def _orthonormal(block: Floats, used: Mask) -> Floats:
    """A basis of the used columns of each block, which are independent, padded with zeros."""
    if block.shape[2] == 1:
        return np.asarray(
            block * (used / np.where(used, np.linalg.norm(block, axis=1), 1))[:, None]
        )
    first = np.argsort(~used, axis=1, kind="stable")[:, : block.shape[1]]
    basis = np.linalg.qr(np.take_along_axis(block, first[:, None], axis=2)).Q
    return np.asarray(basis * np.take_along_axis(used, first, axis=1)[:, None])
