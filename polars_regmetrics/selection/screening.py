"""Which segments can be searched and which terms they offer, with a note where not."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polars_regmetrics.selection.arrays import Integers, Mask
from polars_regmetrics.selection.criterion import Criterion
from polars_regmetrics.selection.design import Design
from polars_regmetrics.selection.factor import independent
from polars_regmetrics.selection.reader import Reader, Term


class Screening(NamedTuple):
    segments: Integers
    offered: Mask
    """For each of those segments, the terms that may be in its model."""
    is_invalid: Mask
    notes: dict[int, list[str]]


def screen(
    reader: Reader,
    design: Design,
    criterion: Criterion,
    terms: Sequence[Term],
    kept: Mask,
    direction: str,
) -> Screening:
    notes: defaultdict[int, list[str]] = defaultdict(list)

    def note(segments: Integers, text: str) -> None:
        for segment in segments.tolist():
            notes[segment].append(text)

    for position, term in enumerate(reader.checked):
        fault = "NaN or infinite" if position < len(reader.numbers) else "NaN, infinite or negative"
        note(np.flatnonzero(reader.is_invalid[:, position]), f"{term.name!r} has a {fault} value")
    note(np.flatnonzero(design.overflowed), "the squares of its values overflow; rescale them")
    note(np.flatnonzero(design.count == 0), "no row is complete in all the offered columns")
    is_invalid = reader.is_invalid.any(axis=1) | design.overflowed
    segments = np.flatnonzero(~is_invalid & (design.count > 0))

    varies = _any_column(design, design.varies[segments, :-1])
    full = design.fit(segments, varies)
    has_room = design.count[segments] > full.rank + 1
    design.allow_for_rounding_in_features(full, where=has_room)
    # With too few rows, all but the first few columns only seem to be collinear.
    offered = np.where(
        has_room[:, None], _adding_something(design, segments, full.basis, kept), varies
    )
    is_flat = ~design.varies[segments, -1] & (design.count[segments] > 1)
    note(segments[is_flat], "the actual is constant")

    start = offered & kept if direction == "forward" else offered & (kept | ~is_flat[:, None])
    fit = design.fit(segments, start)
    enough = design.count[segments] > fit.rank + 1
    if direction in ("backward", "both"):
        loss = criterion.loss(segments, fit.rank, design.sse(segments, fit.unexplained()))
        enough &= (loss < np.inf) | is_flat | (start == (start & kept)).all(axis=1)
    few = "too few rows for the full model; direction='forward' works with fewer"
    note(segments[~enough], "too few rows for any model" if direction == "forward" else few)
    for position, term in enumerate(terms):
        constant, collinear = ~varies[:, position], varies[:, position] & ~offered[:, position]
        note(segments[enough & constant], f"{term.name!r} is constant, so it is left out")
        note(
            segments[enough & collinear],
            f"{term.name!r} is collinear with others, so it is left out",
        )
    offered &= kept | ~is_flat[:, None]
    return Screening(segments[enough], offered[enough], is_invalid, notes)


def _any_column(design: Design, columns: Mask) -> Mask:
    found = np.zeros((len(columns), design.n_terms), dtype=bool)
    for term, own in enumerate(design.columns_of):
        found[:, term] = columns[:, own].any(axis=1)
    return found


def _adding_something(design: Design, segments: Integers, basis: Mask, kept: Mask) -> Mask:
    """The terms that are not determined by the kept ones and those given before them."""
    varies = design.varies[segments, :-1]
    aliased = (basis != varies).any(axis=1)
    if kept.any() and aliased.any():
        order, suspects = np.argsort(~kept[design.term_of], kind="stable"), segments[aliased]
        matrix, tolerance = (
            design.matrix[suspects][:, :, order],
            design.tolerance[suspects][:, order],
        )
        basis = basis.copy()
        basis[aliased] = independent(matrix, varies[aliased][:, order], tolerance)[
            :, np.argsort(order)
        ]
    return _any_column(design, basis)
