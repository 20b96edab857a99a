"""Predictions joined to actuals that lie elsewhere, without losing or doubling a row."""

import functools
import itertools
from collections.abc import Sequence
from typing import Literal

import polars as pl

from polars_regmetrics.checks import MissingColumnError, check_choice, check_distinct, column_hint
from polars_regmetrics.columns import as_list, column_named, is_text
from polars_regmetrics.sources import Data, is_path, rows_of
from polars_regmetrics.sources.batches import can_reread
from polars_regmetrics.sources.files import Files
from polars_regmetrics.sources.roles import Open, remembering, survive
from polars_regmetrics.sources.stacking import has_long_numbers, wider_type
from polars_regmetrics.sources.text import dates, kinds
from polars_regmetrics.sources.wanted import EVERYTHING, Wanted
from polars_regmetrics.texts import segment_name

type Unmatched = Literal["error", "keep", "drop"]

_FIRST_ROWS = 10
PREDICTED, ACTUAL = "_predicted", "_actual"
"""They tell apart two columns of one name."""


def pair(
    predictions: Data, actuals: Data, on: str | Sequence[str], *, unmatched: Unmatched = "error"
) -> pl.LazyFrame:
    """Give each prediction its actual from another file or frame.

    The result has the columns of both, and the predictions' rows in their order. A prediction
    without an actual stays, and counts as missing. The keys are read and checked at once.

    Parameters
    ----------
    predictions, actuals
        Any data that `evaluate` takes. A column that both have becomes one if they agree on it.
        Otherwise it becomes two, whose names end in `_predicted` and `_actual`.
    on
        The keys. Each may stand only once among the actuals. The text `7` matches the integer 7,
        and a date its text, but `007` does not match `7`. A null matches nothing.
    unmatched
        An actual without a prediction is an "error", since a model may have skipped hard rows.
        "keep" counts such rows as missing, and "drop" leaves them out.

    Examples
    --------
    >>> predictions = pl.DataFrame({"id": ["2", "1", "3"], "pred": [20.0, 9, 31]})
    >>> actuals = pl.DataFrame({"id": [1, 2], "y": [10.0, 22]})
    >>> rm.pair(predictions, actuals, on="id").collect().rows()
    [('2', 20.0, 22.0), ('1', 9.0, 10.0), ('3', 31.0, None)]
    """
    sides, keys = (_opening(predictions), _opening(actuals)), as_list(on)
    has_no_types = is_path(predictions) and Files.find(predictions).has_text
    open_as = functools.partial(paired, *sides, keys, unmatched, finds_numbers=has_no_types)
    return remembering(open_as, EVERYTHING)


def _opening(data: Data) -> Open:
    """A stream is read once, and then kept."""
    kept: list[pl.LazyFrame] = []

    def open_as(wanted: Wanted) -> pl.LazyFrame:
        if not kept and not can_reread(rows := rows_of(data, wanted)):
            kept.append(rows.collect().lazy())
        return kept[0] if kept else rows

    return open_as


def paired(
    predictions: Open,
    actuals: Open,
    on: Sequence[object],
    unmatched: Unmatched,
    wanted: Wanted,
    *,
    finds_numbers: bool = False,
) -> pl.LazyFrame:
    """`wanted` may name the columns of either side. With `finds_numbers`, keys may become them."""
    check_choice("unmatched", unmatched, Unmatched)
    names = [name for name in on if isinstance(name, str)]
    if not names or len(names) < len(on):
        raise TypeError("on takes the names of the keys that the predictions and the actuals share")
    check_distinct(names, "name each key once")
    numbers, labels, either = ([*role, *map(_bare_name, role)] for role in wanted[:3])
    numbers = [name for name in numbers if name not in names]
    roles = Wanted(numbers, [*names, *labels], either, wanted.rest, is_optional=True)
    left, right = predictions(roles), actuals(roles)
    own, other = left.collect_schema(), right.collect_schema()
    for name, (side, schema) in itertools.product(
        names, {"predictions": own, "actuals": other}.items()
    ):
        if name not in schema:
            raise MissingColumnError(
                f"the {side} have no key {name!r}; {column_hint(name, schema)}"
            )
    shared = [name for name in own if name in other]
    apart = [name + suffix for name in shared for suffix in (PREDICTED, ACTUAL)]
    check_distinct([*own | other, *apart], "rename that column")
    left = left.rename({name: name + PREDICTED for name in shared})
    right = right.rename({name: name + ACTUAL for name in shared})
    alike = {name: _in_one_type(name, left, right) for name in shared}
    for name in names:
        if alike[name] is None:
            raise TypeError(
                f"the key {name!r} is {own[name]} among the predictions but {other[name]} among the"
                " actuals; give both one type, or for dates in a text file a date_format"
            )
    ends = {name: both for name, both in alike.items() if both}
    left = left.with_columns(ends[name][0].alias(name) for name in names)
    right = right.with_columns(ends[name][1].alias(name) for name in names)
    keys = [*map(column_named, names)]
    own_keys, other_keys = (side.select(keys).collect() for side in (left, right))
    _check_keys(own_keys, other_keys, unmatched)
    every_key = pl.concat([own_keys, other_keys]).select(
        pl.selectors.string() if finds_numbers else []
    )
    whole = [key.name for key in every_key if survive(key.unique(), pl.Int64())]

    agreeing = [*names]
    if others := [name for name in ends if name not in names]:
        agree = (ends[name][0].eq_missing(ends[name][1]).all().alias(name) for name in others)
        agreeing += itertools.compress(
            others, left.join(right, keys).select(agree).collect().row(0)
        )
    how: Literal["full", "left"] = "full" if unmatched == "keep" else "left"
    rows = left.join(right, keys, how, coalesce=True, maintain_order="left")

    def columns(name: str) -> list[pl.Expr]:
        if name in names or name not in shared:
            return [column_named(name)]
        if name in agreeing:
            # A number of one side alone may be a placeholder for an actual that is not known.
            first, second = ends[name]
            is_number = own[name].is_numeric() or own[name] == pl.Boolean
            needs_both = is_number and name not in wanted.labels
            merged = pl.when(first == second).then(first) if needs_both else first.fill_null(second)
            return [merged.alias(name)]
        return [column_named(name + suffix) for suffix in (PREDICTED, ACTUAL)]

    return rows.select([*columns(name) for name in own | other]).cast(
        dict.fromkeys(whole, pl.Int64)
    )


def _bare_name(name: str) -> str:
    return name.removesuffix(PREDICTED).removesuffix(ACTUAL)


def _in_one_type(name: str, left: pl.LazyFrame, right: pl.LazyFrame) -> list[pl.Expr] | None:
    """The two sides' columns of this name, so that equal values are equal. None if none can be."""
    sides = [(left, name + PREDICTED), (right, name + ACTUAL)]
    types = [rows.collect_schema()[column] for rows, column in sides]
    columns = [column_named(column) for _, column in sides]
    for place, (rows, _) in enumerate(sides):
        if is_text(types[place]) and types[1 - place] in (pl.Date, pl.Datetime):
            written = rows.select(columns[place].cast(pl.String).unique()).collect().to_series()
            if (times := _as_times(written)) is None:
                return None
            columns[place] = columns[place].cast(pl.String).replace_strict(written, times)
            types[place] = times.dtype
    if types[0] != types[1] and all(getattr(dtype, "time_zone", None) for dtype in types):
        columns = [column.dt.convert_time_zone("UTC") for column in columns]
        types = [pl.Datetime(getattr(dtype, "time_unit", "us"), "UTC") for dtype in types]
    known = [dtype for dtype in types if dtype != pl.Null] or types
    if (wider := wider_type(known[0], known[-1], may_be_text=True)) is None:
        return None
    whole = (side for side, dtype in zip(sides, types, strict=True) if dtype.is_integer())
    if wider.is_float() and any(has_long_numbers(rows, column) for rows, column in whole):
        return None
    columns = [column.cast(wider) for column in columns]
    if wider != pl.String:
        return columns
    # 7.0 is the number 7, beside numbers or where every key is written so.
    return [
        column.str.replace(kinds.POINTED, "${1}")
        if not all(map(is_text, types)) or _are_pointed(rows, column)
        else column
        for column, (rows, _) in zip(columns, sides, strict=True)
    ]


def _are_pointed(rows: pl.LazyFrame, column: pl.Expr) -> bool:
    samples = (rows.head(_FIRST_ROWS), rows)
    return all(kinds.are_pointed(some.select(column).collect().to_series()) for some in samples)


def _as_times(written: pl.Series) -> pl.Series | None:
    """None unless the text has one reading."""
    readings = [
        dates.parse(written, f, kinds.time_type(written)) for f in kinds.date_forms(written, None)
    ]
    complete = [times for times in readings if times.count() == written.count()]
    return complete[0] if complete and all(map(complete[0].equals, complete)) else None


def _check_keys(own: pl.DataFrame, other: pl.DataFrame, unmatched: Unmatched) -> None:
    """Those of the predictions, and of the actuals."""
    keys = [*map(column_named, own.columns)]
    if (repeated := other.drop_nulls().filter(pl.struct(keys).is_duplicated())).height:
        raise ValueError(
            f"{repeated.height:,} actuals share their key with another, such as {_first(repeated)};"
            " keep one of each, or add the key that tells them apart"
        )
    alone = other.join(own, keys, "anti", maintain_order="left")
    if own.height and other.height and alone.height == other.height:
        raise ValueError(
            f"no key matches: the predictions have {_first(own)}, and the actuals {_first(other)};"
            " write them in one way"
        )
    if alone.height and unmatched == "error":
        raise ValueError(
            f"{alone.height:,} of the {other.height:,} actuals have no prediction, such as"
            f" {_first(alone)}; if the keys are spelt alike, set unmatched (--unmatched) to 'keep'"
            " to count them as missing, or to 'drop' to leave them out"
        )


def _first(keys: pl.DataFrame) -> str:
    values = keys.row(0, named=True).items()
    return segment_name({key: repr(v) if isinstance(v, str) else v for key, v in values})
