"""The independent units of a sample: rows, clusters, periods, or clusters and periods."""

from collections.abc import Sequence

import polars as pl

from polars_regmetrics.checks import check_number
from polars_regmetrics.columns import as_list, is_text
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.measuring import Measurable
from polars_regmetrics.inference import periods
from polars_regmetrics.inference.written_times import holds_times

_TIMES = (pl.Date, pl.Datetime, pl.Time)
_SAMPLE_ROWS = 10_000


class Units:
    """The checked arguments `cluster`, `time` and `ci`. They are a request's last columns.

    Attributes
    ----------
    clusters, time
        Their private names. Without `time`, a cluster that holds dates or times becomes it.
    rows
        The request's rows, which may be read several times.
    """

    def __init__(
        self, request: Measurable, cluster: IntoKeys, time: str | pl.Expr | None, ci: float
    ) -> None:
        check_number("ci", ci, 0, 1, closed=False)
        self.request, self.alpha = request, 1 - ci
        given = [*request.expand(key, "cluster") for key in as_list(cluster)]
        if len(as_list(time)) > 1:
            raise TypeError("time takes one column; pass the others as cluster")
        timeline = None if time is None else request.one(as_list(time)[0], "time")
        if timeline:
            dtype = request.dtype(timeline.source)
            if not (
                dtype.is_temporal() or dtype.is_numeric() or is_text(dtype) or _is_period(dtype)
            ):
                raise TypeError(
                    f"time column {timeline.name!r} is {dtype}, not dates, times or numbers"
                )
            given = [*(c for c in given if not c.source.meta.eq(timeline.source)), timeline]
        names = {request.select(column.source, "cluster"): column.name for column in given}
        self.rows = request.frame(reread=True)
        candidates = reversed(names) if timeline else filter(self._holds_times, names)
        self.time = next(iter(candidates), None)
        self.clusters = [name for name in names if name != self.time]
        # The columns that count the units. A cluster of dates is still counted as clusters.
        self.count_names = ["n_clusters"] if self.clusters else []
        if self.time:
            self.count_names.append("n_periods" if timeline or self.clusters else "n_clusters")
        self._time_name = names.get(self.time or "", "")

    @property
    def are_rows(self) -> bool:
        return self.time is None and not self.clusters

    def timeline(self, counted: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """The place of each period in which a segment has any of the `counted` rows."""
        assert self.time is not None
        distinct = counted.select(*keys, self.time).unique()
        return periods.timeline(distinct, keys, self.time, self._time_name)

    def _holds_times(self, name: str) -> bool:
        dtype = self.rows.collect_schema()[name]
        if is_text(dtype) and (self.request.can_reread or not self.request.is_lazy):
            first = self.rows.select(pl.col(name).cast(pl.String)).drop_nulls().head(_SAMPLE_ROWS)
            return holds_times(first.collect().to_series().unique(maintain_order=True).head(200))
        return dtype in _TIMES or _is_period(dtype)


def _is_period(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Extension) and dtype.ext_name() == "pandas.period"
