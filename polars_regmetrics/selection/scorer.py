"""What a search asks of a family of models."""

from typing import NamedTuple, Protocol

from polars_regmetrics.selection.arrays import Floats, Integers, Mask
from polars_regmetrics.selection.criterion import Criterion


class Coefficients(NamedTuple):
    """In the units of the data, with a slope for each column of the design."""

    intercepts: Floats
    slopes: Floats
    is_wild: Mask
    """The slopes that grow without bound, or that did not settle."""


class Scorer(Protocol):
    """The first axis is the problem. Masks have a flag for each term."""

    criterion: Criterion

    def neighbours(self, problems: Integers, terms: Mask, moves: Mask) -> tuple[Integers, Floats]:
        """The rank and deviance with each term of `moves` added or dropped, and last with none.

        A move that cannot be the best may have a lower bound for its deviance.
        """

    def coefficients(self, problems: Integers, terms: Mask) -> Coefficients: ...

    def held_out(self, problems: Integers, intercepts: Floats, slopes: Floats) -> Floats:
        """The deviance on the fold that each problem leaves out."""
