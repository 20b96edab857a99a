"""The frame of checks, which has a row for each rule, model and segment."""

from enum import StrEnum, auto

import polars as pl

from polars_regmetrics.engine.labels import LEVEL, Labels, label
from polars_regmetrics.texts import segment_name


class Rule(StrEnum):
    ROWS = auto()
    INVALID = auto()
    SKIPPED = auto()
    REQUIRE = auto()
    UNSCORED = auto()
    EVENTS = auto()
    UNPAIRED = auto()
    LIMIT = auto()
    MARGIN = auto()
    SEGMENT = auto()
    TOTAL = auto()


SCHEMA = pl.Schema(
    dict.fromkeys(("model", "rule", "segment", "metric"), pl.String)
    | dict.fromkeys(("figure", "bound", "q_value"), pl.Float64)
    | {"passed": pl.Boolean, "value": pl.Float64, "baseline_value": pl.Float64, "note": pl.String}
)


def checks(table: pl.DataFrame, rule: Rule, **columns: pl.Expr | float | str) -> pl.DataFrame:
    """A check for each row of a `located` table. A text names one of its columns."""
    found = table.with_columns(rule=pl.lit(str(rule)), **columns)
    given = {"model", "rule", "segment", *columns}
    return found.select(
        (pl.col(name) if name in given else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in SCHEMA.items()
    )


def located(table: pl.DataFrame, labels: Labels) -> pl.DataFrame:
    """Add `model`, and `segment`, which is null for all rows. In long form, a key is the model."""
    keys = {key: name for key, name in labels.keys.items() if key in table}
    levels = table[LEVEL] if LEVEL in table else [len(keys)] * table.height
    rows = table.select(*keys).rows() if keys else [()] * table.height
    segments = [
        dict(zip(keys.values(), row[:level], strict=False))
        for row, level in zip(rows, levels, strict=True)
    ]
    named = table.select(label(labels.models)).to_series()
    models = [str(keys.pop("model", name)) for keys, name in zip(segments, named, strict=True)]
    return table.with_columns(
        model=pl.Series(models, dtype=pl.String),
        segment=pl.Series([segment_name(keys) or None for keys in segments], dtype=pl.String),
    )
