"""Running a formula: the record of what it asks for, and its value under rules 2 and 3."""

import itertools
import math
import operator
from collections.abc import Callable, Container, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import polars as pl

from polars_regmetrics.columns import IntoColumn, is_row_by_row, to_expr
from polars_regmetrics.formula.prediction import MissingPartError, Part, Prediction
from polars_regmetrics.formula.reducer import Reducer
from polars_regmetrics.formula.rows import Share, unshared
from polars_regmetrics.formula.sample import Reduction, Sample

type Formula = Callable[[Sample], pl.Expr]

_SORTING = {"quantile", "rank", "rank_correlation"}
_NULL_WITHOUT_ROWS = {"mean", "variance", "min", "max", "quantile"}


class Record(NamedTuple):
    """What one run of a formula asked for and returned."""

    value: pl.Expr
    columns: list[IntoColumn | Part]
    """What it reads besides the actual and the point prediction."""
    reductions: list[Reduction]
    results: list[pl.Expr]
    """The expression that it was given for each reduction."""
    domains: list[pl.Expr]


def run(
    formula: Formula,
    input_at: Callable[[int], pl.Expr],
    interpret: Callable[[Reduction], pl.Expr],
    share: Share = unshared,
    nested: Container[int] = (),
) -> Record:
    """Run a formula on its inputs: 0 is the actual, 1 the prediction, then the further columns.

    `nested` are the positions of the reductions that an earlier run found to be nested.
    """
    record = Record(pl.lit(None), [], [], [], [])

    def read(column: IntoColumn | Part) -> pl.Expr:
        record.columns.append(column)
        return input_at(1 + len(record.columns))

    def reduced(reduction: Reduction) -> pl.Expr:
        reduction = reduction._replace(is_nested=len(record.reductions) in nested)
        record.results.append(interpret(reduction))
        record.reductions.append(reduction)
        return record.results[-1]

    actual, predicted = input_at(0), input_at(1)
    error = share(predicted - actual)
    sample = Sample(actual, predicted, error, read, reduced, record.domains.append)
    return record._replace(value=formula(sample))


class Recipe:
    """A formula with its options filled in, and what follows from running it on placeholders.

    Attributes
    ----------
    columns
        The further columns and parts that it reads.
    quantile
        The quantile of a distribution that it takes for the prediction, if not the point.
    reads
        The positions of the inputs that its value is computed from.
    is_nested
        Whether a term depends on other rows, as `actual - s.mean(actual)` does.
    has_bare_window
        Whether a term does so without a reduction, as `actual.diff()` does.
    merges
        Whether its statistics for two sets of rows give those for both together.
    in_value
        For each reduction, whether the value uses it directly rather than inside a term.
    is_mean
        Whether it is just the mean of one term.
    is_smooth
        Whether its value follows from sums, so that rows can be taken out of it again.
    """

    def __init__(
        self,
        name: str,
        formula: Formula,
        *,
        strict: bool = False,
        dtype: type[pl.DataType] = pl.Float64,
        quantile: float | None = None,
    ) -> None:
        self.quantile = quantile
        self.name, self.formula, self.strict, self.dtype = name, formula, strict, dtype
        numbers = itertools.count()
        record = run(formula, _placeholder, lambda _: pl.col(f"result {next(numbers)}"))
        inputs = [f"input {position}" for position in range(2 + len(record.columns))]
        terms = [*reduction.terms for reduction in record.reductions]
        terms += record.domains
        _check_formula(name, record, terms, inputs)
        self.columns = record.columns
        self.methods = [reduction.method for reduction in record.reductions]
        method_of = {f"result {number}": method for number, method in enumerate(self.methods)}

        def methods_in(expressions: Iterable[pl.Expr]) -> set[str]:
            return {method_of[root] for root in _roots(expressions) if root in method_of}

        self.reads = [position for position, column in enumerate(inputs) if column in _roots(terms)]
        self.has_bare_window = not all(map(is_row_by_row, terms))
        self.is_nested = self.has_bare_window or bool(methods_in(terms))
        self.merges = not self.is_nested and _SORTING.isdisjoint(self.methods)
        self.is_mean = self.methods == ["mean"] and record.value.meta.eq(record.results[0])
        in_value = _roots([record.value])
        self.in_value = [name in in_value or m == "constant" for name, m in method_of.items()]
        self._nested = {i for i, r in enumerate(record.reductions) if methods_in(r.terms)}
        self._propagates = strict and not self.is_nested
        row_terms = [*r.terms for r in record.reductions if r.method != "best_constant"]
        self.is_smooth = (
            not self.has_bare_window
            and methods_in([*row_terms, *record.domains]) <= {"best_constant"}
            and methods_in([record.value]).isdisjoint(_SORTING)
            and {"min", "max"}.isdisjoint(self.methods)
        )

    @property
    def only_counts(self) -> bool:
        return self.methods == ["count"]

    @property
    def has_own_rows(self) -> bool:
        """Whether it reads a further column, such as a scale, whose nulls leave out rows."""
        columns = (to_expr(c, self.name) for c in self.columns if not isinstance(c, Part))
        is_size = "constant" in self.methods
        return not is_size and any(column.meta.root_names() for column in columns)

    def inputs(
        self, prediction: Prediction, actual: pl.Expr, model: str = "the prediction"
    ) -> list[IntoColumn]:
        """What it reads besides the actual: the predicted value, then the further columns."""
        try:
            point = prediction.point_for(self.quantile) if 1 in self.reads else prediction.centre()
            parts = (prediction.part(c, actual) if isinstance(c, Part) else c for c in self.columns)
            return [point, *parts]
        except MissingPartError as error:
            raise error.naming(self.name, model) from None

    def run(
        self,
        inputs: Sequence[pl.Expr],
        interpret: Callable[[Reduction], pl.Expr],
        share: Share = unshared,
    ) -> Record:
        record = run(self.formula, inputs.__getitem__, interpret, share, self._nested)
        return record._replace(value=record.value.cast(self.dtype))

    def faults(self, record: Record, inputs: Sequence[pl.Expr]) -> list[pl.Expr]:
        """The conditions that make a row invalid, bar those that the results show anyway."""
        has_nan = [] if self._propagates else [inputs[position].is_nan() for position in self.reads]
        return [*(~domain for domain in record.domains), *has_nan]

    def under_rules(
        self, record: Record, inputs: Sequence[pl.Expr], reducer: Reducer, share: Share = unshared
    ) -> pl.Expr:
        """The record's value, but NaN for invalid input (rule 3) and null without rows (rule 2)."""
        if self.only_counts:  # a count is 0 without rows, and no value can make it invalid
            return record.value
        results = list(zip(self.methods, record.results, strict=True))
        faults = self.faults(record, inputs)
        invalid = [result.is_nan() for method, result in results if method == "constant"]
        has_rows = None
        if self._propagates:
            # NaN and null reach these results by themselves, which saves two passes over the rows.
            invalid = [result.is_nan() for method, result in results if method != "is_constant"]
            has_rows = next((r.is_not_null() for m, r in results if m in _NULL_WITHOUT_ROWS), None)
        if faults or reducer.rows.weight is not None:
            invalid.append(share(reducer.is_invalid(faults)))
        if has_rows is None:
            has_rows = share(reducer.any(reducer.rows.counts))
        is_invalid = reduce(operator.or_, invalid) if invalid else pl.lit(False)
        return pl.when(is_invalid).then(math.nan).when(has_rows).then(record.value)


def _placeholder(position: int) -> pl.Expr:
    return pl.col(f"input {position}")


def _roots(expressions: Iterable[pl.Expr]) -> set[str]:
    return {*expression.meta.root_names() for expression in expressions}


def _check_formula(name: str, record: Record, terms: list[pl.Expr], inputs: list[str]) -> None:
    """Refuse a formula that reaches the rows in any way but through its `Sample`."""
    value = record.value
    if isinstance(value, pl.Expr):
        if any(expression.meta.has_multiple_outputs() for expression in [*terms, value]):
            raise TypeError(
                f"the formula of {name!r} uses a selector; read each column with s.column(name)"
            )
        if strays := sorted(_roots([*terms, value]) - {*inputs, *_roots(record.results)}):
            raise TypeError(
                f"the formula of {name!r} reads the column {strays[0]!r} directly;"
                f" write s.column({strays[0]!r}), so that its nulls and NaNs are handled"
            )
        if record.reductions and _roots([value]).isdisjoint(inputs) and is_row_by_row(value):
            return
    raise TypeError(
        f"the formula of {name!r} must return an expression that reduces every term with a"
        " method of its Sample: write s.mean(s.error), not s.error.mean()"
    )
