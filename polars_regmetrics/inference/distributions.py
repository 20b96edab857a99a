"""SciPy's distribution functions as expressions."""

from collections.abc import Sequence
from typing import Any

import polars as pl


def special(name: str, *arguments: float | pl.Expr) -> pl.Expr:
    """A function of `scipy.special`, for a table's few rows. Null arguments give NaN."""

    def apply(columns: Sequence[pl.Series]) -> pl.Series:
        import numpy as np
        import scipy.special

        function, arrays = getattr(scipy.special, name), [c.to_numpy() for c in columns]
        positions: Any = slice(None)
        if len(arrays) == 1:  # many segments have the same size, and these functions are slow
            arrays[0], positions = np.unique(arrays[0], return_inverse=True)
        values = [arrays.pop(0) if isinstance(a, pl.Expr) else a for a in arguments]
        return pl.Series(function(*values)[positions])

    columns = [a.cast(pl.Float64) for a in arguments if isinstance(a, pl.Expr)]
    return pl.map_batches(columns, apply, pl.Float64, is_elementwise=True)
