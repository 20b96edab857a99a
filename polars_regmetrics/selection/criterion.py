"""Scores of fitted models, by the formulas of the metrics."""

from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from polars_regmetrics.metrics.criteria import Convention, likelihood
from polars_regmetrics.metrics.fit import adjusted
from polars_regmetrics.metrics.shared import explained
from polars_regmetrics.selection.arrays import Floats, Integers, Mask
from polars_regmetrics.selection.design import Design

CriterionName: TypeAlias = Literal["aic", "aicc", "bic", "adj_r2"]

SCORES = ("sse", "r2", "adj_r2", "aic", "aicc", "bic")
TIE = 1e-12
"""Models whose SSEs differ by less than this share fit equally well."""


class Criterion:
    def __init__(self, design: Design, name: CriterionName, convention: Convention) -> None:
        self._design, self._name = design, name
        n, sse, size = pl.col("n"), pl.col("sse"), pl.col("n_features")
        r2 = explained(sse, pl.col("sst"))
        fit = likelihood(n, sse, pl.col("sum_log_weights"), size + 1, convention)
        formulas = (sse, r2, adjusted(r2, n, size), fit.aic(), fit.aicc(), fit.bic())
        self._formulas = dict(zip(SCORES, formulas, strict=True))

    def table(self, segments: Integers, rank: Integers, sse: Floats) -> pl.DataFrame:
        """`n_features` and all the scores of some models."""
        return self._models(segments, rank, sse).select("n_features", **self._formulas)

    def loss(self, segments: Integers, rank: Integers, sse: Floats) -> Floats:
        """Lower is better. It is infinite for a model that leaves no row to judge it by."""
        score = self._formulas[self._name]
        judged = pl.when(pl.col("n") > pl.col("n_features") + 1)
        loss = judged.then(-score if self._name == "adj_r2" else score).fill_null(np.inf)
        models = self._models(
            np.repeat(segments, sse.size // max(len(segments), 1)), rank.ravel(), sse.ravel()
        )
        return models.select(loss).to_series().to_numpy().reshape(sse.shape)

    def best(self, segments: Integers, loss: Floats) -> Mask:
        """In each segment's row of losses, those that tie for the least."""
        least = loss.min(axis=1, keepdims=True)
        if self._name == "adj_r2":
            slack = TIE * (1 + least)
        else:
            slack = TIE * self._design.count[segments, None]
        return np.asarray((loss <= least + slack) & (loss < np.inf))

    def _models(self, segments: Integers, rank: Integers, sse: Floats) -> pl.DataFrame:
        design = self._design
        return pl.DataFrame(
            {
                "n": design.count[segments].astype(float),
                "sum_log_weights": design.sum_log_weights[segments],
                "sst": design.sst[segments],
                "n_features": rank,
                "sse": sse,
            }
        )
