"""A number that tells one term from another: a checksum of its values on fixed rows.

Polars' text for an expression changes between releases, and differs for equal formulas. Values do
neither. Stored states depend on every number in this file, so none of them may ever change.
"""

import functools
import zlib
from collections.abc import Iterable
from typing import TypedDict

import polars as pl

from polars_regmetrics.columns import is_numeric, is_text, subexpressions

_BLOCK = 9900
_PRIME = 9901
_ROW = pl.col("row")
_PLACE = _ROW % _BLOCK
SEGMENT = _ROW // 1100


class InputPrint(TypedDict):
    """What an input is. Both are None where that is not known, as in format 1."""

    fingerprint: int | None
    texts: list[str] | None


def same(a: int | None, b: int | None) -> bool:
    """Whether two fingerprints may be of one term. Machines round differently."""
    return a is None or b is None or abs(a - b) <= 1


def checksum(values: pl.Expr) -> pl.Expr:
    """Every row counts in its own way, and huge values do not drown the others."""
    values = values.cast(pl.Float64)
    compressed = values.arcsinh().fill_nan(-3.1).clip(-750.0, 750.0).fill_null(-2.7)
    position = pl.int_range(pl.len())
    return (compressed * (10_000 + position * 7919 % _PRIME)).sum().round().cast(pl.Int64)


@functools.cache
def probe_rows() -> pl.DataFrame:
    """`actual`, `predicted` and `weight`, on which a threshold of three digits makes a difference.

    The blocks hold unrelated values, round errors of each sign, and probabilities. The last rows
    are hits, zeros, negative actuals, nulls and bad weights.
    """
    block, whole = _ROW // _BLOCK, _round_number(11).ceil()
    is_odd_row = _ROW >= 3 * _BLOCK + 2200
    actual = (
        pl.when(block == 0).then(_round_number(11))
        .when(block < 3).then(whole)
        .when(is_odd_row).then(_ROW % 7 - 3)
        .otherwise(_ROW % 2)
    )  # fmt: skip
    predicted = (
        pl.when(block == 0).then(_round_number(4001))
        .when(block < 3).then(whole + (3 - 2 * block) * _round_number(4001))
        .when(is_odd_row).then(_ROW % 11 / 2 - 2)
        .otherwise(_divided(_PLACE // 2 % 1001, pl.lit(3)))
    )  # fmt: skip
    weight = pl.when(is_odd_row).then(_ROW % 13 - 1).otherwise(_ROW % 5 / 2 + 0.25)
    return pl.select(row=pl.int_range(3 * _BLOCK + 3300)).with_columns(
        actual=pl.when(~is_odd_row | (_ROW % 17 != 0)).then(actual),
        predicted=pl.when(~is_odd_row | (_ROW % 19 != 0)).then(predicted),
        weight=pl.when(~is_odd_row | (_ROW % 23 != 0)).then(weight),
    )


def further_column(label: str) -> pl.Expr:
    """Probe values for a metric's own column, which depend on its name alone."""
    seed = zlib.crc32(label.encode())
    dirty = pl.when(_ROW % 29 != 0).then((_ROW + seed) % 31 - 2.0)
    # The first segment has one value, as a model's size must.
    return (
        pl.when(SEGMENT == 0).then(seed % 7 + 1.0)
        .when(_ROW < 3 * _BLOCK + 2200).then(_round_number(seed % _BLOCK + 1))
        .otherwise(dirty)
    )  # fmt: skip


def of_input(source: pl.Expr, schema: pl.Schema) -> InputPrint:
    """Describe how an input is computed from the user's columns, whatever they are called."""
    if source.meta.is_column_selection():
        return InputPrint(fingerprint=_of_plain_column(), texts=[])
    nodes = list(subexpressions(source, schema))
    names = sorted({name for node in nodes for name in node.meta.root_names()})
    texts = sorted(set(_texts_in(node for node in nodes if node.meta.is_literal())))
    try:
        columns = {name: _user_column(i, schema[name], texts) for i, name in enumerate(names)}
        rows = probe_rows().select("row").with_columns(**columns)
        return InputPrint(fingerprint=_checksum_on(rows, source), texts=texts)
    except Exception:  # a lookup or a user's function may refuse values that it has never seen
        return InputPrint(fingerprint=-1, texts=[*texts, *names])


@functools.cache
def _of_plain_column() -> int:
    return _checksum_on(probe_rows(), _user_column(0, pl.Float64(), []))


def _checksum_on(rows: pl.DataFrame, values: pl.Expr) -> int:
    return int(rows.with_columns(value=values).select(checksum(pl.col("value"))).item())


def _user_column(position: int, dtype: pl.DataType, texts: list[str]) -> pl.Expr:
    step = 11 + 1000 * position
    if is_text(dtype):  # the expression's own texts, so that each of its branches is taken
        labels = pl.lit(pl.Series([*texts, "0", "1", "2"]))
        return labels.gather(_ROW // (position + 1) % (len(texts) + 3)).cast(dtype, strict=False)
    if dtype == pl.Boolean:
        return _shuffled(step) % 2 == 0
    if dtype in (pl.Date, pl.Datetime):
        return (_shuffled(step) * 3).cast(pl.Date).cast(dtype)
    number = pl.when(_ROW % 29 != 0).then(_round_number(step) * (_ROW // _BLOCK - 1).clip(-1, 1))
    # Numbers are all probed as floats, so that a change of their type is no change of meaning.
    return number if is_numeric(dtype) else number.cast(pl.Int64).cast(dtype, strict=False)


def _texts_in(literals: Iterable[pl.Expr]) -> Iterable[str]:
    for literal in literals:
        values = pl.select(literal).to_series()
        values = values.explode() if values.dtype == pl.List else values
        if is_text(values.dtype):
            yield from values.drop_nulls().to_list()


def _shuffled(step: int) -> pl.Expr:
    """The numbers from 0 to `_BLOCK` − 1 in each block, in an order that `step` picks."""
    return (_PLACE + 1) * step % _PRIME - 1


def _round_number(step: int) -> pl.Expr:
    """Each number of three significant digits from 0.0001 to 9,990,000."""
    index = _shuffled(step)
    return _divided((100 + index % 900) * 10_000, 10 - index // 900)


def _divided(whole: pl.Expr, digits: pl.Expr) -> pl.Expr:
    """The float nearest to whole / 10^digits. Parsing is exact on every machine."""
    return pl.format("{}e-{}", whole, digits).cast(pl.Float64)
