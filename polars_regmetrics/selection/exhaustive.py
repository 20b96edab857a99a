"""The best subset of each size, by walking the tree of all subsets on triangular factors.

Taking the first term in is free: it is the factor without its first rows and columns. Leaving
it out takes a sweep of rotations. Factors shrink as their number grows, so the cost per subset
is a few operations.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from polars_regmetrics.selection.arrays import Floats, Integers, Mask
from polars_regmetrics.selection.criterion import TIE
from polars_regmetrics.selection.design import Design
from polars_regmetrics.selection.factor import householder
from polars_regmetrics.selection.greedy import Models

MAX_TERMS = 24
_BLOCK_VALUES = 400_000


class _Subsets(NamedTuple):
    """Here the last axis is the subset, so that each operation runs along many."""

    factor: Floats
    segment: Integers
    rank: Integers
    members: Integers
    """A bit per term that is not kept, the first term's highest."""


def best_of_each_size(design: Design, segments: Integers, offered: Mask, kept: Mask) -> Models:
    free = np.flatnonzero(~kept)
    bits = dict(zip(free.tolist(), 1 << np.arange(len(free))[::-1], strict=True))
    # Kept terms do not branch, and wide ones are cheapest while there are few factors.
    widths = design.widths
    terms = np.lexsort((-widths, ~kept)).tolist()
    columns = [*np.flatnonzero(design.term_of == term) for term in terms]
    is_offered = np.pad(offered[:, design.term_of], ((0, 0), (0, 1)), constant_values=True)
    matrix = (design.matrix[segments] * is_offered[:, None])[:, :, np.array([*columns, -1])]

    def walk(subsets: _Subsets, depth: int) -> Iterator[Models]:
        if depth == len(terms):
            sse = design.sse(subsets.segment, subsets.factor[0, 0] ** 2)
            yield _winners(Models(subsets.segment, subsets.members, subsets.rank, sse))
        elif subsets.factor.size > _BLOCK_VALUES and len(subsets.rank) > 1:
            middle = len(subsets.rank) // 2
            for half in (slice(middle), slice(middle, None)):
                yield from walk(_Subsets._make(array[..., half] for array in subsets), depth)
        else:
            term = terms[depth]
            inside = _taking(design, subsets, term, int(bits.get(term, 0)))
            if not kept[term]:
                outside = subsets._replace(factor=_without_first(subsets.factor, int(widths[term])))
                inside = _Subsets(
                    *(np.concatenate(p, -1) for p in zip(inside, outside, strict=True))
                )
            yield from walk(inside, depth + 1)

    nothing = np.zeros(len(segments), dtype=np.int64)
    root = _Subsets(np.moveaxis(householder(matrix), 0, -1), segments, nothing, nothing)
    best = _winners(Models.of(walk(root, 0)))
    bit_of_term = np.array([bits.get(term, 0) for term in range(design.n_terms)], dtype=np.int64)
    members = (best.terms[:, None] & bit_of_term != 0) | kept
    return best._replace(terms=members & offered[np.searchsorted(segments, best.segments)])


def _taking(design: Design, subsets: _Subsets, term: int, bit: int) -> _Subsets:
    factor, rank = subsets.factor, subsets.rank
    for column in np.flatnonzero(design.term_of == term):
        is_new = np.abs(factor[0, 0]) > design.tolerance[:, column][subsets.segment]
        rest = factor[1:, 1:]
        factor = rest if is_new.all() else np.where(is_new, rest, _without_first(factor, 1))
        rank = rank + is_new
    return _Subsets(factor, subsets.segment, rank, subsets.members | bit)


def _without_first(factor: Floats, columns: int) -> Floats:
    if columns != 1 or len(factor) > MAX_TERMS + 1:
        return np.moveaxis(householder(np.moveaxis(factor[:, columns:], -1, 0)), 0, -1)
    result, carried = np.zeros_like(factor[1:, 1:], order="C"), factor[0, 1:]
    for i in range(len(result)):
        below = factor[i + 1, i + 1 :]
        length = result[i, i] = np.sqrt(carried[0] ** 2 + below[0] ** 2)
        if i + 1 < len(result):
            is_zero = length == 0
            cos, sin = (carried[0] + is_zero) / (length + is_zero), below[0] / (length + is_zero)
            result[i, i + 1 :] = cos * carried[1:] + sin * below[1:]
            carried = cos * below[1:] - sin * carried[1:]
    return result


def _winners(models: Models) -> Models:
    """For each segment and size the least SSE; among equals the fewest terms, then the first."""
    slot = (models.segments - models.segments.min()) * (models.rank.max() + 1) + models.rank
    least = np.full(slot.max() + 1, np.inf)
    np.minimum.at(least, slot, models.deviance)
    tied = np.flatnonzero(models.deviance <= least[slot] * (1 + TIE))
    members = models.terms[tied].astype(np.int64)
    tied = tied[np.lexsort((-members, np.bitwise_count(members), slot[tied]))]
    return models.at(tied[np.diff(slot[tied], prepend=-1) != 0])
