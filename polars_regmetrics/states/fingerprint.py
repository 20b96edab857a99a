"""A number that tells one term from another: a checksum of its values on fixed rows.

Polars' text for an expression changes between releases, and differs for equal formulas. Values do
neither. Stored states depend on every number in this file, so none of them may ever change.
"""

import functools
import math
import zlib
from collections.abc import Iterable
from typing import TypedDict

import polars as pl

from polars_regmetrics.columns import is_numeric, is_text, subexpressions

_BLOCK = 9900
_PRIME = 9901
_ROW = pl.col("row")
_PLACE, _PART = _ROW % _BLOCK, _ROW // _BLOCK
_IS_DIRTY = _ROW >= 4 * _BLOCK + 2200
_SENTINELS = [10.0**digits - 1 for digits in range(4, 13)] + [2.0**15, 2.0**31 - 1, 2.0**31]
SEGMENT = _ROW // 1100


class InputPrint(TypedDict):
    """How an input is computed: the columns and the texts in its expression, and its values."""

    columns: list[str]
    texts: list[str]
    fingerprint: int | None


def same(a: int | None, b: int | None) -> bool:
    """Whether two fingerprints may be of one term. Machines round differently."""
    return a is None or b is None or abs(a - b) <= 1


def checksum(values: pl.Expr) -> pl.Expr:
    """Every row counts in its own way, and huge values do not drown the others."""
    compressed = values.cast(pl.Float64).arcsinh().fill_nan(-3.1).clip(-750, 750).fill_null(-2.7)
    position = pl.int_range(pl.len())
    return (compressed * (10_000 + position * 7919 % _PRIME)).sum().round().cast(pl.Int64)


@functools.cache
def probe_rows() -> pl.DataFrame:
    """`actual`, `predicted` and `weight`, on which a round threshold makes a difference.

    The parts hold unrelated values, round errors of each sign, and values of any magnitude. Then
    come probabilities, and last hits, zeros, negative actuals, nulls and bad weights.
    """
    whole = _round_number(11).ceil()
    actual = (
        pl.when(_PART == 0).then(_round_number(11))
        .when(_PART < 3).then(whole)
        .when(_PART == 3).then(_any_magnitude(11))
        .when(_IS_DIRTY).then(_ROW % 7 - 3)
        .otherwise(_ROW % 2)
    )  # fmt: skip
    predicted = (
        pl.when(_PART == 0).then(_round_number(4001))
        .when(_PART < 3).then(whole + (3 - 2 * _PART) * _round_number(4001))
        .when(_PART == 3).then(_ROW % 3)
        .when(_IS_DIRTY).then(_ROW % 11 / 2 - 2)
        .otherwise(_decimal(_PLACE // 2 % 1001, pl.lit(-3)))
    )  # fmt: skip
    weight = pl.when(_IS_DIRTY).then(_ROW % 13 - 1).otherwise(_ROW % 5 / 2 + 0.25)
    return pl.select(row=pl.int_range(4 * _BLOCK + 3300)).with_columns(
        actual=pl.when(~_IS_DIRTY | (_ROW % 17 != 0)).then(actual),
        predicted=pl.when(~_IS_DIRTY | (_ROW % 19 != 0)).then(predicted),
        weight=pl.when(~_IS_DIRTY | (_ROW % 23 != 0)).then(weight),
    )


def further_column(label: str) -> pl.Expr:
    """Probe values for a metric's own column, which depend on its name alone."""
    seed = zlib.crc32(label.encode())
    # The first segment has one value, as a model's size must.
    return (
        pl.when(SEGMENT == 0).then(seed % 7 + 1.0)
        .when(~_IS_DIRTY).then(_round_number(seed % _BLOCK + 1))
        .when(_ROW % 29 != 0).then((_ROW + seed) % 31 - 2.0)
    )  # fmt: skip


def of_input(source: pl.Expr, schema: pl.Schema, *, is_key: bool = False) -> InputPrint:
    """Describe an input. Of a key, only the way in which it groups and orders rows counts."""
    nodes = list(subexpressions(source, schema))
    names = sorted({*node.meta.root_names() for node in nodes})
    texts = sorted(set(_texts_in(node for node in nodes if node.meta.is_literal())))
    if source.meta.is_column_selection():
        return InputPrint(columns=names, texts=texts, fingerprint=_of_plain_column())
    values = pl.col("value").cast(pl.String).rank("dense") if is_key else pl.col("value")
    columns = {name: _user_column(i, schema[name], texts) for i, name in enumerate(names)}
    try:
        rows = probe_rows().select("row").with_columns(**columns).with_columns(value=source)
        found = rows.select(checksum(values)).item()
    except Exception:  # a lookup or a user's function may refuse values that it has never seen
        found = -1
    return InputPrint(columns=names, texts=texts, fingerprint=found)


@functools.cache
def _of_plain_column() -> int:
    return int(probe_rows().select(checksum(_user_column(0, pl.Float64(), []))).item())


def _user_column(position: int, dtype: pl.DataType, texts: list[str]) -> pl.Expr:
    step = 11 + 1000 * position
    if is_text(dtype):  # the expression's own texts, so that each of its branches is taken
        labels = pl.lit(pl.Series([*texts, "0", "1", "2"]))
        return labels.gather(_shuffled(step) % (len(texts) + 3)).cast(dtype, strict=False)
    if dtype == pl.Boolean:
        return _shuffled(step) % 2 == 0
    if dtype in (pl.Date, pl.Datetime):
        minutes = (_shuffled(step) + _PART * _BLOCK) * 769
        return (minutes * 60_000).cast(pl.Datetime("ms")).cast(dtype)
    number = (
        pl.when(_PART < 2).then(_round_number(step) * (1 - 2 * _PART))
        .when(_PART == 2).then(_shuffled(step))
        .when(_PART == 3).then(_any_magnitude(step))
        .otherwise(_one_of([None, math.nan, math.inf, -math.inf, 0.0], _shuffled(step)))
    )  # fmt: skip
    # Numbers are all probed as floats, so that a change of their type is no change of meaning.
    return number if is_numeric(dtype) else _shuffled(step).cast(dtype, strict=False)


def _texts_in(literals: Iterable[pl.Expr]) -> Iterable[str]:
    for literal in literals:
        values = pl.select(literal).to_series()
        values = values.explode() if values.dtype == pl.List else values
        if is_text(values.dtype):
            yield from values.drop_nulls().to_list()


def _shuffled(step: int) -> pl.Expr:
    """The numbers from 0 to `_BLOCK` − 1 in each part, in an order that `step` picks."""
    return (_PLACE + 1) * step % _PRIME - 1


def _round_number(step: int) -> pl.Expr:
    """Each number of three significant digits from 0.0001 to 9,990,000."""
    index = _shuffled(step)
    return _decimal(100 + index % 900, index // 900 - 6)


def _any_magnitude(step: int) -> pl.Expr:
    """Each number of two significant digits from 10⁻¹⁴ to 10⁴⁰, and common codes for "missing"."""
    index, sign = _shuffled(step) // 2, 1 - 2 * (_shuffled(step) % 2)
    size = _decimal(10 + index % 90, index // 90 - 15)
    return sign * pl.when(index < 54 * 90).then(size).otherwise(_one_of(_SENTINELS, index))


def _one_of(values: Iterable[float | None], index: pl.Expr) -> pl.Expr:
    series = pl.Series(list(values), dtype=pl.Float64)
    return pl.lit(series).gather(index % len(series))


def _decimal(digits: pl.Expr, exponent: pl.Expr) -> pl.Expr:
    """The float nearest to digits × 10^exponent. Parsing is exact on every machine."""
    return pl.format("{}e{}", digits, exponent).cast(pl.Float64)
