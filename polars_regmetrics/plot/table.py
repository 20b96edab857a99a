"""A table as a chart needs it: labelled segments, and only as many as stay legible.

Charts refer to fields of our own, so no column name of the user's is ever read as a field path.
"""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from polars_regmetrics.checks import check_whole
from polars_regmetrics.columns import is_text
from polars_regmetrics.engine.labels import LEVEL, has_totals
from polars_regmetrics.formula.metric import find
from polars_regmetrics.formula.traits import Direction

type Chart = alt.LayerChart | alt.FacetChart

# Okabe and Ito's colours, which stay apart under every kind of colour blindness.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999"]
VERDICTS = frozendict(
    {"better": PALETTE[0], "worse": PALETTE[5], "unclear": PALETTE[7], "no test": "#D0D0D0"}
)
_RESERVED = r"^(constructor|toString|toLocaleString|valueOf|hasOwnProperty|isPrototypeOf|"
_RESERVED += r"propertyIsEnumerable|__\w+__)$"
SEGMENT, MODEL = pl.col("segment"), pl.col("model")


class Table:
    """One of our tables. Its keys are the columns before `first`, bar `level` and `model`."""

    def __init__(
        self, table: pl.DataFrame | pl.LazyFrame, maker: str, first: str, needed: Sequence[str] = ()
    ) -> None:
        self.source = table.lazy().collect()
        for name in (first, *needed):
            if name not in self.source.columns:
                raise ValueError(f"this chart takes a table of {maker}; it has no column {name!r}")
        self.keys = self.source.columns[: self.source.columns.index(first)]
        self.has_models = "model" in self.keys
        if self.has_models:
            self.keys.remove("model")
        self.has_totals = self.keys[-1:] == [LEVEL] and has_totals(self.source, self.keys[:-1])
        if self.has_totals:
            self.keys.pop()
        self.notes: list[str] = []

    @property
    def labels(self) -> list[str]:
        """The columns that tell its curves apart."""
        return [*self.keys, "model"] if self.has_models else self.keys

    def rows(self, keys: Sequence[str] | None = None, **fields: str) -> pl.DataFrame:
        """The columns under the given field names, with `segment` and `model` as text."""
        source = self.source
        level = (
            source["level"]
            if self.has_totals
            else pl.repeat(len(self.keys), source.height, eager=True)
        )
        parts = [
            pl.when(level > self.keys.index(key))
            .then(_as_text(source[key]))
            .otherwise(pl.lit("(all)"))
            for key in (self.keys if keys is None else keys)
        ]
        return pl.DataFrame({field: source[name] for field, name in fields.items()}).with_columns(
            segment=label(pl.concat_str(parts, separator=" / ")) if parts else pl.lit("all rows"),
            model=label(pl.lit(source["model"].cast(pl.String))) if self.has_models else pl.lit(""),
            is_total=level < len(self.keys),
        )

    def worst(
        self, rows: pl.DataFrame, badness: pl.Expr | None, limit: int
    ) -> tuple[pl.DataFrame, list[str]]:
        """The rows of the `limit` worst segments, and those segments in the order to draw them.

        That is worst first and totals last, unless a key has an order or `badness` is not known.
        """
        check_whole("limit", limit, 1)
        ranked = rows.group_by("segment", maintain_order=True).agg(
            pl.col("is_total").first(), badness=pl.lit(0) if badness is None else badness
        )
        ranked = ranked.with_row_index("place")
        ranked = ranked.sort("badness", descending=True, nulls_last=True, maintain_order=True)
        parts, totals = ranked.remove("is_total"), ranked.filter("is_total")
        if parts.height > limit:
            which = "first" if badness is None else "worst"
            self.notes.append(f"The {which} {limit} of {parts.height:,} segments")
        shown = pl.concat([parts.head(limit), totals.head(limit).sort("place")])
        if any(_has_order(self.source[key]) for key in self.keys):
            shown = shown.sort("place")
        numbers = _as_numbers(shown["segment"].replace(["(null)", "(all)"], None))
        if numbers is not None:
            shown = shown.sort(numbers, nulls_last=True, maintain_order=True)
        return rows.filter(SEGMENT.is_in(shown["segment"].implode())), shown["segment"].to_list()

    def count_undrawable(self, values: pl.Series, what: str = "value") -> None:
        odd = values.filter(~values.cast(pl.Float64).is_finite().fill_null(False))
        kinds = pl.select(undrawable(pl.lit(odd))).to_series()
        for kind, n in sorted(kinds.value_counts().rows()):
            self.notes.append(f"{n:,} {what}{' is' if n == 1 else 's are'} {kind}")

    def colour(self, rows: pl.DataFrame, field: str = "model", title: str = "model") -> alt.Color:
        names = rows[field].unique(maintain_order=True).to_list()
        legend = None if names in ([""], []) else alt.Legend(title=title, symbolOpacity=1)
        return alt.Color(f"{field}:N", scale=alt.Scale(domain=names, range=PALETTE), legend=legend)

    def title(self, text: str) -> alt.TitleParams:
        by = f" by {' / '.join(self.keys)}" if self.keys else ""
        return alt.TitleParams(text + by, subtitle=self.notes, anchor="start")

    def tooltips(self, **formats: str) -> list[alt.Tooltip]:
        labels = ["segment", "model"] if self.has_models else ["segment"]
        return [
            alt.Tooltip(f"{name}:Q", format=form) if form else alt.Tooltip(f"{name}:N")
            for name, form in (dict.fromkeys(labels, "") | formats).items()
        ]


def _as_text(key: pl.Series) -> pl.Series:
    """As Python writes each value, which is briefer for times than Polars' way."""
    if is_text(key.dtype) or key.dtype.is_integer():
        return key.cast(pl.String).fill_null("(null)")
    return pl.Series(["(null)" if value is None else str(value) for value in key], dtype=pl.String)


def _as_numbers(key: pl.Series) -> pl.Series | None:
    """The numbers in text such as "10", and the lower ends of bins such as "(5, 10]"."""
    if key.dtype not in (pl.String, pl.Categorical):
        return None
    text = key.cast(pl.String).str.replace(r"^[(\[]([^,]+),.*[)\]]$", "${1}")
    numbers = text.cast(pl.Float64, strict=False)
    return numbers if numbers.count() == key.count() > 0 else None


def _has_order(key: pl.Series) -> bool:
    return (
        key.dtype.is_numeric()
        or key.dtype.is_temporal()
        or key.dtype == pl.Enum
        or _as_numbers(key) is not None
    )


def label(text: pl.Expr) -> pl.Expr:
    """Vega takes a few names for parts of its own objects. An unseen space tells them apart."""
    return text.str.replace(_RESERVED, "${1}\u200b")


def meaning_of(column: str) -> tuple[Direction | None, float | None]:
    """The direction and the ideal value of a metric's column, if its name tells them."""
    try:
        metric = find(column)
    except ValueError:
        return None, None
    return metric.direction, metric.ideal


def number_axis() -> alt.Axis:
    return alt.Axis(tickCount=5, labelOverlap=True, labelSeparation=8)


def time_axis(name: str, dtype: pl.DataType, ticks: int = 8) -> alt.X:
    """For the field `time` after `wall_clock`."""
    axis = alt.Axis(tickCount=ticks, labelOverlap=True, labelSeparation=8)
    if dtype not in (pl.Date, pl.Datetime):
        return alt.X("time:Q", title=name, scale=alt.Scale(zero=False), axis=axis)
    zone = getattr(dtype, "time_zone", None)
    title = f"{name} ({zone})" if zone else name
    return alt.X("time:T", title=title, scale=alt.Scale(type="utc"), axis=axis)


def undrawable(value: pl.Expr) -> pl.Expr:
    """The name of a value that has no place on an axis; null for any other."""
    value = value.cast(pl.Float64)
    return pl.when(~value.is_finite().fill_null(False)).then(
        value.cast(pl.String).fill_null("null")
    )


def wall_clock(dtype: pl.DataType) -> pl.Expr:
    """The field `time` as if it were in UTC, so that no viewer's zone moves a date."""
    if dtype not in (pl.Date, pl.Datetime):
        return pl.col("time")
    return pl.col("time").dt.to_string("%FT%T%.fZ" if dtype == pl.Datetime else "%F")


def inline(rows: pl.DataFrame) -> dict[str, Any]:
    """Rows as a chart's data. JSON has no NaN or infinity."""
    floats = pl.col(pl.Float64)
    return {
        "values": rows.with_columns(pl.when(floats.is_finite()).then(floats).name.keep()).to_dicts()
    }
