"""What `stepwise` returns."""

from collections.abc import Sequence
from typing import overload

import polars as pl

from polars_regmetrics.engine.inputs import check_present
from polars_regmetrics.selection.model import LinearModel
from polars_regmetrics.sources import Data, EagerData, rows_of

_SHOWN = 10


class StepwiseFit:
    """The models that a search selected. Each frame begins with the segment's keys.

    Attributes
    ----------
    path
        Every step with its scores. For "exhaustive", the best model of each size.
    selected
        A row per segment: its `features`, their scores, and a `note` where one is needed.
    coefficients
        `term`, `level` and `estimate`. A category's first level is its reference, at 0. For
        the binomial and Poisson families they are on the scale of the link.
    stability
        With `folds`, in how many of a segment's `n_folds` each `term` was `chosen`; else None.
    family
        The family that was fitted.
    """

    def __init__(
        self,
        path: pl.DataFrame,
        selected: pl.DataFrame,
        coefficients: pl.DataFrame,
        stability: pl.DataFrame | None,
        model: LinearModel,
        *,
        actual: str,
        direction: str,
        criterion: str,
    ) -> None:
        self.path, self.selected, self.coefficients = path, selected, coefficients
        self.actual, self.direction, self.criterion = actual, direction, criterion
        self.stability, self.family, self._model = stability, model.family, model

    @property
    def keys(self) -> Sequence[str]:
        return self._model.segments.columns

    def expr(self) -> pl.Expr:
        """The prediction as an expression named `predicted`, each segment with its own model.

        It is a probability or a count for those families, and includes any offset.
        It is null for an unseen segment or level, and for a null in a selected feature.
        """
        return self._model.prediction(self._model.segment()).alias("predicted")

    @overload
    def predict(self, data: pl.LazyFrame, name: str = ...) -> pl.LazyFrame: ...
    @overload
    def predict(self, data: EagerData, name: str = ...) -> pl.DataFrame: ...
    def predict(self, data: Data, name: str = "predicted") -> pl.DataFrame | pl.LazyFrame:
        """The data with `expr()` as a further column. It finds each row's segment only once."""
        frame = rows_of(data, self._model.wanted())
        schema = frame.collect_schema()
        for column in self._model.wanted().names:
            check_present(column, schema, "the model's")
        if name in schema:
            raise ValueError(f"the data already has a column {name!r}; pass another name")
        frame = frame.with_columns(self._model.segment().alias("\0segment"))
        frame = frame.with_columns(self._model.prediction(pl.col("\0segment")).alias(name))
        frame = frame.drop("\0segment")
        return frame if isinstance(data, pl.LazyFrame) else frame.collect()

    def __repr__(self) -> str:
        kind = "Two-way" if self.direction == "both" else self.direction.capitalize()
        family = "" if self.family == "gaussian" else f" ({self.family})"
        lines = [f"{kind} search for {self.actual!r}{family} by {self.criterion}"]
        for row in self.selected.head(_SHOWN).iter_rows(named=True):
            label = "".join(f"{key}={row[key]}, " for key in self.keys)
            if row["features"] is None:
                lines.append(f"{label}{row['count']:,} rows: no model")
            else:
                model = " + ".join(row["features"]) or "the intercept alone"
                names = ("r2", "d2", self.criterion, "cv_r2", "cv_deviance")
                scores = (f"{s} {row[s]:.6g}" for s in names if row.get(s) is not None)
                lines.append(f"{label}{row['count']:,} rows: {model} ({', '.join(scores)})")
            if row["note"]:
                lines.append(f"  note: {row['note']}")
        if self.selected.height > _SHOWN:
            lines.append(f"and {self.selected.height - _SHOWN:,} more segments in .selected")
        return "\n".join(lines)
