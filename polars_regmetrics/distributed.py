"""`evaluate` and `compare` over many files on a Dask cluster. Workers never send back rows."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from os.path import abspath
from typing import Any, NamedTuple

import polars as pl
lazy import pyarrow.parquet
lazy from distributed import Client

from polars_regmetrics.checks import import_extra
from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.engine.delivery import as_read
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.request import IntoModels
from polars_regmetrics.engine.scoring import IntoSizes, RowRule
from polars_regmetrics.formula.metric_set import IntoMetrics
from polars_regmetrics.formula.prediction import IntoPrediction
from polars_regmetrics.sources import Paths
from polars_regmetrics.sources.files import Files
from polars_regmetrics.sources.formats import naming
from polars_regmetrics.sources.options import Options
from polars_regmetrics.sources.parts import Parts
from polars_regmetrics.sources.paths import is_url
from polars_regmetrics.sources.wanted import Wanted
from polars_regmetrics.tables import compare as comparing
from polars_regmetrics.tables import evaluate as evaluating

_FAN_IN = 16
_TASKS_PER_THREAD = 4


def evaluate(
    paths: Paths,
    actual: IntoColumn,
    predicted: IntoModels,
    *,
    by: IntoKeys = None,
    metrics: IntoMetrics | None = None,
    weight: IntoColumn | None = None,
    n_features: IntoSizes = None,
    rows: RowRule = "common",
    totals: bool = False,
    ci: float | None = None,
    cluster: IntoKeys = None,
    time: str | pl.Expr | None = None,
    client: Client | None = None,
    **reading: Any,
) -> pl.DataFrame:
    """The table of `evaluate`, computed by the workers of `client` or of the current cluster.

    `paths` are files, globs, folders or URLs that every worker can read at the same place, and
    `reading` takes the options of `scan`. The metrics must merge. A file that cannot be read fails
    the run by name.
    """
    data = _OnCluster(paths, reading, client)
    options: dict[str, Any] = {"by": by, "metrics": metrics, "weight": weight, "totals": totals}
    options |= {"n_features": n_features, "rows": rows, "ci": ci, "cluster": cluster, "time": time}
    table = evaluating.evaluate(data, actual, predicted, **options)
    return as_read(table, paths, by, data.options)


def compare(
    paths: Paths,
    actual: IntoColumn,
    predicted: IntoModels,
    *,
    baseline: IntoPrediction,
    by: IntoKeys = None,
    metrics: IntoMetrics | None = None,
    weight: IntoColumn | None = None,
    cluster: IntoKeys = None,
    time: str | pl.Expr | None = None,
    ci: float = 0.95,
    margin: float = 0.0,
    totals: bool = False,
    client: Client | None = None,
    **reading: Any,
) -> pl.DataFrame:
    """The table of `compare`, computed by the workers as in `distributed.evaluate`."""
    data = _OnCluster(paths, reading, client)
    options: dict[str, Any] = {"by": by, "metrics": metrics, "weight": weight, "totals": totals}
    options |= {"cluster": cluster, "time": time, "ci": ci, "margin": margin}
    table = comparing.compare(data, actual, predicted, baseline=baseline, **options)
    return as_read(table, paths, by, data.options)


class _Piece(NamedTuple):
    """One file, or a run of its row groups."""

    file: Files
    offset: int = 0
    length: int | None = None


class _OnCluster(Parts):
    def __init__(self, paths: Paths, reading: Mapping[str, Any], client: Client | None) -> None:
        self._distributed, self._client = import_extra("distributed", "dask"), client
        self.options = Options(**reading)
        self._files = files = Files.find(paths, self.options)
        # A worker may run in another folder.
        files.files = [
            f if is_url(f.path) else f._replace(path=abspath(f.path)) for f in files.files
        ]

    def open(self, wanted: Wanted) -> pl.LazyFrame:
        # Opening remote text means fetching it, so there the first file stands for all.
        first = self._files.each()[0]
        is_fetched = first.has_text and is_url(first.files[0].path)
        rows = (first if is_fetched else self._files).scan(wanted)
        self._wanted, self._schema = wanted, rows.collect_schema()
        return rows

    def reduce(
        self,
        of_part: Callable[[pl.LazyFrame], pl.DataFrame],
        merge: Callable[[list[pl.DataFrame]], pl.DataFrame],
    ) -> pl.DataFrame:
        client, each = self._client or self._distributed.default_client(), self._files.each()
        n_tasks = _TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1)
        pieces = [*_split(file, math.ceil(n_tasks / len(each))) for file in each]
        task = functools.partial(_of_piece, of_part, self._wanted, self._schema)
        results = client.map(task, pieces, pure=False, key="reduce")
        while len(results) > 1:
            groups = [results[start : start + _FAN_IN] for start in range(0, len(results), _FAN_IN)]
            results = [client.submit(merge, group, pure=False) for group in groups]
        result: pl.DataFrame = results[0].result()
        return result


def _of_piece(
    reduce: Callable[[pl.LazyFrame], pl.DataFrame],
    wanted: Wanted,
    schema: pl.Schema,
    piece: _Piece,
) -> pl.DataFrame:
    with naming(piece.file.files[0].path):
        rows = piece.file.scan(wanted, schema)
        return reduce(rows.slice(piece.offset, piece.length))


def _split(one: Files, parts: int) -> Iterator[_Piece]:
    """Few large files are cut at row groups, so that every worker has something to do."""
    (file,) = one.files
    if parts == 1 or not file.path.endswith(".parquet") or is_url(file.path):
        yield _Piece(one)
        return
    footer = pyarrow.parquet.read_metadata(file.path)
    sizes = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
    starts = [0, *itertools.accumulate(sizes[:-1])][:: math.ceil(len(sizes) / parts) or 1]
    for start, end in itertools.pairwise([*starts, footer.num_rows]):
        yield _Piece(one, start, end - start)
