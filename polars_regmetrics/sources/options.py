"""The options of `scan`, which are also the command line's flags."""

import codecs
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from polars_regmetrics.checks import check_choice, check_flag, check_whole


@dataclass(frozen=True)
class Options:
    """What settles a file that is unclear. `scan` describes each."""

    no_header: bool = False
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    encoding: str | None = None
    footer: int | None = None
    sheet: str | None = None
    text: Sequence[str] = ()
    storage_options: Mapping[str, Any] | None = None
    comment: str | None = None
    quote: str = '"'
    flags: str = ""
    """How their flags begin, if they come from the command line, so that advice names a flag."""
    are_for_many: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        check_flag("no_header", self.no_header)
        if self.separator in (r"\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and len(self.separator.encode()) != 1:
            raise ValueError(f"the separator must be one ASCII character, not {self.separator!r}")
        if len(self.quote.encode()) > 1 or self.quote.isspace() or self.quote == self.separator:
            raise ValueError(f"quote must be one ASCII mark, or empty for none, not {self.quote!r}")
        if self.comment is not None and not self.comment.strip():
            raise ValueError("comment must be the text with which a comment begins, such as #")
        if self.decimal is not None:
            check_choice("decimal", self.decimal, [".", ","])
        if self.footer is not None:
            check_whole("footer", self.footer, 0)
        if self.date_format is not None and "%" not in self.date_format:
            raise ValueError(f"write the date format like %d/%m/%Y, not {self.date_format!r}")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError as error:
            raise ValueError(f"{error}; name one such as cp1252 or utf-16") from error
        if isinstance(self.text, str):
            object.__setattr__(self, "text", [self.text])

    def spelt(self, option: str, value: object) -> str:
        """An option as the user has to write it."""
        text = f"rm.scan(..., {option}={value!r})"
        if self.flags:
            flag = self.flags + option.replace("_", "-")
            text = flag if value is True else f"{flag} {shlex.quote(str(value))}"
        return f"{text} (only if that suits every file)" if self.are_for_many else text
