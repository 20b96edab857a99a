"""From the search's arrays to the frames of its result."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_regmetrics.selection.arrays import Floats, Integers, Mask
from polars_regmetrics.selection.criterion import SCORES, Criterion
from polars_regmetrics.selection.design import Design
from polars_regmetrics.selection.greedy import Models
from polars_regmetrics.selection.model import LinearModel
from polars_regmetrics.selection.reader import Reader
from polars_regmetrics.selection.scorer import Coefficients
from polars_regmetrics.selection.screening import Screening
from polars_regmetrics.selection.terms import Term

INTERCEPT = "(intercept)"
COLUMNS = (
    *("step", "action", "term", "features", "n_features", "count", "n_missing", *SCORES),
    *("note", "level", "estimate", "cv_rmse", "cv_r2", "cv_deviance", "chosen", "n_folds"),
)


class Results:
    def __init__(
        self,
        reader: Reader,
        design: Design,
        criterion: Criterion,
        keys: Sequence[str],
    ) -> None:
        terms = reader.roles.terms
        self._reader, self._design, self._criterion, self._terms = reader, design, criterion, terms
        self._names = pl.Series([term.name for term in terms], dtype=pl.String)
        self._keys = pl.DataFrame()
        self._place = np.zeros(1, dtype=np.int64)
        if reader.segments is not None:
            known = reader.segments.known
            self._keys = known.drop("code").rename(dict(zip(known.columns, keys, strict=False)))
            self._place = np.argsort(known.sort(known.columns, nulls_last=True)["code"].to_numpy())

    def steps(self, path: Models) -> pl.DataFrame:
        """The path of a stepwise search, which must be sorted by segment."""
        is_start = np.diff(path.segments, prepend=-1) != 0
        model, term = np.nonzero(
            (path.terms != np.roll(path.terms, 1, axis=0)) & ~is_start[:, None]
        )
        action = np.full(len(is_start), "start")
        action[model] = np.where(path.terms[model, term], "add", "drop")
        moved = pl.repeat(None, len(action), dtype=pl.String, eager=True).scatter(
            model, self._names[term]
        )
        return self._path(path, pl.Series(action, dtype=pl.String), moved)

    def sizes(self, best: Models) -> pl.DataFrame:
        """The path of an exhaustive search."""
        features = self._features(best.terms)
        action = pl.repeat("best", len(features), eager=True)
        return self._path(best, action, features.list.join(" + "), features)

    def selected(self, chosen: Models, screening: Screening, more: pl.DataFrame) -> pl.DataFrame:
        """`more` has further scores for each segment."""
        reader, scores = self._reader, self._criterion.scores
        found = self._criterion.table(chosen.segments, chosen.rank, chosen.deviance).with_columns(
            self._features(chosen.terms), segment=chosen.segments
        )
        everyone = np.arange(len(reader.count))
        notes = [
            "; ".join(screening.notes[s]) if s in screening.notes else None
            for s in everyone.tolist()
        ]
        table = (
            pl.DataFrame(
                {"segment": everyone, "count": reader.count, "n_missing": reader.n_missing}
            )
            .with_columns(
                *more,
                is_invalid=screening.is_invalid[everyone],
                note=pl.Series(notes, dtype=pl.String),
            )
            .join(found, on="segment", how="left", maintain_order="left")
            .with_columns(
                pl.when("is_invalid")
                .then(math.nan)
                .otherwise(pl.col(*scores, *more.columns))
                .name.keep()
            )
            .select("features", "n_features", "count", "n_missing", *scores, *more.columns, "note")
        )
        return self._keyed(everyone, table)

    def stability(self, times: Integers, n_folds: Integers) -> pl.DataFrame:
        segments, terms = (index.ravel() for index in np.indices(times.shape))
        table = {"term": self._names[terms], "chosen": times.ravel(), "n_folds": n_folds[segments]}
        return self._keyed(segments, pl.DataFrame(table))

    def model(
        self, chosen: Models, coefficients: Coefficients, keys: Sequence[pl.Expr]
    ) -> tuple[LinearModel, pl.DataFrame]:
        """The chosen models, and the table of their coefficients."""
        design, segments = self._design, chosen.segments
        intercepts, slopes, _ = coefficients
        effects = []
        for position in np.flatnonzero(chosen.terms.any(axis=0)).tolist():
            term, rows = self._terms[position], chosen.terms[:, position]
            own = slopes[rows, design.columns_of[position]]
            if term.is_category:
                table, reference = self._level_effects(term, segments[rows], own)
                intercepts[rows] += reference
            else:
                table = _estimates(term.name, segments[rows], own[:, 0])
            effects.append((term, table))
        unfitted = pl.repeat(None, len(self._reader.count), dtype=pl.Float64, eager=True)
        model = LinearModel(
            keys,
            self._keys,
            unfitted.scatter(segments, intercepts),
            effects,
            self._reader.family,
            self._reader.roles.offset,
        )
        named = pl.col("level").fill_null("(null)")
        shown = (own.with_columns(named) if term.is_category else own for term, own in effects)
        table = pl.concat([_estimates(INTERCEPT, segments, intercepts), *shown])
        return model, self._keyed(table["segment"].to_numpy(), table.drop("segment"))

    def _level_effects(
        self, term: Term, segments: Integers, slopes: Floats
    ) -> tuple[pl.DataFrame, Floats]:
        """The factor measures levels from the first one seen; this, from the first in order."""
        known = self._reader.levels[term.column].known
        levels = pl.DataFrame({"segment": segments}).with_row_index("row").join(known, on="segment")
        levels = levels.sort("row", term.column, nulls_last=True)
        row = levels["row"].to_numpy()
        effect = np.pad(slopes, ((0, 0), (1, 0)))[row, levels["code"].to_numpy()]
        reference = effect[levels["row"].is_first_distinct().to_numpy()]
        table = _estimates(term.name, segments[row], effect - reference[row])
        return table.with_columns(level=levels[term.column].cast(pl.String)), reference

    def _path(
        self, path: Models, action: pl.Series, term: pl.Series, *more: pl.Series
    ) -> pl.DataFrame:
        step = np.arange(len(path.segments)) - np.searchsorted(path.segments, path.segments)
        moves = pl.DataFrame({"step": step, "action": action, "term": term})
        scores = self._criterion.table(path.segments, path.rank, path.deviance)
        return self._keyed(path.segments, moves.hstack([*scores, *more]))

    def _features(self, terms: Mask) -> pl.Series:
        model, term = np.nonzero(terms)
        named = (
            pl.DataFrame({"model": model, "features": self._names[term]}).group_by("model").all()
        )
        models = pl.DataFrame({"model": np.arange(len(terms))})
        return models.join(named, on="model", how="left", maintain_order="left")[
            "features"
        ].fill_null([])

    def _keyed(self, segments: Integers, table: pl.DataFrame) -> pl.DataFrame:
        """Put the keys in front of the rows, and sort by them."""
        if not self._keys.width:
            return table
        return self._keys[segments].hstack(table)[np.argsort(self._place[segments], kind="stable")]


def _estimates(term: str, segments: Integers, estimates: Floats) -> pl.DataFrame:
    return (
        pl.DataFrame({"segment": segments, "estimate": estimates})
        .with_columns(term=pl.lit(term), level=pl.lit(None, pl.String))
        .select("segment", "term", "level", "estimate")
    )
