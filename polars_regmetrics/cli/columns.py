"""Matching the names that a user typed with those in a file."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from polars_regmetrics.checks import suggestion


class Wanted(NamedTuple):
    """The columns that a command reads, by what they must hold."""

    numbers: Sequence[str] = ()
    keys: Sequence[str] = ()
    either: Sequence[str] = ()
    rest: bool = False
    """Whether all other columns are read too, as numbers or text."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers, *self.keys, *self.either]))

    def found_in(self, header: Sequence[str]) -> int:
        present = set(map(folded, header))
        return sum(folded(name) in present for name in self.names)

    def positions(self, header: Sequence[str], file: str) -> dict[str, int]:
        """Each wanted column's place. Spacing and letter case count only to tell columns apart."""
        found = {name: _position(name, header, file) for name in self.names}
        if self.rest:  # a column without a name is a row index
            others = (
                n.strip() for i, n in enumerate(header) if n.strip() and i not in found.values()
            )
            found |= {name: _position(name, header, file) for name in list(others)}
        return dict(sorted(found.items(), key=lambda pair: pair[1]))


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _position(name: str, header: Sequence[str], file: str) -> int:
    for same in (str, str.strip, folded):
        places = [place for place, candidate in enumerate(header) if same(candidate) == same(name)]
        if len(places) > 1:
            raise ValueError(f"{file} has {len(places)} columns named {name!r}; rename all but one")
        if places:
            return places[0]
    by_position = (
        "; for columns by position add --no-header" if name.isdigit() and "0" not in header else ""
    )
    raise ValueError(f"{file} has no column {name!r}; {suggestion(name, header)}{by_position}")
