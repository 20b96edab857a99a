"""The columns that a call reads, and where a file has them."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple, Self

import polars as pl

from polars_regmetrics.checks import MissingColumnError, column_hint


class Wanted(NamedTuple):
    """Names by what their columns must hold. A text file has no types of its own."""

    numbers: Sequence[str] = ()
    labels: Sequence[str] = ()
    """Keys, clusters and times."""
    either: Sequence[str] = ()
    rest: bool = False
    """Whether all other columns are read too."""
    is_optional: bool = False
    """Whether a file may lack some of the names."""

    @classmethod
    def by(
        cls,
        numbers: Iterable[object] = (),
        labels: Iterable[object] = (),
        either: Iterable[object] = (),
    ) -> Self:
        """From a call's arguments. What an expression reads may be of either kind."""
        roles = [[*map(_as_name, role)] for role in (numbers, labels, either)]
        names = [[value for value in role if isinstance(value, str)] for role in roles]
        metas = [value.meta for role in roles for value in role if isinstance(value, pl.Expr)]
        names[2] += [*meta.root_names() for meta in metas]
        rest = any(
            meta.has_multiple_outputs() or not (meta.root_names() or meta.is_literal())
            for meta in metas
        )
        return cls(names[0], names[1], names[2], rest)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers, *self.labels, *self.either]))

    def without(self, names: Container[str]) -> Self:
        numbers, labels, either = ([n for n in role if n not in names] for role in self[:3])
        return self._replace(numbers=numbers, labels=labels, either=either)

    def found_in(self, header: Iterable[str]) -> int:
        present = set(map(folded, header))
        return sum(folded(name) in present for name in self.names)

    def places(self, header: Sequence[str], file: str) -> dict[str, int]:
        """Each column's place. Spacing and letter case count only to tell columns apart."""
        indexes = [(same, _index(header, same)) for same in (str, str.strip, folded)]

        def place(name: str) -> int:
            for same, index in indexes:
                match index.get(same(name), []):
                    case [only]:
                        return only
                    case [_, *others]:
                        raise ValueError(
                            f"{file} has {len(others) + 1} columns named {name!r};"
                            " rename all but one"
                        )
            hint = column_hint(name, filter(None, header))
            if name.isdigit() and "0" not in header:
                hint += "; for columns by position use --no-header, or no_header in rm.scan"
            raise MissingColumnError(f"{file} has no column {name!r}; {hint}")

        names = [n for n in self.names if not self.is_optional or folded(n) in indexes[-1][1]]
        found = {name: place(name) for name in names}
        if self.rest:  # a column without a name is a row index
            taken = set(found.values())
            found |= {n: place(n) for i, n in enumerate(header) if n and i not in taken}
        return dict(sorted(found.items(), key=lambda pair: pair[1]))


EVERYTHING = Wanted(rest=True)


def folded(name: str) -> str:
    return (
        " ".join(
            unicodedata.normalize("NFKC", name).casefold().replace("_", " ").lstrip("#").split()
        )
        or name.strip()
    )


def _as_name(value: object) -> object:
    if isinstance(value, pl.Expr) and value.meta.is_column():
        return value.meta.output_name()
    return value


def _index(header: Sequence[str], same: Callable[[str], str]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for place, name in enumerate(header):
        places[same(name)].append(place)
    return places
