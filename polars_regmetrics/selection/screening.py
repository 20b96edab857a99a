"""Which segments can be searched and which terms they offer, with a note where not."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polars_regmetrics.selection.arrays import Integers, Mask
from polars_regmetrics.selection.criterion import Criterion
from polars_regmetrics.selection.design import Design
from polars_regmetrics.selection.factor import independent
from polars_regmetrics.selection.greedy import Models
from polars_regmetrics.selection.reader import MAX_OFFSET, Reader
from polars_regmetrics.selection.terms import Term

# With fewer rows per coefficient than this, a criterion takes too many terms.
_ROWS_PER_COEFFICIENT = frozendict(aic=5, adj_r2=5, bic=2)
_MOST_DISPERSION = 2
_HEAVIEST_MEAN = 2
_MOST_NAMED = 3


class Screening(NamedTuple):
    segments: Integers
    offered: Mask
    """For each of those segments, the terms that may be in its model."""
    is_invalid: Mask
    notes: defaultdict[int, list[str]]


def searchable(reader: Reader, design: Design) -> Integers:
    """The problems whose rows are valid."""
    return np.flatnonzero(~_is_invalid(reader, design) & (design.count > 0))


def screen(
    reader: Reader, design: Design, criterion: Criterion, kept: Mask, direction: str
) -> Screening:
    terms, notes = reader.roles.terms, _notes_on_rows(reader)

    def note(segments: Integers, text: str) -> None:
        for segment in segments.tolist():
            notes[segment].append(text)

    for position, term in enumerate(reader.checked):
        note(np.flatnonzero(reader.is_invalid[:, position]), _fault(term, reader))
    note(np.flatnonzero(design.overflowed), "the squares of its values overflow; rescale them")
    note(np.flatnonzero(design.count == 0), "no row is complete in all the offered columns")
    segments, is_invalid = searchable(reader, design), _is_invalid(reader, design)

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
    if criterion.name in _ROWS_PER_COEFFICIENT:
        n_offered = (offered[:, design.term_of] & design.varies[segments, :-1]).sum(axis=1)
        are_few = design.count[segments] < _ROWS_PER_COEFFICIENT[criterion.name] * n_offered
        note(
            segments[are_few],
            f"the rows are few for so many terms, where {criterion.name} takes too many; use"
            " criterion='aicc'",
        )
    offered &= kept | ~is_flat[:, None]
    return Screening(segments[enough], offered[enough], is_invalid, notes)


def note_separation(
    screening: Screening, design: Design, terms: Sequence[Term], problems: Integers, is_wild: Mask
) -> None:
    owner, held = design.problems.owner[problems], design.problems.held[problems]
    for segment in np.unique(owner[is_wild.any(axis=1)]).tolist():
        rows = owner == segment
        wild = np.unique(design.term_of[is_wild[rows].any(axis=0)]).tolist()
        names = ", ".join(repr(terms[t].name) for t in wild)
        where, effect = (
            ("the fit", "those coefficients have no finite value")
            if (held[rows] < 0).all()
            else ("without a fold the fit", "cv_deviance may be far off")
        )
        screening.notes[segment].append(
            f"{where} does not converge: separation by {names} predicts some rows perfectly, so"
            f" {effect}; group rare levels, or leave the term out"
        )


def note_dispersion(
    screening: Screening, design: Design, chosen: Models, *, is_weighted: bool
) -> None:
    """Of Poisson models, whose deviance should be near their degrees of freedom."""
    degrees = (design.count[chosen.segments] - chosen.rank - 1).clip(1)
    ratio = chosen.deviance / degrees
    is_over = ratio > np.maximum(_MOST_DISPERSION, 1 + 3 * np.sqrt(2 / degrees))
    hint = " (the exposure of a count belongs in offset, not in weight)" if is_weighted else ""
    for segment, times in zip(chosen.segments[is_over], ratio[is_over], strict=True):
        screening.notes[segment].append(
            f"the counts vary {times:.1f} times as much as Poisson's, so the search takes too many"
            f" terms; divide the weights by that, which corrects the criterion{hint}"
        )


def note_heavy_weights(screening: Screening, design: Design, segments: Integers) -> None:
    """Of logistic models, in which a weight is a number of rows. A survey's weights are not."""
    means = design.total_weight[segments] / design.count[segments]
    for segment, mean in zip(segments, means, strict=True):
        if mean > _HEAVIEST_MEAN:
            screening.notes[segment].append(
                f"each row counts as {mean:,.0f} observations on average; unless the weights are"
                " numbers of trials, divide them by their mean, or the search takes too many terms"
            )


def _is_invalid(reader: Reader, design: Design) -> Mask:
    return np.asarray(reader.is_invalid[design.problems.owner].any(axis=1) | design.overflowed)


def _fault(term: Term, reader: Reader) -> str:
    if term is reader.roles.actual and reader.family == "binomial":
        return f"{term.name!r} has a value that is NaN, or not from 0 to 1"
    if term is reader.roles.offset and reader.family != "gaussian":
        return (
            f"{term.name!r} has a value that is NaN or beyond ±{MAX_OFFSET}; an offset is the"
            " logarithm of an exposure, so leave out rows with none"
        )
    is_count = term is reader.roles.actual and reader.family == "poisson"
    if is_count or term is reader.roles.weight:
        return f"{term.name!r} has a NaN, infinite or negative value"
    return f"{term.name!r} has a NaN or infinite value"


def _notes_on_rows(reader: Reader) -> defaultdict[int, list[str]]:
    """How many rows each segment has lost, and the columns that cost the most."""
    notes: defaultdict[int, list[str]] = defaultdict(list)
    segments = np.flatnonzero(reader.n_missing)
    costliest = np.argsort(-reader.n_nulls[segments], axis=1, kind="stable")[:, : _MOST_NAMED + 1]
    for segment, positions in zip(segments.tolist(), costliest.tolist(), strict=True):
        nulls, lost = reader.n_nulls[segment], reader.n_missing[segment]
        columns = [(reader.required[p], nulls[p]) for p in positions if nulls[p]]
        names = ", ".join(f"{term.name!r} ({n:,})" for term, n in columns[:_MOST_NAMED])
        text = f"{lost:,} of {lost + reader.count[segment]:,} rows are lost to nulls in {names}"
        if len(columns) > _MOST_NAMED:
            text += " and others"
        if any(term.is_category and term is not reader.roles.folds for term, _ in columns):
            text += " (missing='level' keeps those of a category)"
        notes[segment].append(text)
    return notes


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
