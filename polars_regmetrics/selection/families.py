"""The distributions of generalised linear models, with their canonical links."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
lazy import scipy.special

from polars_regmetrics.selection.arrays import Floats

type FamilyName = Literal["gaussian", "binomial", "poisson"]


class Family(NamedTuple):
    """The log-likelihood of y is y·η − cumulant(η) − `constant(y)`."""

    greatest: float
    """Actuals lie from 0 to here."""
    moments: Callable[[Floats], tuple[Floats, Floats, Floats]]
    """From η, the cumulant and its two derivatives: the mean and the variance."""
    saturated: Callable[[Floats], Floats]
    """The greatest value that y·η − cumulant(η) can take."""
    constant: Callable[[Floats], Floats]
    link: Callable[[Floats], Floats]
    mean: Callable[[pl.Expr], pl.Expr]


def _logistic(eta: Floats) -> tuple[Floats, Floats, Floats]:
    odds = np.exp(-np.abs(eta))
    likelier = 1 / (1 + odds)
    mean = np.where(eta >= 0, likelier, odds * likelier)
    return np.maximum(eta, 0) + np.log1p(odds), mean, odds * likelier**2


def _exponential(eta: Floats) -> tuple[Floats, Floats, Floats]:
    mean = np.exp(eta)
    return mean, mean, mean


def _x_log_x(x: Floats) -> Floats:
    return x * np.log(np.where(x > 0, x, 1))


def _log_factorial(y: Floats) -> Floats:
    return np.asarray(scipy.special.gammaln(y + 1))


FAMILIES = frozendict(
    binomial=Family(
        1.0,
        _logistic,
        lambda y: _x_log_x(y) + _x_log_x(1 - y),
        np.zeros_like,
        lambda mean: np.log(mean / (1 - mean)),
        lambda eta: 1 / (1 + (-eta).exp()),
    ),
    poisson=Family(
        math.inf, _exponential, lambda y: _x_log_x(y) - y, _log_factorial, np.log, pl.Expr.exp
    ),
)
