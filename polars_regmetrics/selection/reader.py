"""One pass over the rows, which leaves a small triangular factor for each search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_regmetrics.selection.arrays import Floats, Integers
from polars_regmetrics.selection.batch import Batch
from polars_regmetrics.selection.cells import Cells, Factors
from polars_regmetrics.selection.families import FAMILIES, FamilyName
from polars_regmetrics.selection.store import Store
from polars_regmetrics.selection.terms import MAX_COEFFICIENTS, Roles, Term

MAX_FOLDS = 100
MAX_OFFSET = 50
"""On the scale of a link, a larger one is an exposure whose logarithm was forgotten."""
_BATCH_ROWS = 250_000


class Codes:
    """Numbers the distinct rows of some columns, in the order in which they turn up."""

    def __init__(self, schema: pl.Schema) -> None:
        self._columns = schema.names()
        self.known = pl.DataFrame(schema=schema).with_columns(code=pl.lit(0, pl.Int64))

    def encode(self, rows: pl.DataFrame, within: str | None = None) -> Integers:
        """The rows' codes. With `within`, they start at 0 for each value of that column."""
        rows = rows.select(self._columns)
        codes = self._known_codes(rows)
        if codes.has_nulls():
            new = rows.filter(codes.is_null()).unique(maintain_order=True)
            code = pl.int_range(pl.len())
            self.known = pl.concat([self.known.drop("code"), new]).with_columns(
                code=code.over(within) if within else code
            )
            codes = self._known_codes(rows)
        return codes.to_numpy()

    def _known_codes(self, rows: pl.DataFrame) -> pl.Series:
        return rows.join(
            self.known, on=self._columns, how="left", nulls_equal=True, maintain_order="left"
        )["code"]


class Problems(NamedTuple):
    """What is searched: each segment, and then each segment without one of its folds."""

    factors: Factors
    owner: Integers
    """Its segment."""
    held: Integers
    """The cell that it leaves out, or −1."""


class Reader:
    """Attributes with a row per segment say what was wrong with its rows.

    Attributes
    ----------
    is_binary
        Whether every actual so far has been 0 or 1.
    family
        Unless it was given, "binomial" for as long as the actual is binary.
    batches
        The rows, if the family needs them again.
    indicators
        For each category, the factor's column for its second level, its third, and so on.
    is_invalid, n_nulls
        With a column for each of `checked`, and of `required`.
    """

    def __init__(
        self,
        rows: pl.LazyFrame,
        keys: Sequence[str],
        roles: Roles,
        family: FamilyName | None,
        *,
        nulls_are_levels: bool,
    ) -> None:
        schema, self.roles, self._given_family = rows.collect_schema(), roles, family
        self.family: FamilyName = family or "binomial"
        self.is_binary = True
        self.numbers = [*(term for term in roles.terms if not term.is_category), roles.actual]
        self.categories = [term for term in roles.terms if term.is_category]
        self.checked = [*self.numbers, *filter(None, [roles.offset, roles.weight])]
        self.required = [*self.checked, *([] if nulls_are_levels else self.categories)]
        self.required += [roles.folds] if isinstance(roles.folds, Term) else []
        self.segments = Codes(pl.Schema({key: schema[key] for key in keys})) if keys else None
        self.levels = {
            term.column: _within_segments(term.column, schema) for term in self.categories
        }
        self._fold = roles.folds.column if isinstance(roles.folds, Term) else "fold"
        self._folds = _within_segments(self._fold, pl.Schema({"fold": pl.Int64(), **schema}))
        self.indicators: list[list[int]] = [[] for _ in self.categories]
        self.cells, self.batches = Cells(len(self.numbers)), Store[Batch]()
        self.is_invalid = np.zeros((0, len(self.checked)), dtype=bool)
        self.n_nulls = np.zeros((0, len(self.required)), dtype=np.int64)
        self.count, self.n_missing = np.zeros((2, 0), dtype=np.int64)
        self._grow(0 if keys else 1)
        for batch in rows.collect_batches(chunk_size=_BATCH_ROWS):
            self._read(batch)
        if family is None and not self.count.any():
            self.family = "gaussian"

    def problems(self) -> Problems:
        segments, factors = np.arange(len(self.count)), self.cells.factors
        if self.roles.folds is None or not len(segments):
            return Problems(factors, segments, np.full(len(segments), -1))
        cells = self._folds.known.with_columns(place=pl.int_range(pl.len()).over("segment"))
        owner, place = cells["segment"].to_numpy(), cells["place"].to_numpy()
        members = np.full((len(segments), place.max(initial=0) + 1), -1)
        members[owner, place] = held = np.arange(len(owner))
        others = np.where(members[owner] == held[:, None], -1, members[owner])
        united = factors.united(np.concatenate([members, others]))
        return Problems(
            united, np.append(segments, owner), np.append(np.full(len(segments), -1), held)
        )

    def _read(self, rows: pl.DataFrame) -> None:
        if self.segments is None:
            segment = np.zeros(rows.height, dtype=np.int64)
        else:
            segment = self.segments.encode(rows)
            self._grow(self.segments.known.height)
        rows = self._that_count(rows, segment)
        if rows.is_empty():
            return
        segment = rows["segment"].to_numpy()
        codes = [levels.encode(rows, within="segment") for levels in self.levels.values()]
        cell = segment if self.roles.folds is None else self._cells_of(rows)
        self.count += np.bincount(segment, minlength=len(self.count))
        self._add_indicators(codes)

        actual = rows[self.roles.actual.column].to_numpy()
        self.is_binary &= not (np.isfinite(actual) & (actual != 0) & (actual != 1)).any()
        if self._given_family is None and not self.is_binary:
            self.family, self.batches = "gaussian", Store()
        values = [self._valid(rows, segment, position) for position in range(len(self.checked))]
        weight = values.pop() if self.roles.weight else np.ones(rows.height)
        offset = values.pop() if self.roles.offset else None
        batch = Batch(segment, cell, values[:-1], codes, values[-1], offset, weight)
        self.cells.add(batch, self.indicators, is_weighted=self.roles.weight is not None)
        if self.family != "gaussian":
            self.batches.append(batch, batch.n_bytes)

    def _that_count(self, rows: pl.DataFrame, segment: Integers) -> pl.DataFrame:
        size, is_lost = len(self.count), np.zeros(rows.height, dtype=bool)
        for position, term in enumerate(self.required):
            if rows[term.column].has_nulls():
                is_null = rows[term.column].is_null().to_numpy()
                self.n_nulls[:, position] += np.bincount(segment[is_null], minlength=size)
                is_lost |= is_null
        self.n_missing += np.bincount(segment[is_lost], minlength=size)
        if self.roles.weight:
            is_lost |= rows[self.roles.weight.column].to_numpy() == 0
        rows = rows.with_columns(segment=segment)
        return rows.filter(~is_lost) if is_lost.any() else rows

    def _cells_of(self, rows: pl.DataFrame) -> Integers:
        if isinstance(n_folds := self.roles.folds, int):
            # Each run of so many rows of a segment is dealt out, from a fold that varies.
            earlier = pl.lit(pl.Series(self.count)).gather("segment")
            place = earlier + pl.int_range(pl.len()).over("segment")
            start = ((place // n_folds) ** 2 % 1_000_003 * 7919) // 997
            rows = rows.select("segment", fold=(place + start) % n_folds)
        cells = self._folds.encode(rows)
        if self._folds.known[self._fold].n_unique() > MAX_FOLDS:
            raise ValueError(f"there are over {MAX_FOLDS} folds; group them into fewer")
        self.cells.grow(self._folds.known.height)
        return cells

    def _valid(self, rows: pl.DataFrame, segment: Integers, position: int) -> Floats:
        """A column's values. An invalid one marks its segment, and is replaced to do no harm."""
        term = self.checked[position]
        values: Floats = rows[term.column].to_numpy()
        valid = np.isfinite(values)
        if term is self.roles.weight:
            valid &= values > 0
        elif term is self.roles.actual and (family := FAMILIES.get(self._given_family or "")):
            valid &= (values >= 0) & (values <= family.greatest)
        elif term is self.roles.offset and self.family != "gaussian":
            valid &= np.abs(values) <= MAX_OFFSET
        if valid.all():
            return values
        self.is_invalid[segment[~valid], position] = True
        return np.where(valid, values, 1.0)

    def _add_indicators(self, codes: list[Integers]) -> None:
        sizes = [max(len(own), int(c.max())) for own, c in zip(self.indicators, codes, strict=True)]
        if sizes and len(self.numbers) + sum(sizes) > MAX_COEFFICIENTS:
            raise ValueError(
                f"the full model has over {MAX_COEFFICIENTS:,} coefficients:"
                f" {self.categories[np.argmax(sizes)].name!r} has at least {max(sizes) + 1:,}"
                " levels; leave it out of features, or group its levels"
            )
        width = self.cells.width
        for columns, size in zip(self.indicators, sizes, strict=True):
            added = range(width, width + size - len(columns))
            columns.extend(added)
            width = added.stop
        self.cells.grow(len(self.cells.factors.factor), width)

    def _grow(self, n_segments: int) -> None:
        if self.roles.folds is None:
            self.cells.grow(n_segments)
        if more := n_segments - len(self.count):
            below = ((0, more), (0, 0))
            self.is_invalid = np.pad(self.is_invalid, below)
            self.n_nulls = np.pad(self.n_nulls, below)
            self.count, self.n_missing = np.pad([self.count, self.n_missing], ((0, 0), (0, more)))


def _within_segments(column: str, schema: pl.Schema) -> Codes:
    return Codes(pl.Schema({"segment": pl.Int64(), column: schema[column]}))
