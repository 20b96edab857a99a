"""The table of all metrics."""

import polars as pl

from polars_regmetrics.formula.metric import BUILT_IN, CUSTOM, Metric
from polars_regmetrics.inference.intervals import has_interval

_FAMILIES = (
    *("error", "relative", "fit", "criteria", "correlation", "deviance", "yardstick"),
    *("distribution", "probability", "descriptive", "custom"),
)


def catalogue(*, custom: bool = False) -> pl.DataFrame:
    """Every built-in metric, and with `custom` the user's too, at its default options.

    `streams` and `merges` say whether a metric runs in flat memory and can be accumulated in
    parts, and `interval` whether `evaluate(ci=...)` bounds it.

    >>> rm.catalogue().select("name", "family", "direction", "options", "merges").head(3)
    shape: (3, 5)
    ┌──────┬────────┬───────────┬───────────┬────────┐
    │ name ┆ family ┆ direction ┆ options   ┆ merges │
    │ ---  ┆ ---    ┆ ---       ┆ ---       ┆ ---    │
    │ str  ┆ str    ┆ str       ┆ list[str] ┆ bool   │
    ╞══════╪════════╪═══════════╪═══════════╪════════╡
    │ sse  ┆ error  ┆ minimize  ┆ []        ┆ true   │
    │ mse  ┆ error  ┆ minimize  ┆ []        ┆ true   │
    │ rmse ┆ error  ┆ minimize  ┆ []        ┆ true   │
    └──────┴────────┴───────────┴───────────┴────────┘
    """
    metrics = [*BUILT_IN.values(), *(CUSTOM.values() if custom else ())]
    rows = [_describe(m) for m in sorted(metrics, key=lambda m: _FAMILIES.index(m.family))]
    return pl.DataFrame(rows, schema_overrides={"options": pl.List(pl.String)})


def _describe(metric: Metric[...]) -> dict[str, object]:
    # A required option is a size, a share or a column, and 1 can stand for any of those.
    try:
        example = metric.with_options(**dict.fromkeys(metric.missing_options, 1))
    except TypeError, ValueError:
        example = None
    least, greatest = (example or metric).range
    merges = example and example.recipe.merges
    return {
        "name": metric.name,
        "family": metric.family,
        "direction": (example or metric).direction,
        "min": float(least),
        "max": float(greatest),
        "options": [
            f"{name}={metric.options[name]!r}" if name in metric.options else name
            for name in metric.parameters
        ],
        "streams": merges,
        "merges": merges,
        "interval": example and has_interval(example),
        "description": (metric.__doc__ or "").partition("\n")[0],
    }
