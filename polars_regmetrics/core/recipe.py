"""What follows from a formula, found by running it once on placeholders."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import polars as pl

from polars_regmetrics.core import terms
from polars_regmetrics.core.inputs import IntoColumn
from polars_regmetrics.core.rows import Rows, Share, unshared
from polars_regmetrics.core.sample import Reducer, Sample
from polars_regmetrics.core.statistics import BEST_CONSTANT, UNMERGEABLE, Statistics

Formula: TypeAlias = Callable[[Sample], pl.Expr]

_SORTING = {"quantile", "rank", "rank_correlation"}


class Recipe(NamedTuple):
    """A formula with its options filled in, and what is known about it."""

    formula: Formula
    columns: list[IntoColumn]
    """The further columns that it declares."""
    reads: list[int]
    """Which of the actual, the prediction and those columns its value is computed from."""
    words: list[str]
    nested: bool
    """Whether a term needs other rows than its own, as `actual - mean(actual)` does."""
    peeks: bool
    """Whether a term looks at other rows without a word, as `actual.diff()` does."""
    smooth: bool
    """Whether the value follows from sums, so that rows can be taken out of it again."""
    subsets: bool
    """Whether a term may be null on a row that counts."""
    plain: bool
    """Whether null and NaN pass through the arithmetic by themselves, so it needs no guard."""
    flattens: bool
    """Whether it would mix up several prediction columns that come in one expression."""
    is_fixed: bool = False
    """Whether it is built in, with plain options. A user's formula may read a variable."""
    dtype: type[pl.DataType] = pl.Float64

    @property
    def merges(self) -> bool:
        return not self.nested and _SORTING.isdisjoint(self.words)

    def apply(
        self,
        reducer: Reducer,
        inputs: Sequence[pl.Expr],
        share: Share = unshared,
        *,
        share_word: Share = unshared,
        guarded: bool = True,
    ) -> pl.Expr:
        """The metric's value, for `inputs` of actual, prediction and the further columns."""
        actual, predicted, *columns = inputs
        sample = Sample(
            reducer, actual, predicted, share(predicted - actual), iter(columns), share_word
        )
        value = self.formula(sample).cast(pl.Float64)
        # A count is 0, not null, when no row counts, and no value can spoil it.
        if not guarded or self.words == ["count"]:
            return value
        return sample.finish(value, [inputs[position] for position in self.reads])


def placeholders() -> Iterator[pl.Expr]:
    return (pl.col(f"input {position}") for position in itertools.count())


def trace(formula: Formula, name: str) -> Recipe:
    inputs = placeholders()
    actual, predicted = next(inputs), next(inputs)
    statistics = {BEST_CONSTANT, UNMERGEABLE}

    def record(name: str, _: object) -> str:
        statistics.add(name)
        return name

    reducer = Statistics(Rows([actual, predicted], None), record)
    sample = Sample(reducer, actual, predicted, predicted - actual, inputs)
    value = formula(sample)

    names = [
        c.meta.output_name() for c in itertools.islice(placeholders(), 2 + len(sample.declared))
    ]
    if (
        not isinstance(value, pl.Expr)
        or not sample.words
        or _roots([value]) & set(names)
        or not _is_row_by_row(value)
    ):
        raise TypeError(
            f"the formula of {name!r} must return an expression that reduces every term with a"
            " word of its Sample: write s.mean(s.error), not s.error.mean()"
        )
    used = sample.terms + sample.domains
    roots = _roots(used)
    if strays := sorted(_roots([*used, value]) - set(names) - statistics):
        raise TypeError(
            f"the formula of {name!r} reads the column {strays[0]!r} directly;"
            f" write s.column({strays[0]!r}), so that its nulls and NaNs are handled"
        )
    peeks = not all(map(_is_row_by_row, used))
    nested = peeks or not roots <= set(names)
    smooth = (
        not peeks
        and roots <= {*names, BEST_CONSTANT}
        and UNMERGEABLE not in _roots([value])
        and {"min", "max"}.isdisjoint(sample.words)
    )
    return Recipe(
        formula,
        columns=sample.declared,
        reads=[position for position, column in enumerate(names) if column in roots],
        words=sample.words,
        nested=nested,
        peeks=peeks,
        smooth=smooth,
        subsets=not all(map(terms.is_total, sample.terms)),
        plain=not nested and _is_plain(formula, sample, names),
        flattens=any(map(terms.flattens_selectors, [*used, value])),
    )


def _roots(expressions: Sequence[pl.Expr]) -> set[str]:
    return {name for expression in expressions for name in expression.meta.root_names()}


def _is_row_by_row(term: pl.Expr) -> bool:
    return terms.is_row_by_row(term, pl.Schema(dict.fromkeys(_roots([term]), pl.Float64)))


def _is_plain(formula: Formula, sample: Sample, names: list[str]) -> bool:
    if sample.words not in (["mean"], ["min"], ["max"], ["quantile"]) or sample.declared:
        return False
    (term,) = sample.terms
    if sample.domains or not terms.is_arithmetic(term) or _roots([term]) != set(names):
        return False
    reducer = Statistics(Rows([term], None), lambda name, _: name)
    inputs = (sample.actual, sample.predicted, sample.error, iter(()))
    return terms.is_arithmetic(formula(Sample(reducer, *inputs, lambda _: pl.col("word"))))
