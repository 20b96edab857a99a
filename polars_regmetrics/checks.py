"""Refusals that name the cause, shared by metrics, tables and the command line."""

import difflib
import importlib
import math
import numbers
from collections.abc import Collection, Iterable
from types import ModuleType
from typing import Any, TypeAliasType, get_args

import polars as pl


class MissingColumnError(ValueError, pl.exceptions.ColumnNotFoundError):
    """Bad input to us, and also what Polars raises for the same mistake."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Point to the nearest known name, or list the first few."""
    names = list(known)
    by_case = {candidate.casefold(): candidate for candidate in names}
    if close := difflib.get_close_matches(name.casefold(), by_case, n=1):
        return f"did you mean {by_case[close[0]]!r}?"
    more = ", ..." if len(names) > 12 else ""
    return f"choose from {', '.join(map(repr, names[:12]))}{more}"


def column_hint(name: str, known: Iterable[str]) -> str:
    if name in ("mae_scale", "rmse_scale"):  # which the user has not typed
        return "add it with rm.add_scales, or give the metric another scale"
    return suggestion(name, known)


def choices_of(alias: TypeAliasType) -> tuple[Any, ...]:
    """The values of a `Literal`. On the alias itself, `get_args` finds none."""
    return get_args(alias.__value__)


def check_choice(option: str, value: object, choices: Collection[str] | TypeAliasType) -> None:
    if isinstance(choices, TypeAliasType):
        choices = choices_of(choices)
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_flag(option: str, value: object) -> None:
    if value not in (True, False):
        raise ValueError(f"{option} must be True or False, not {value!r}")


def check_number(
    option: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    closed: bool = True,
) -> None:
    """Refuse anything but a number from `low` to `high`, the ends included if `closed`."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if low < number < high or (closed and number in (low, high)):
            return
    if high < math.inf:
        span = f" from {low} to {high}" if closed else f" strictly between {low} and {high}"
    elif low > -math.inf:
        span = f" of {low} or more" if closed else f" above {low} and finite"
    else:
        span = "" if closed else " that is finite"
    raise ValueError(f"{option} must be a number{span}, not {value!r}")


def check_whole(option: str, value: object, low: int, high: float = math.inf) -> None:
    if not isinstance(value, numbers.Integral):
        raise ValueError(f"{option} must be a whole number, not {value!r}")
    check_number(option, value, low, high)


def check_distinct(names: Iterable[str], advice: str) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise ValueError(f"the name {name!r} would appear twice in the result; {advice}")
        seen.add(name)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an extra, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{module} is not installed; it comes with the extra polars-regmetrics[{extra}]:"
            f" run `pip install '.[{extra}]'` in the project's folder",
            name=module,
        ) from error
