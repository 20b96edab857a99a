"""A small triangular factor for each cell of rows, and for unions of cells."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_regmetrics.selection.arrays import Floats, Integers
from polars_regmetrics.selection.batch import Batch, Stack
from polars_regmetrics.selection.factor import householder, triangular

MAX_FACTOR_BYTES = 2 * 1024**3


class Factors(NamedTuple):
    """For each set of rows, the factor of √w times the lines of `Batch.fill`, less `shift`.

    The shift is a first estimate of each number's mean, which keeps the digits of those far from 0.
    """

    factor: Floats
    shift: Floats
    count: Integers  # type: ignore[assignment]
    sum_log_weights: Floats

    def united(self, members: Integers) -> Factors:
        """The factors of unions. Each row of `members` lists those of one, padded with −1."""
        padded = (np.insert(a, len(a), 0, axis=0) for a in map(np.asarray, self))
        factor, shift, count, logs = Factors._make(a[members] for a in padded)
        common = np.take_along_axis(shift, count.argmax(axis=1)[:, None, None], axis=1)
        with np.errstate(all="ignore"):  # an overflow is found and noted afterwards
            factor[:, :, 0, 1 : 1 + shift.shape[2]] += factor[:, :, :1, 0] * (shift - common)
            whole = householder(factor.reshape(len(members), -1, factor.shape[-1]))
        return Factors(whole, common[:, 0], count.sum(axis=1), logs.sum(axis=1))


class Cells:
    """Folds batches into `factors`. A new level only pads them: earlier rows are 0 there."""

    def __init__(self, n_numbers: int) -> None:
        width = 1 + n_numbers
        self.factors = Factors(
            np.zeros((0, width, width)),
            np.zeros((0, n_numbers)),
            np.zeros(0, np.int64),
            np.zeros(0),
        )

    @property
    def width(self) -> int:
        return int(self.factors.factor.shape[-1])

    def grow(self, n_cells: int, width: int = 0) -> None:
        factor, *others = self.factors
        more, wider = n_cells - len(factor), max(width - self.width, 0)
        if 8 * n_cells * (self.width + wider) ** 2 > MAX_FACTOR_BYTES:
            raise ValueError(
                f"{n_cells:,} segments of {self.width + wider - 1:,} coefficients need"
                f" over {MAX_FACTOR_BYTES / 1024**3:g} GB; use fewer of either, or search in parts"
            )
        if more or wider:
            longer = (np.pad(a, [(0, more), (0, 0)][: a.ndim]) for a in others)
            self.factors = Factors._make(
                [np.pad(factor, ((0, more), (0, wider), (0, wider))), *longer]
            )

    def add(self, batch: Batch, indicators: Sequence[Sequence[int]], *, is_weighted: bool) -> None:
        factors, size = self.factors, len(self.factors.factor)
        factors.count[:] += np.bincount(batch.cell, minlength=size)
        if is_weighted:
            factors.sum_log_weights[:] += np.bincount(batch.cell, np.log(batch.weight), size)

        def fold(stack: Stack) -> None:
            (cells, rows, weight), width = stack, self.width
            stacked = np.empty((len(cells), width, width + weight.shape[1]))
            stacked[:, :, :width] = factors.factor[cells].mT
            batch.fill(block := stacked[:, :, width:], rows, indicators)
            numbers = block[:, 1 : 1 + factors.shift.shape[1]]
            with np.errstate(all="ignore"):  # an overflow is found and noted afterwards
                if (is_new := stacked[:, 0, 0] == 0).any():
                    means = (numbers @ weight[:, :, None])[:, :, 0] / weight.sum(axis=1)[:, None]
                    factors.shift[cells[is_new]] = means[is_new]
                numbers -= factors.shift[cells, :, None]
                if (weight != 1).any():
                    block *= np.sqrt(weight)[:, None]
                factors.factor[cells] = triangular(stacked.mT)

        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            for stacks in batch.rounds(batch.cell, self.width):
                list(pool.map(fold, stacks) if stacks[1:] else map(fold, stacks))
