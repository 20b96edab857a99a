"""Passes over the rows of a generalised linear model, for many coefficient vectors at once.

A *job* is a problem with one vector. Its first coefficient is the intercept, and the others are for
the design's columns, centred and of variance 1 in their segment.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from polars_regmetrics.selection.arrays import Floats, Integers
from polars_regmetrics.selection.batch import Batch, Stack
from polars_regmetrics.selection.design import Design
from polars_regmetrics.selection.families import Family
from polars_regmetrics.selection.reader import Reader
from polars_regmetrics.selection.store import Store

_BLOCK_VALUES = 300_000


class _Block(NamedTuple):
    """The first axis is a segment or a job, and the last one the rows."""

    segments: Integers
    x: Floats
    y: Floats
    offset: Floats
    saturated: Floats
    cell: Integers
    weight: Floats


class Derivatives(NamedTuple):
    deviance: Floats
    score: Floats
    """The gradient of the log-likelihood."""
    information: Floats


class Likelihoods:
    def __init__(self, reader: Reader, design: Design, family: Family) -> None:
        self._family, self._problems, self._blocks = family, design.problems, Store[_Block]()
        owner = design.problems.owner
        self.means = design.means[owner, :-1]
        root_weight = np.sqrt(design.total_weight[owner, None].clip(1e-300))
        self.deviations = design.scale[owner, :-1] / root_weight
        for batch in reader.batches:
            for stack in itertools.chain.from_iterable(
                batch.rounds(batch.segment, reader.cells.width)
            ):
                block = self._block(reader, design, batch, stack)
                self._blocks.append(block, sum(array.nbytes for array in block))

    def _block(self, reader: Reader, design: Design, batch: Batch, stack: Stack) -> _Block:
        segments, rows, weight = stack
        x = np.empty((len(segments), reader.cells.width, weight.shape[1]))
        batch.fill(x, rows, reader.indicators)
        x = x[:, [0, *design.lines[:-1]]]
        with np.errstate(all="ignore"):  # a segment that overflows is not searched
            factors = design.varies[segments, :-1] / self.deviations[segments]
            x[:, 1:] -= self.means[segments, :, None]
            x[:, 1:] *= factors[:, :, None]
        y = batch.actual[rows]
        offset = np.zeros_like(y) if batch.offset is None else batch.offset[rows]
        return _Block(segments, x, y, offset, self._family.saturated(y), batch.cell[rows], weight)

    def totals(self, problems: Integers) -> Floats:
        """Weighted sums: of 1, the actual, the offset, and −2·log-likelihood less the deviance."""
        found = np.zeros((len(problems), 4))
        for jobs, block in self._chunks(problems):
            gap = 2 * (self._family.constant(block.y) - block.saturated)
            for place, values in enumerate((np.ones(1), block.y, block.offset, gap)):
                found[jobs, place] += (block.weight * values).sum(axis=1)
        return found

    def derivatives(
        self, problems: Integers, beta: Floats, *, held_out: bool = False
    ) -> Derivatives:
        n, width = beta.shape
        found = Derivatives(np.zeros(n), np.zeros((n, width)), np.zeros((n, width, width)))
        with np.errstate(all="ignore"):  # a step that goes too far is taken back
            for jobs, block in self._chunks(problems, held_out=held_out):
                eta = (beta[jobs, None] @ block.x)[:, 0] + block.offset
                eta = np.where(block.weight > 0, eta, 0)
                cumulant, mean, variance = self._family.moments(eta)
                loss = block.saturated - block.y * eta + cumulant
                found.deviance[jobs] += 2 * (block.weight * loss).sum(axis=1)
                residual = block.weight * (block.y - mean)
                found.score[jobs] += (block.x @ residual[:, :, None])[:, :, 0]
                scaled = block.x * np.sqrt(block.weight * variance)[:, None]
                found.information[jobs] += scaled @ scaled.mT
        return found

    def largest_move(self, problems: Integers, directions: Floats) -> Floats:
        """The most that any row's η moves along a unit combination of each job's `directions`."""
        found = np.zeros(len(problems))
        for jobs, block in self._chunks(problems):
            moves = directions[jobs] @ block.x
            squares = np.einsum("jdn,jdn->jn", moves, moves) * (block.weight > 0)
            found[jobs] = np.maximum(found[jobs], squares.max(axis=1))
        return np.sqrt(found)

    def _chunks(
        self, problems: Integers, *, held_out: bool = False
    ) -> Iterator[tuple[Integers, _Block]]:
        """Some jobs at a time, with rows of theirs. Those of other folds have a weight of 0."""
        owner, held = self._problems.owner[problems], self._problems.held[problems]
        for block in self._blocks:
            places = np.searchsorted(block.segments, owner).clip(max=len(block.segments) - 1)
            waiting = np.flatnonzero(block.segments[places] == owner)
            at_once = max(_BLOCK_VALUES // block.x[0].size, 1)
            for start in range(0, len(waiting), at_once):
                jobs = waiting[start : start + at_once]
                own = block
                if len(block.segments) > 1:
                    own = _Block._make(array[places[jobs]] for array in block)
                is_used = (own.cell == held[jobs, None]) == held_out
                yield jobs, own._replace(weight=own.weight * is_used)
