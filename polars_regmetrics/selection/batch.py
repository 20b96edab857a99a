"""Rows as arrays, and as stacks of matrices with one for each group of rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from polars_regmetrics.selection.arrays import Floats, Integers

_BLOCK_VALUES = 250_000

type Rows = tuple[None, slice] | Integers
"""Picks from an array a row of values for each group of a stack."""


class Stack(NamedTuple):
    groups: Integers
    rows: Rows
    weight: Floats
    """Shorter groups are padded with rows of weight 0."""


class Batch(NamedTuple):
    """Rows that count. A *cell* is a segment's fold, or without folds the segment."""

    segment: Integers
    cell: Integers
    numbers: list[Floats]
    """The numeric terms."""
    codes: list[Integers]
    """For each category, the number of the level in its segment."""
    actual: Floats
    offset: Floats | None
    weight: Floats

    @property
    def n_bytes(self) -> int:
        return 8 * len(self.weight) * (len(self.numbers) + len(self.codes) + 5)

    def rounds(self, group: Integers, width: int) -> Iterator[list[Stack]]:
        """Cut the rows into stacks of a few MB. No two stacks of one round share a group."""
        lengths = np.bincount(group)
        # NumPy sorts narrow integers in linear time.
        order = np.argsort(group.astype(np.min_scalar_type(len(lengths))), kind="stable")

        def stack(groups: Integers) -> Stack:
            start, size = first[groups], taken[groups]
            offsets = np.arange(size.max())
            rows: Rows = (None, slice(start[0], start[0] + size[0]))
            if len(lengths) > 1:
                rows = order[start[:, None] + np.minimum(offsets, size[:, None] - 1)]
            return Stack(groups, rows, self.weight[rows] * (offsets < size[:, None]))

        first, left = np.cumsum(lengths) - lengths, lengths
        most = max(_BLOCK_VALUES // width, 4 * width)
        while (waiting := np.flatnonzero(left)).size:
            taken = np.minimum(left, most)
            # Groups of about equal length go together, so that padding wastes little.
            size_class = np.ceil(3 * np.log2(taken[waiting] + width))
            stacks = []
            for size in np.unique(size_class):
                alike = waiting[size_class == size]
                at_once = max(1, _BLOCK_VALUES // (width * (width + int(taken[alike].max()))))
                stacks += [stack(alike[i : i + at_once]) for i in range(0, len(alike), at_once)]
            yield stacks
            first, left = first + taken, left - taken

    def fill(self, block: Floats, rows: Rows, indicators: Sequence[Sequence[int]]) -> None:
        """Write a line for each column: 1, the numbers, the actual less any offset, the indicators.

        `indicators` gives, for each category, the line of its second level, its third, and so on.
        """
        actual = 1 + len(self.numbers)
        block[:, 0], block[:, actual + 1 :] = 1, 0
        for line, column in enumerate([*self.numbers, self.actual], 1):
            block[:, line] = column[rows]
        if self.offset is not None:
            block[:, actual] -= self.offset[rows]
        for lines, code in zip(indicators, self.codes, strict=True):
            np.put_along_axis(block, np.array([0, *lines])[code[rows]][:, None], 1.0, axis=1)
