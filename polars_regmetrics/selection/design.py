"""Each segment's least-squares problem, reduced to a small matrix, and fits of its subsets."""

import functools
import sys
from typing import NamedTuple

import numpy as np

from polars_regmetrics.selection.arrays import Floats, Integers, Mask
from polars_regmetrics.selection.factor import householder, independent
from polars_regmetrics.selection.reader import Reader

COLLINEAR = 1e-10
"""A column adds nothing if the others leave less than this share of its centred length."""
PERFECT = 1e-12
"""A fit is perfect if it leaves less than this share of the centred actual's length."""
_ROUNDING = 4 * sys.float_info.epsilon


class Design:
    """Centred columns of length 1, in the order of their terms, with the actual last.

    They have the inner products of the real columns, so any subset can be fitted on them. Here a
    *segment* is any of the reader's `problems`.
    """

    def __init__(self, reader: Reader) -> None:
        terms, self.problems = reader.roles.terms, reader.problems()
        factors = self.problems.factors
        self.is_category = np.array([term.is_category for term in terms], dtype=bool)
        own = {term.column: [1 + j] for j, term in enumerate(reader.numbers)}
        own |= {t.column: c for t, c in zip(reader.categories, reader.indicators, strict=True)}
        widths = [len(own[term.column]) for term in terms]
        self.n_terms, self.widths = len(terms), np.array(widths, dtype=np.int64)
        self.term_of = np.repeat(np.arange(len(terms)), widths)
        self.columns_of = [
            slice(end - n, end) for n, end in zip(widths, np.cumsum(widths), strict=True)
        ]
        order = self.lines = [*(*own[term.column] for term in terms), len(reader.numbers)]
        self.count, self.sum_log_weights = factors.count, factors.sum_log_weights

        with np.errstate(all="ignore"):
            self.overflowed = ~np.isfinite(np.square(factors.factor).sum(axis=(1, 2)))
        factor = np.where(self.overflowed[:, None, None], 0, factors.factor)
        self.total_weight = factor[:, 0, 0] ** 2
        root_weight = np.where(factor[:, :1, 0] == 0, 1, factor[:, :1, 0])
        means = factor[:, 0] / root_weight
        means[:, 1 : 1 + len(reader.numbers)] += np.where(
            self.overflowed[:, None], 0, factors.shift
        )
        self.means = means[:, order]
        centred = factor[:, 1:, order]
        length = np.linalg.norm(centred, axis=1)
        # Values far from 0 carry rounding that centring does not remove.
        rounding = _ROUNDING * np.hypot(length, self.means * root_weight)
        self.varies = length > rounding
        self.scale = np.where(self.varies, length, 1)
        self.matrix: Floats = centred * (self.varies / self.scale)[:, None]
        self.rounding = rounding / self.scale * self.varies
        self.tolerance = np.maximum(self.rounding, COLLINEAR)
        self.noise = np.maximum(self.rounding[:, -1], PERFECT)
        self.sst = (length[:, -1] * self.varies[:, -1]) ** 2
        self._aliased = np.zeros((len(factor), len(self.term_of)), dtype=bool)
        """In each segment's latest fit. The next one mostly has the same."""

    def fit(self, segments: Integers, terms: Mask) -> Fit:
        """Fit a set of terms in each of the segments."""
        wanted = terms[:, self.term_of] & self.varies[segments, :-1]
        fit = self._triangulate(segments, wanted, wanted & ~self._aliased[segments])
        if (doubtful := ~self._has_its_basis(fit)).any():
            basis, suspects = fit.basis, segments[doubtful]
            basis[doubtful] = independent(
                self.matrix[suspects], wanted[doubtful], self.tolerance[suspects]
            )
            fit = self._triangulate(segments, wanted, basis)
        self._aliased[segments] = fit.aliased
        return fit

    def basis(self, segments: Integers, terms: Mask) -> Mask:
        """`fit(...).basis`, which takes no fit where all of a segment's columns are independent."""
        basis = terms[:, self.term_of] & self.varies[segments, :-1]
        if (suspects := self._is_collinear[segments]).any():
            basis[suspects] = self.fit(segments[suspects], terms[suspects]).basis
        return np.asarray(basis)

    @functools.cached_property
    def _is_collinear(self) -> Mask:
        everything = np.ones((len(self.count), self.n_terms), dtype=bool)
        return np.asarray(self.fit(np.arange(len(self.count)), everything).aliased.any(axis=1))

    def _has_its_basis(self, fit: Fit) -> Mask:
        """Whether the basis is just the columns that those before them do not determine."""
        tolerance = self.tolerance[fit.segments, :-1]
        diagonal = np.abs(np.diagonal(fit.factor, axis1=1, axis2=2))[:, :-1]
        is_wrong = (
            (diagonal <= np.take_along_axis(tolerance, fit.order, axis=1)) & fit.in_basis
        ).any(axis=1)
        if (columns := np.flatnonzero(fit.aliased.any(axis=0))).size:
            n_before = np.cumsum(fit.basis, axis=1)[:, None, columns]
            beyond = np.arange(fit.factor.shape[1])[:, None] >= n_before
            distance = np.linalg.norm(fit.columns(columns) * beyond, axis=1)
            is_wrong |= ((distance > tolerance[:, columns]) & fit.aliased[:, columns]).any(axis=1)
        return np.asarray(~is_wrong)

    def sse(self, segments: Integers, unexplained: Floats) -> Floats:
        """The SSE from its share of SST. What rounding alone can explain is 0."""
        shape = (-1,) + (1,) * (unexplained.ndim - 1)
        is_noise = unexplained <= self.noise[segments].reshape(shape) ** 2
        return np.where(is_noise, 0, unexplained * self.sst[segments].reshape(shape))

    def allow_for_rounding_in_features(self, full: Fit, where: Mask) -> None:
        """An actual that was computed from the features is no more exact than they are."""
        carried = (np.abs(full.coefficients()) * self.rounding[full.segments, :-1]).sum(axis=1)
        self.noise[full.segments[where]] += np.minimum(carried[where], 1e-6)

    def _triangulate(self, segments: Integers, wanted: Mask, basis: Mask) -> Fit:
        order = np.argsort(~basis, axis=1, kind="stable")
        actual = np.full((len(segments), 1), basis.shape[1])
        arranged = self.matrix.mT[segments[:, None], np.hstack([order, actual])].mT
        return Fit(segments, householder(arranged), order, basis, wanted & ~basis)


class Fit(NamedTuple):
    """A triangular factor whose first columns are the model's independent ones."""

    segments: Integers
    factor: Floats
    order: Integers
    """The design's column at each place of the factor."""
    basis: Mask
    aliased: Mask
    """The model's columns that the others determine."""

    @property
    def rank(self) -> Integers:
        return np.asarray(self.basis.sum(axis=1))

    @property
    def in_basis(self) -> Mask:
        return np.arange(self.basis.shape[1]) < self.rank[:, None]

    def columns(self, columns: Integers) -> Floats:
        """These columns of the design, as the factor has them."""
        return np.take_along_axis(self.factor, np.argsort(self.order)[:, None, columns], axis=2)

    def coordinates(self, columns: Integers) -> Floats:
        """Those of some columns in the model's orthogonal basis."""
        return self.columns(columns)[:, :-1] * self.in_basis[:, :, None]

    def residuals(self) -> Floats:
        """What the model leaves of every column, in the design's order, and of the actual."""
        beyond = np.arange(self.factor.shape[1]) >= self.rank[:, None]
        left = self.factor * beyond[:, :, None]
        left[:, :, :-1] = np.take_along_axis(left, np.argsort(self.order)[:, None], axis=2)
        return left

    def unexplained(self) -> Floats:
        beyond = np.arange(self.factor.shape[1]) >= self.rank[:, None]
        return np.where(self.rank > 0, np.sum((self.factor[:, :, -1] * beyond) ** 2, axis=1), 1.0)

    def explained(self) -> Floats:
        """The actual's coordinates in the model's orthogonal basis."""
        return self.factor[:, :-1, -1] * self.in_basis

    def inverse(self) -> Floats:
        """The inverse of the model's factor, with a row for each column of the design."""
        return self._solve(np.eye(self.basis.shape[1]) * self.in_basis[:, None])

    def coefficients(self) -> Floats:
        return self._solve(self.explained()[:, :, None])[:, :, 0]

    def _solve(self, right: Floats) -> Floats:
        square = np.where(
            self.in_basis[:, None], self.factor[:, :-1, :-1], np.eye(self.basis.shape[1])
        )
        solution = np.linalg.solve(square, right).astype(np.float64, copy=False)
        return solution[np.arange(len(solution))[:, None], np.argsort(self.order)]
