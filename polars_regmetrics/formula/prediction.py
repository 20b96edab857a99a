"""A model's output: a point prediction, and any further parts that it has."""

from typing import NamedTuple, TypeAlias

from polars_regmetrics.columns import IntoColumn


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
        self.point = point
        self.parts = parts

    def columns(self) -> list[IntoColumn]:
        return [self.point, *self.parts.values()]

    def __repr__(self) -> str:
        parts = "".join(f", {name}={column!r}" for name, column in self.parts.items())
        return f"Prediction({self.point!r}{parts})"


IntoPrediction: TypeAlias = IntoColumn | Prediction


class Part(NamedTuple):
    """A formula's request for a part of whichever prediction it is judging."""

    name: str

    def of(self, prediction: Prediction, metric: str) -> IntoColumn:
        if self.name not in prediction.parts:
            raise self.missing(metric)
        return prediction.parts[self.name]

    def missing(self, metric: str, model: str = "the prediction") -> ValueError:
        advice = f"rm.Prediction(column, {self.name}=...)"
        if self.name == "size":
            return ValueError(
                f"{metric} needs n_features, and {model} has none;"
                f" give the model as {advice}, or pass n_features=... to a table or built-in metric"
            )
        return ValueError(
            f"{metric} needs the part {self.name!r}, and {model} has none;"
            f" give the model as {advice}"
        )


def to_prediction(predicted: IntoPrediction) -> Prediction:
    return predicted if isinstance(predicted, Prediction) else Prediction(predicted)
