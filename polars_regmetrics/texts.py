"""Values as text for people. What a user wrote stays text."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

_MARKUP = re.compile(r"[\\|`*\[\]<>~&$!]|(?<![^\W_])_|_(?![^\W_])")
# Controls, line separators, the marks that reverse the direction of text, and two that XML forbids.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def harmless(text: str, keep: str = "") -> str:
    """The text with its control characters spelt out."""
    return _UNSAFE.sub(lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], text)


def shown(value: object, digits: int | None = 3) -> str:
    """A number is rounded to so many significant digits, but never within its whole part."""
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if not isinstance(value, float):
        return "null" if value is None else str(value)
    if math.isnan(value):
        return "NaN"
    if digits is None:
        return str(value)
    return format(value, ".0f" if 10 ** (digits - 1) <= abs(value) < 1e12 else f".{digits}g")


def segment_name(keys: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={'null' if value is None else value}" for key, value in keys.items())


def in_markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", harmless(text))


def markdown_table(
    header: Sequence[str], to_right: Sequence[bool], rows: Iterable[Iterable[str]]
) -> Iterator[str]:
    for cells in (header, ("--:" if right else "---" for right in to_right), *rows):
        yield "| " + " | ".join(map(in_markdown, cells)) + " |\n"
