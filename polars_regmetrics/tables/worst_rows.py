"""The rows that a model gets most wrong."""

import functools

import polars as pl
import polars.selectors as cs

from polars_regmetrics.checks import check_whole
from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.engine.delivery import lazy_in_lazy_out
from polars_regmetrics.engine.frames import folded
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.long_rows import point_of
from polars_regmetrics.engine.request import Request
from polars_regmetrics.formula.prediction import IntoPrediction, to_prediction
from polars_regmetrics.sources import Data

_BATCH_ROWS = 200_000


@lazy_in_lazy_out
def worst_rows(
    data: Data,
    actual: IntoColumn,
    predicted: IntoPrediction,
    k: int = 10,
    *,
    by: IntoKeys = None,
    baseline: IntoPrediction | None = None,
) -> pl.LazyFrame:
    """The `k` rows of each segment with the largest errors, with all their columns and `error`.

    With a `baseline`, they are those with the largest `loss` to it: the size of `error` less that
    of `baseline_error`. A NaN comes first, and a row with a null error is left out. If the data has
    a column of such a name, ours gets an underscore behind it.

    >>> rm.worst_rows(flights, "air_time", "boosted", 2).select("date", "dest", "error")
    shape: (2, 3)
    ┌────────────┬──────┬────────┐
    │ date       ┆ dest ┆ error  │
    │ ---        ┆ ---  ┆ ---    │
    │ date       ┆ str  ┆ f64    │
    ╞════════════╪══════╪════════╡
    │ 2013-11-22 ┆ LAX  ┆ -115.8 │
    │ 2013-11-22 ┆ LAS  ┆ -103.5 │
    └────────────┴──────┴────────┘
    """
    check_whole("k", k, 1)
    references = [] if baseline is None else [to_prediction(baseline)]
    further = [*reference.columns() for reference in references]
    request = Request(data, actual, predicted, by, None, further, either=[cs.all()])
    if len(request.models) > 1:
        raise ValueError("predicted must be one model")
    models = [*request.models, *(request.model(reference, "baseline") for reference in references)]
    error, *others = (pl.col(point_of(request, m)) - pl.col(request.actual) for m in models)
    added, size = {"error": error}, error.abs()
    for other in others:
        size = error.abs() - other.abs()
        added |= {"baseline_error": other, "loss": size}
    columns = request.expand(cs.all(), "data")
    shown = {name: pl.col(request.select(source, "data")) for name, source in columns}
    shown |= {
        key: pl.col(private) for private, key in request.labels.keys.items() if key not in shown
    }
    for name, column in added.items():
        while name in shown:
            name += "_"
        shown[name] = column
    rows = request.frame().with_columns(size=size)
    keys = request.keys
    found = _worst_of_each(rows, keys, k) if keys else rows.top_k(k, by="size")
    descending = [*(False for _ in keys), True]
    found = found.drop_nulls("size").sort(*keys, "size", descending=descending, nulls_last=True)
    return found.select(column.alias(name) for name, column in shown.items())


def _worst_of_each(rows: pl.LazyFrame, keys: list[str], k: int) -> pl.LazyFrame:
    """A batch at a time, since Polars would hold all rows to rank them."""
    is_worst = pl.col("size").rank("ordinal", descending=True).over(keys) <= k

    def worst(parts: list[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(parts).filter(is_worst)

    empty = pl.DataFrame(schema=rows.collect_schema())
    batches = functools.partial(rows.collect_batches, chunk_size=_BATCH_ROWS)
    return pl.defer(lambda: folded(empty, batches(), worst), schema=empty.schema)
