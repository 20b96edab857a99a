"""A model's output: a point prediction, and any further parts that it has."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import polars as pl

from polars_regmetrics.columns import IntoColumn, to_expr


class Part(NamedTuple):
    """A formula's request for a part of whichever prediction it is judging."""

    name: str
    at: float | None = None
    """The share of a quantile, or the level of a bound."""

    def __str__(self) -> str:
        return self.name if self.at is None else f"{self.name} {self.at:.12g}"


class MissingPartError(ValueError):
    """Says what a prediction lacks. `naming` adds who asked, and whom."""

    def __init__(self, part: str, advice: str) -> None:
        super().__init__(part, advice)

    def naming(self, metric: str, model: str = "the prediction") -> ValueError:
        return ValueError(f"{metric} needs {self.args[0]}, and {model} has none; {self.args[1]}")


class Prediction:
    """A prediction with named parts. It goes wherever a model's column does.

    `point` is the predicted value. A formula reads another part with `s.part(name)`, and each
    model then supplies its own. The built-in metrics know one such part: `size`, the model's
    number of features.

    >>> df = pl.DataFrame({"y": [3.0, -0.5, 2, 7], "pred": [2.5, 0, 2, 8]})
    >>> df.select(pl.col("y").reg.adj_r2(rm.Prediction("pred", size=1))).item()
    0.9229...
    """

    def __init__(self, point: IntoColumn, **parts: IntoColumn) -> None:
        self.point: IntoColumn | None = point
        self.parts = parts

    @property
    def has_point(self) -> bool:
        return True

    def columns(self) -> list[IntoColumn]:
        return [*([] if self.point is None else [self.point]), *self.parts.values()]

    def with_columns(self, replace: Callable[[Any], IntoColumn]) -> Self:
        twin = copy.copy(self)
        twin.point = None if self.point is None else replace(self.point)
        twin.parts = {name: replace(column) for name, column in self.parts.items()}
        return twin

    def point_for(self, quantile: float | None = None) -> IntoColumn:
        """What a point metric judges. A loss for a `quantile` judges that, if there is one."""
        assert self.point is not None
        return self.point

    def centre(self) -> IntoColumn:
        """A typical value, also where there is no point."""
        return self.point_for()

    def part(self, part: Part, actual: pl.Expr) -> IntoColumn:
        if part.name in self.parts:
            return self.parts[part.name]
        if part.name in ("crps", "fair crps"):  # a point is a distribution without spread
            return (as_float(self.point) - actual).abs()
        advice = f"give the model as rm.Prediction(column, {part.name}=...)"
        if part.name == "size":
            advice += ", or pass n_features=... to a table or built-in metric"
            raise MissingPartError("n_features", advice)
        if part.name in ("lower", "upper", "level", "quantile", "crossed"):
            advice = "give the model as rm.Interval, rm.Quantiles, rm.Normal or rm.Ensemble"
        raise MissingPartError(f"the part {part.name!r}", advice)

    def __repr__(self) -> str:
        parts = "".join(f", {name}={column!r}" for name, column in self.parts.items())
        return f"Prediction({self.point!r}{parts})"


type IntoPrediction = IntoColumn | Prediction


def to_prediction(predicted: IntoPrediction) -> Prediction:
    return predicted if isinstance(predicted, Prediction) else Prediction(predicted)


def as_float(column: object) -> pl.Expr:
    return to_expr(column, "a part of a prediction").cast(pl.Float64)
