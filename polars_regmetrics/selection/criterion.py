"""Scores of fitted models, by the formulas of the metrics."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import polars as pl

from polars_regmetrics.selection.arrays import Floats, Integers, Mask

type CriterionName = Literal["aic", "aicc", "bic", "adj_r2"]

SCORES = ("sse", "r2", "adj_r2", "deviance", "d2", "aic", "aicc", "bic")
TIE = 1e-12
"""Models whose SSEs differ by less than this share fit equally well."""


class Criterion:
    """`formulas` read `n`, `n_features`, `deviance`, and the `facts` about each problem."""

    def __init__(
        self,
        name: CriterionName,
        formulas: Mapping[str, pl.Expr],
        count: Integers,
        facts: Mapping[str, Floats],
        tie: float = TIE,
    ) -> None:
        self.name, self.scores, self._formulas, self._tie = name, list(formulas), formulas, tie
        self._facts = {"n": count.astype(float), **facts}

    def table(self, problems: Integers, rank: Integers, deviance: Floats) -> pl.DataFrame:
        """`n_features` and all the scores of some models."""
        return self._models(problems, rank, deviance).select("n_features", **self._formulas)

    def loss(self, problems: Integers, rank: Integers, deviance: Floats) -> Floats:
        """Lower is better. It is infinite for a model that leaves no row to judge it by."""
        score = self._formulas[self.name]
        judged = pl.when(pl.col("n") > pl.col("n_features") + 1)
        loss = judged.then(-score if self.name == "adj_r2" else score).fill_null(np.inf)
        each = np.repeat(problems, deviance.size // max(len(problems), 1))
        models = self._models(each, rank.ravel(), deviance.ravel())
        return models.select(loss).to_series().to_numpy().reshape(deviance.shape)

    def best(self, problems: Integers, loss: Floats) -> Mask:
        """In each problem's row of losses, those that tie for the least."""
        least = loss.min(axis=1, keepdims=True)
        if self.name == "adj_r2":
            slack = self._tie * (1 + least)
        else:
            slack = np.minimum(self._tie * self._facts["n"][problems, None], 1e-4)
        return np.asarray((loss <= least + slack) & (loss < np.inf))

    def _models(self, problems: Integers, rank: Integers, deviance: Floats) -> pl.DataFrame:
        facts = {name: values[problems] for name, values in self._facts.items()}
        return pl.DataFrame({**facts, "n_features": rank, "deviance": deviance})
