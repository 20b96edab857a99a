"""Triangular factors R of stacks of matrices A, with RᵀR = AᵀA."""

import numpy as np

from polars_regmetrics.selection.arrays import Floats, Mask

_HOUSEHOLDER_ROWS = 1024


def triangular(matrices: Floats) -> Floats:
    """The R of matrices that are at least square, by the quickest method that is accurate."""
    _, rows, columns = matrices.shape
    if rows >= 16 * columns:
        if (factor := _cholesky(matrices)) is not None:
            return factor
        if 4 * columns < _HOUSEHOLDER_ROWS < rows:  # reflections are far quicker within the cache
            blocks = np.array_split(matrices, rows // _HOUSEHOLDER_ROWS, axis=1)
            matrices = np.concatenate([householder(block) for block in blocks], axis=1)
    return householder(matrices)


def householder(matrices: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrices, mode="r"))


def _cholesky(matrices: Floats) -> Floats | None:
    """Cholesky QR, repeated on its own Q where needed; None if even that could lose digits."""
    columns = matrices.mT
    gram = columns @ matrices
    # A level that a segment lacks is a column of zeros, which must not count as singular.
    absent = np.eye(gram.shape[-1]) * (gram == 0)
    try:
        factor: Floats = np.linalg.cholesky(gram + absent, upper=True)
        condition = np.linalg.cond(factor / np.linalg.norm(factor, axis=1, keepdims=True), 1).max()
        # One round loses digits as the square of the condition number, and two as its first power.
        if not condition < 1e4:
            return None
        if condition > 200:
            orthogonal = np.linalg.inv(factor).mT @ columns
            factor = np.linalg.cholesky(orthogonal @ orthogonal.mT + absent, upper=True) @ factor
    except np.linalg.LinAlgError:
        return None
    return np.asarray(factor - absent)


def independent(matrices: Floats, wanted: Mask, tolerance: Floats) -> Mask:
    """The wanted columns that are farther than their tolerance from the span of those before."""
    rest, kept = matrices.copy(), wanted.copy()
    for j in np.flatnonzero(wanted.any(axis=0)):
        column = rest[:, :, j]
        length = np.linalg.norm(column, axis=1)
        kept[:, j] &= length > tolerance[:, j]
        unit = (column * (kept[:, j] / np.where(kept[:, j], length, 1))[:, None])[:, :, None]
        rest[:, :, j + 1 :] -= unit * (unit.mT @ rest[:, :, j + 1 :])
    return kept
