"""The fitted model of every segment, as a Polars expression."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from polars_regmetrics.columns import is_text
from polars_regmetrics.expressions.type_probe import refusing_non_numeric
from polars_regmetrics.selection.families import FAMILIES, FamilyName
from polars_regmetrics.selection.terms import Term
from polars_regmetrics.sources.wanted import Wanted


class LinearModel(NamedTuple):
    keys: Sequence[pl.Expr]
    segments: pl.DataFrame
    """The keys' values. A segment's number is its row."""
    intercepts: pl.Series
    effects: Sequence[tuple[Term, pl.DataFrame]]
    """For each term that some segment selected, its `segment`, `level` and `estimate`."""
    family: FamilyName
    offset: Term | None

    def segment(self) -> pl.Expr:
        """Each row's segment number; null for a segment that the search never saw."""
        number, known = pl.lit(0, pl.Int64), pl.zeros(len(self.intercepts), pl.Int64, eager=True)
        for key, values in zip(self.keys, self.segments, strict=True):
            number, known = _pair(number, known, key, values)
            number, known = _codes(number, known)
        return _looked_up(number, known, pl.int_range(len(known), eager=True))

    def wanted(self) -> Wanted:
        """All columns of new data, with those of the model read as they were in the search."""
        terms = [(term.source, not term.is_category) for term, _ in self.effects]
        terms += [(self.offset.source, True)] if self.offset else []
        terms += zip(self.keys, (dtype.is_numeric() for dtype in self.segments.dtypes), strict=True)
        numbers = [column for column, is_number in terms if is_number]
        labels = [column for column, is_number in terms if not is_number]
        return Wanted.by(numbers, labels)._replace(rest=True)

    def prediction(self, segment: pl.Expr) -> pl.Expr:
        terms = [*(term for term, _ in self.effects), *filter(None, [self.offset])]
        for term in terms:
            if not term.is_row_by_row:
                raise ValueError(
                    f"{term.name!r} looks at other rows, so a prediction would depend on what is"
                    " predicted with it; compute it as a column, with the constants of the"
                    " training data"
                )
        linear = self._linear(segment)
        if self.offset is not None:
            linear += self.offset.source.cast(pl.Float64)
        return FAMILIES[self.family].mean(linear) if self.family in FAMILIES else linear

    def _linear(self, segment: pl.Expr) -> pl.Expr:
        if self.keys:
            total = _by_number(segment, self.intercepts)
        else:
            total = pl.lit(self.intercepts.item(), pl.Float64)
            if not self.effects:
                return pl.repeat(total, pl.len())
        parts = [total, *(self._effect(segment, *effect) for effect in self.effects)]
        numbers = [term.source for term, _ in self.effects if not term.is_category]
        prediction = pl.sum_horizontal(parts, ignore_nulls=False)
        return refusing_non_numeric(prediction, numbers) if numbers else prediction

    def _effect(self, segment: pl.Expr, term: Term, effects: pl.DataFrame) -> pl.Expr:
        if term.is_category:
            pair, known = _pair(segment, effects["segment"], term.source, effects["level"])
            effect = _looked_up(pair, known, effects["estimate"])
        elif self.keys:
            effect = self._of_segment(segment, effects) * term.source.cast(pl.Float64)
        else:
            effect = effects["estimate"].item() * term.source.cast(pl.Float64)
        if not self.keys:
            return effect
        # A null matters only in the segments that selected the term.
        is_selected = pl.int_range(len(self.intercepts), eager=True).is_in(
            effects["segment"].implode()
        )
        return pl.when(_by_number(segment, is_selected)).then(effect).otherwise(0.0)

    def _of_segment(self, segment: pl.Expr, effects: pl.DataFrame) -> pl.Expr:
        slopes = pl.zeros(len(self.intercepts), pl.Float64, eager=True)
        return _by_number(segment, slopes.scatter(effects["segment"], effects["estimate"]))


def _by_number(number: pl.Expr, values: pl.Series) -> pl.Expr:
    return _looked_up(number, pl.int_range(len(values), eager=True), values)


def _looked_up(value: pl.Expr, known: pl.Series, results: pl.Series) -> pl.Expr:
    return value.replace_strict(known, results, default=None, return_dtype=results.dtype)


def _codes(value: pl.Expr, known: pl.Series) -> tuple[pl.Expr, pl.Series]:
    """Number the known values from 0, and the same values of an expression alike."""
    known = known.alias("known")  # Polars would take a name such as ^a.*$ for a pattern
    if is_text(known.dtype):  # new data may hold its text in another of the text types
        value, known = value.cast(pl.String), known.cast(pl.String)
    elif known.dtype.is_numeric():  # or its numbers in a type too narrow for some known ones
        value = value + pl.lit(0, known.dtype)
    distinct = known.unique()
    codes = pl.int_range(len(distinct), eager=True)
    # With no values, `replace_strict` keeps their type.
    known_codes = known.replace_strict(distinct, codes) if len(known) else codes
    return _looked_up(value, distinct, codes), known_codes


def _pair(
    number: pl.Expr, known_numbers: pl.Series, value: pl.Expr, known: pl.Series
) -> tuple[pl.Expr, pl.Series]:
    """One integer for a number and a value, for an expression and for the known pairs."""
    code, known_codes = _codes(value, known)
    return number * len(known) + code, known_numbers * len(known) + known_codes
