"""The columns that begin a table: its keys, the level of a total, and the model."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from polars_regmetrics.columns import column_named
from polars_regmetrics.engine.frames import MODEL, sort_by

LEVEL = "level"


class Labels(NamedTuple):
    keys: dict[str, str]
    """The user's name for each key, by its private name."""
    models: list[str]
    several: bool
    """Whether the table has a column `model`."""

    def columns(self, totals: bool = False) -> list[pl.Expr]:
        keys = [pl.col(private).alias(name) for private, name in self.keys.items()]
        level = [pl.col(LEVEL)] if totals else []
        return [*keys, *level, *([label(self.models).alias("model")] if self.several else [])]

    def key_sets(self, totals: bool) -> list[list[str]]:
        """All the keys, and with `totals` each shorter prefix of them."""
        keys = list(self.keys)
        return [keys[:length] for length in range(len(keys), -1, -1)] if totals else [keys]

    def stack(self, levels: Sequence[pl.LazyFrame], then: Sequence[str] = ()) -> pl.LazyFrame:
        """One sorted frame from those of `key_sets`, with the number of keys in force."""
        keys = list(self.keys)
        numbered = [
            frame.with_columns(pl.lit(len(keys) - dropped, pl.Int64).alias(LEVEL))
            for dropped, frame in enumerate(levels)
        ]
        then = [*([MODEL] if len(self.models) > 1 else []), *then]
        if len(levels) == 1:
            return sort_by(numbered[0], [*keys, *then])
        # A total comes after its parts, the part with a null key included.
        order = [part for i, key in enumerate(keys) for part in (pl.col(LEVEL) <= i, pl.col(key))]
        return pl.concat(numbered, how="diagonal").sort([*order, *then], nulls_last=True)

    def table(
        self, levels: Sequence[pl.LazyFrame], names: Iterable[str], totals: bool = False
    ) -> pl.LazyFrame:
        """The finished table, in which the `outputs` of each level get their names."""
        named = [pl.col(output(position)).alias(name) for position, name in enumerate(names)]
        return self.stack(levels).select(*self.columns(totals), *named)


def has_totals(table: pl.DataFrame, keys: Sequence[str]) -> bool:
    """Whether the column after the keys marks totals. A user's may be named `level` too."""
    if table.columns[len(keys) :][:1] != [LEVEL] or (level := table[LEVEL]).dtype != pl.Int64:
        return False
    are_null = (table[key].filter(level <= place).is_null().all() for place, key in enumerate(keys))
    return (level.min(), level.max()) == (0, len(keys)) and all(are_null)


def in_natural_order(table: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """A finished table, sorted so that in a key that is all numbers "2" comes before "10"."""
    texts = [table[key] for key in keys if table.schema[key] == pl.String]
    numbers = {text.name: text.cast(pl.Float64, strict=False) for text in texts}
    numbers = {key: n for key, n in numbers.items() if n.count() == table[key].count() > 0}
    if not numbers:
        return table
    has_levels = has_totals(table, keys)
    order: list[pl.Expr] = []
    for position, key in enumerate(keys):
        order += [pl.col(LEVEL) <= position] if has_levels else []
        order += [*([pl.lit(numbers[key])] if key in numbers else []), column_named(key)]
    return table.sort(order, nulls_last=True, maintain_order=True)


def outputs(columns: Iterable[pl.Expr]) -> dict[str, pl.Expr]:
    """A table's columns under private names, so that a metric may have any name."""
    return {output(position): column for position, column in enumerate(columns)}


def output(position: int) -> str:
    return f"output {position}"


def label(names: Iterable[str]) -> pl.Expr:
    """For each row of a long table, the name that belongs to its model's number."""
    return pl.col(MODEL).replace_strict(dict(enumerate(names)), return_dtype=pl.String)
