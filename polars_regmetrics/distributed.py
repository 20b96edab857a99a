"""`evaluate` over many files on a Dask cluster. Workers send back states, never rows."""

import functools
import itertools
import math
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import polars as pl

from polars_regmetrics.checks import check_flag, import_extra
from polars_regmetrics.columns import IntoColumn
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.request import IntoModels
from polars_regmetrics.engine.scoring import IntoSizes, RowRule
from polars_regmetrics.formula.metric_set import IntoMetrics, reusable
from polars_regmetrics.sources import Paths
from polars_regmetrics.sources.files import Files
from polars_regmetrics.states.operations import accumulate, finalize, merge

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")

_FAN_IN = 16
_TASKS_PER_THREAD = 4


class _Piece(NamedTuple):
    """One file, or a run of its row groups."""

    file: Files
    offset: int = 0
    length: int | None = None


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
    client: "Client | None" = None,
) -> pl.DataFrame:
    """The table of `evaluate`, computed by the workers of `client` or of the current cluster.

    `paths` are Parquet or Arrow IPC files, globs or Hive folders that every worker can read at
    the same place. The metrics must merge. A file that cannot be read fails the run by name.
    """
    distributed = import_extra("distributed", "dask")
    check_flag("totals", totals)
    files = Files.find(paths)
    reduce = functools.partial(
        accumulate,
        actual=actual,
        predicted=predicted,
        by=by,
        metrics=reusable(metrics),
        weight=weight,
        n_features=n_features,
        rows=rows,
    )
    each = [files._replace(paths=[p if "://" in p else os.path.abspath(p)]) for p in files.paths]
    reduce(pl.DataFrame(schema=_naming(each[0], lambda: each[0].scan().collect_schema())))

    client = client or distributed.default_client()
    wanted = _TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1)
    pieces = [piece for file in each for piece in _split(file, math.ceil(wanted / len(each)))]
    states = client.map(
        functools.partial(_accumulate, reduce), pieces, pure=False, key="accumulate"
    )
    while len(states) > 1:
        groups = [states[start : start + _FAN_IN] for start in range(0, len(states), _FAN_IN)]
        states = [client.submit(merge, group, pure=False) for group in groups]
    return finalize(states[0].result(), totals=totals)


def _accumulate(reduce: Callable[[pl.LazyFrame], pl.DataFrame], piece: _Piece) -> pl.DataFrame:
    return _naming(piece.file, lambda: reduce(piece.file.scan().slice(piece.offset, piece.length)))


def _split(file: Files, parts: int) -> Iterator[_Piece]:
    """Few large files are cut at row groups, so that every worker has something to do."""
    (path,) = file.paths
    if parts == 1 or file.format != "parquet" or "://" in path:
        yield _Piece(file)
        return
    import pyarrow.parquet

    footer = _naming(file, lambda: pyarrow.parquet.read_metadata(path))
    sizes = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
    starts = [0, *itertools.accumulate(sizes[:-1])][:: math.ceil(len(sizes) / parts) or 1]
    for start, end in itertools.pairwise([*starts, footer.num_rows]):
        yield _Piece(file, start, end - start)


def _naming(file: Files, read: Callable[[], T]) -> T:
    try:
        return read()
    except (
        OSError,
        ValueError,
        TypeError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        raise OSError(f"cannot evaluate {file.paths[0]!r}: {error}") from error
