"""Scores of logistic and Poisson models. Only the moves that could be the best are fitted."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from polars_regmetrics.metrics.criteria import Likelihood
from polars_regmetrics.metrics.shared import explained
from polars_regmetrics.selection.arrays import Floats, Integers, Mask
from polars_regmetrics.selection.criterion import Criterion, CriterionName
from polars_regmetrics.selection.design import Design
from polars_regmetrics.selection.families import FAMILIES
from polars_regmetrics.selection.likelihoods import Derivatives, Likelihoods
from polars_regmetrics.selection.reader import Reader
from polars_regmetrics.selection.scorer import Coefficients

_MOST_ITERATIONS = 200
# Newton's method stops when the next step would gain this share of the deviance.
_SETTLED = 1e-9
_RIDGE = 1e-13
# A settled fit whose η still moves so much in a further step is on its way to infinity.
_WILD_STEP = 0.01
_MOST_MATRIX_VALUES = 4_000_000


class GeneralisedLinear:
    def __init__(
        self, reader: Reader, design: Design, name: CriterionName, problems: Integers
    ) -> None:
        """`problems` are those with valid rows."""
        family = FAMILIES[reader.family]
        self._design, self._rows = design, Likelihoods(reader, design, family)
        self._null = np.zeros((len(design.count), 1 + len(design.term_of)))
        self._null_deviance, gaps = np.full((2, len(design.count)), np.inf)
        self._starts: dict[tuple[int, bytes], Floats] = {}
        weight, actual, offset, gaps[problems] = self._rows.totals(problems).T
        mean = (actual / weight).clip(1e-9, family.greatest - 1e-9)
        self._null[problems, 0] = family.link(mean) - offset / weight
        nothing = self._basis(problems, np.zeros((len(problems), design.n_terms), dtype=bool))
        self._null[problems], self._null_deviance[problems] = self._fit(
            problems, nothing, self._null[problems]
        )
        deviance = pl.col("deviance")
        fit = Likelihood(pl.col("n"), deviance + pl.col("gap"), pl.col("n_features") + 1)
        formulas = {
            "deviance": deviance,
            "d2": explained(deviance, pl.col("null")),
            **fit.criteria(),
        }
        facts = {"gap": gaps, "null": self._null_deviance}
        self.criterion = Criterion(name, formulas, design.count, facts, tie=100 * _SETTLED)

    def neighbours(self, problems: Integers, terms: Mask, moves: Mask) -> tuple[Integers, Floats]:
        starts, self._starts = self._start(problems, terms), {}
        size = (terms.shape[1] + 1) * self._null.shape[1] ** 2
        parts = [
            self._neighbours(problems[part], terms[part], moves[part], starts[part])
            for part in _slices(len(problems), size)
        ]
        return np.concatenate([rank for rank, _ in parts]), np.concatenate([d for _, d in parts])

    def coefficients(self, problems: Integers, terms: Mask) -> Coefficients:
        basis = self._basis(problems, terms)
        beta, _ = self._fit(problems, basis, self._start(problems, terms))
        for _ in range(2):
            _, score, information = self._rows.derivatives(problems, beta)
            beta += (step := np.nan_to_num(_solve(information, score, basis)).clip(-1, 1))
        is_moving = self._rows.largest_move(problems, step[:, None]) > _WILD_STEP
        size = np.abs(step[:, 1:])
        is_wild = is_moving[:, None] & (size > 0.05 * size.max(axis=1, initial=0, keepdims=True))
        slopes = beta[:, 1:] / self._rows.deviations[problems]
        return Coefficients(
            beta[:, 0] - (slopes * self._rows.means[problems]).sum(axis=1), slopes, is_wild
        )

    def held_out(self, problems: Integers, intercepts: Floats, slopes: Floats) -> Floats:
        first = intercepts + (slopes * self._rows.means[problems]).sum(axis=1)
        beta = np.column_stack([first, slopes * self._rows.deviations[problems]])
        return self._rows.derivatives(problems, beta, held_out=True).deviance

    def _neighbours(
        self, problems: Integers, terms: Mask, moves: Mask, start: Floats
    ) -> tuple[Integers, Floats]:
        basis = self._basis(problems, terms)
        beta, now = self._at_optimum(problems, basis, start)
        row, term = np.nonzero(moves)
        moved = terms[row] ^ (np.arange(terms.shape[1]) == term[:, None])
        bases = self._basis(problems[row], moved)
        rank = np.repeat(basis.sum(axis=1)[:, None] - 1, terms.shape[1] + 1, axis=1)
        rank[row, term] = bases.sum(axis=1) - 1

        # The quadratic approximation gives each move a first guess, and its change in deviance.
        information, score = now.information[row], now.score[row]
        guess = _solve(information, score + _times(information, beta[row]), bases)
        step = guess - beta[row]
        change = (step * (_times(information, step) - 2 * score)).sum(axis=1)
        widest = self._basis(problems, terms | moves)
        directions = _inverse_root(now.information, widest)
        largest_move = self._rows.largest_move(problems, directions)[row]
        estimate, deviance = np.full((2, *rank.shape), np.inf)
        estimate[row, term] = now.deviance[row] + change
        least_change = _least_change(change, largest_move, terms[row, term])
        deviance[row, term] = (now.deviance[row] + least_change).clip(0)
        deviance[:, -1] = estimate[:, -1] = now.deviance

        is_exact = np.zeros(rank.shape, dtype=bool)
        is_exact[:, -1] = True
        wanted = self.criterion.best(problems, self.criterion.loss(problems, rank, estimate))
        for _ in range(2):  # the likeliest move, and then all that it does not rule out
            if (jobs := np.flatnonzero((wanted & ~is_exact)[row, term])).size:
                fits, deviance[row[jobs], term[jobs]] = self._fit(
                    problems[row[jobs]], bases[jobs], guess[jobs]
                )
                self._starts |= zip(_keys(problems[row[jobs]], moved[jobs]), fits, strict=True)
            is_exact |= wanted
            loss = self.criterion.loss(problems, rank, deviance)
            wanted = loss <= np.where(is_exact, loss, np.inf).min(axis=1, keepdims=True) + 1e-3
        self._starts |= zip(_keys(problems, terms), beta, strict=True)
        return rank, deviance

    def _at_optimum(
        self, problems: Integers, basis: Mask, start: Floats
    ) -> tuple[Floats, Derivatives]:
        """The start is mostly a move that has just been fitted."""
        beta, found = start, self._rows.derivatives(problems, start)
        gain = (found.score * _solve(found.information, found.score, basis)).sum(axis=1)
        if not (gain <= _SETTLED**1.5 * (found.deviance + 0.1)).all():
            beta, _ = self._fit(problems, basis, start)
            found = self._rows.derivatives(problems, beta)
        return beta, found

    def _fit(self, problems: Integers, basis: Mask, start: Floats) -> tuple[Floats, Floats]:
        """The coefficients and the deviance, by Newton's method with halved steps."""
        # Until a trial has been better, the point to fall back on is the intercept alone.
        best = self._null[problems]
        deviance = self._null_deviance[problems] * (1 + _SETTLED) + _SETTLED
        trial, active = np.nan_to_num(start), np.arange(len(problems))
        for iteration in range(_MOST_ITERATIONS):
            if not active.size:
                break
            found, score, information = self._rows.derivatives(problems[active], trial[active])
            is_better = found <= deviance[active] + _SETTLED * (found + 0.1)
            is_better &= np.isfinite(information).all(axis=(1, 2))
            good, bad = active[is_better], active[~is_better]
            trial[bad] = (trial[bad] + best[bad]) / 2 if iteration else best[bad]
            step = _solve(information[is_better], score[is_better], basis[good])
            gain = (score[is_better] * step).sum(axis=1)
            is_settled = gain <= _SETTLED * (found[is_better] + 0.1)
            best[good] = trial[good] + step * is_settled[:, None]
            deviance[good] = found[is_better] - gain * is_settled
            trial[good] += step
            active = np.sort(np.concatenate([good[~is_settled], bad]))
        return best, deviance.clip(0)

    def _basis(self, problems: Integers, terms: Mask) -> Mask:
        """The intercept and the model's independent columns."""
        return np.pad(self._design.basis(problems, terms), ((0, 0), (1, 0)), constant_values=True)

    def _start(self, problems: Integers, terms: Mask) -> Floats:
        start = self._null[problems]
        for place, key in enumerate(_keys(problems, terms)):
            start[place] = self._starts.get(key, start[place])
        return start


def _least_change(change: Floats, largest_move: Floats, is_drop: Mask) -> Floats:
    """A lower bound for a move's change in deviance, from that in the quadratic approximation.

    In both families a row's variance changes by at most the factor e^|Δη|, and |Δη| is at most
    `largest_move` times a step's length under the information (Bach, 2010).
    """
    u = (largest_move * np.sqrt(np.abs(change))).clip(1e-6)
    with np.errstate(all="ignore"):
        dropping = 2 * (np.expm1(-u) + u) / u**2
        adding = np.where(u < 1, 2 * ((1 - u) * np.log1p(-u) + u) / u**2, np.inf)
        bound: Floats = np.where(
            is_drop, change.clip(0) * dropping * 0.999, -np.abs(change) * adding * 1.001
        )
    return np.where(np.isnan(bound), -np.inf, bound)


def _conditioned(information: Floats, basis: Mask) -> tuple[Floats, Floats]:
    """The information among the basis, scaled to a diagonal of 1, and that scale."""
    diagonal = np.diagonal(information, axis1=1, axis2=2)
    is_used = basis & (diagonal > 1e-290)
    scale = is_used / np.sqrt(np.where(is_used, diagonal, 1))
    matrix = np.nan_to_num(information) * scale[:, None] * scale[:, :, None]
    return matrix + np.eye(basis.shape[1]) * (_RIDGE + ~is_used)[:, None], scale


def _solve(information: Floats, right: Floats, basis: Mask) -> Floats:
    matrix, scale = _conditioned(information, basis)
    return np.asarray(np.linalg.solve(matrix, (right * scale)[:, :, None])[:, :, 0] * scale)


def _inverse_root(information: Floats, basis: Mask) -> Floats:
    """Directions, as rows, that are orthonormal under the information."""
    matrix, scale = _conditioned(information, basis)
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors.mT / np.sqrt(values.clip(_RIDGE))[:, :, None] * scale[:, None])


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray((matrices @ vectors[:, :, None])[:, :, 0])


def _keys(problems: Integers, terms: Mask) -> Iterator[tuple[int, bytes]]:
    return zip(problems.tolist(), (flags.tobytes() for flags in terms), strict=True)


def _slices(n: int, size: int) -> list[slice]:
    at_once = max(_MOST_MATRIX_VALUES // size, 1)
    return [slice(start, start + at_once) for start in range(0, max(n, 1), at_once)]
