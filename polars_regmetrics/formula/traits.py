"""What a metric declares about itself, because its formula does not show it."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

import polars as pl

type Direction = Literal["minimize", "maximize", "zero", "level"]
"""With "level", a metric is best at the value of its option `level`."""
type Range = tuple[float, float]
type IntoDirection = Direction | Callable[[dict[str, Any]], Direction | None] | None
type IntoRange = Range | Callable[[dict[str, Any]], Range]


class SegmentRows(Protocol):
    """What an influence function works with. Every expression has a value per row."""

    actual: pl.Expr
    predicted: pl.Expr
    weight: pl.Expr
    is_clustered: bool

    def share(self, term: pl.Expr) -> pl.Expr:
        """The term, computed once."""

    def sum(self, term: pl.Expr) -> pl.Expr:
        """The term's sum over the row's segment."""

    def below(self, term: pl.Expr, weight: pl.Expr) -> pl.Expr:
        """The weight of the segment's rows with a smaller term, plus half that of its ties."""

    def require(self, condition: pl.Expr) -> None:
        """Give no interval if leaving out one unit can leave no row that meets the condition."""


class Traits(NamedTuple):
    """A trait that depends on the metric's options is a function of them."""

    family: str = "custom"
    direction: IntoDirection = None
    range: IntoRange = (-math.inf, math.inf)
    in_sample: bool = False
    """It is for the rows that a model was fitted on, so it estimates nothing about others."""
    strict: bool | Callable[[dict[str, Any]], bool] = False
    """Each term is null exactly where one of its columns is, and NaN wherever one of them is.

    Null and NaN then need no passes of their own over the rows. A nested formula is checked for NaN
    all the same.
    """
    influence: Callable[[SegmentRows], pl.Expr] | None = None
    """Each row's influence on a metric that ranks, from which its interval follows."""
    judges_quantile: bool = False
    """Of a distribution it judges the quantile that its option `quantile` names, not the point."""
    elicits_mean: bool = False
    """The best prediction by it is the actual's expected value."""
    is_normalised: bool = False
    """It is divided by the size or the spread of the actuals, so it moves when they do."""
    is_root: bool = False
    """It is the square root of a mean, so a test compares its squares."""
    is_share: bool = False
    """It is the mean of a term that is 0 or 1 on each row."""
    dtype: type[pl.DataType] = pl.Float64
