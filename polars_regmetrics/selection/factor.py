"""Triangular factors R of stacks of matrices A, with RᵀR = AᵀA."""

import numpy as np

from polars_regmetrics.selection.arrays import Floats, Mask

_TALL = 2048
_HOUSEHOLDER_ROWS = 1024


def triangular(matrices: Floats) -> Floats:
    """The orthogonal factorisation's R, by the quickest method that is accurate."""
    count, rows, columns = matrices.shape
    if rows >= max(_TALL, 4 * columns):
        if (factor := _cholesky_twice(matrices)) is not None:
            return factor
        if 4 * columns < _HOUSEHOLDER_ROWS:  # reflections are far quicker within the cache
            blocks = np.array_split(matrices, rows // _HOUSEHOLDER_ROWS, axis=1)
            matrices = np.concatenate([householder(block) for block in blocks], axis=1)
    if rows < columns:
        matrices = np.concatenate([matrices, np.zeros((count, columns - rows, columns))], axis=1)
    return householder(matrices)


def householder(matrices: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrices, mode="r"))


def _cholesky_twice(matrices: Floats) -> Floats | None:
    """Cholesky QR, repeated on its own Q. It is as good as Householder's if that Q was near."""
    columns = matrices.mT
    gram = columns @ matrices
    identity = np.eye(gram.shape[-1])
    # A level that a segment lacks is a column of zeros, which must not count as singular.
    absent = identity * (gram == 0)
    try:
        first = np.linalg.cholesky(gram + absent, upper=True)
        # Multiplying by an inverse costs digits in proportion to the condition number.
        if not np.all(
            np.linalg.cond(first / np.linalg.norm(first, axis=1, keepdims=True), 1) < 1e4
        ):
            return None
        orthogonal = np.linalg.inv(first).mT @ columns
        second = np.linalg.cholesky(orthogonal @ orthogonal.mT + absent, upper=True)
    except np.linalg.LinAlgError:
        return None
    factor: Floats = second @ first - absent
    return factor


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
