"""`evaluate` over many files on a Dask cluster. Workers send back states, never rows."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from os.path import abspath
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from polars_regmetrics.checks import check_flag, import_extra
from polars_regmetrics.columns import IntoColumn, as_list
from polars_regmetrics.engine.delivery import as_read
from polars_regmetrics.engine.inputs import IntoKeys
from polars_regmetrics.engine.request import IntoModels, models_in, wanted_by
from polars_regmetrics.engine.scoring import IntoSizes, RowRule
from polars_regmetrics.formula.metric_set import IntoMetrics, resolve_metrics, reusable
from polars_regmetrics.sources import Paths
from polars_regmetrics.sources.files import Files
from polars_regmetrics.sources.formats import naming
from polars_regmetrics.sources.options import Options
from polars_regmetrics.sources.paths import is_url
from polars_regmetrics.sources.stacking import Part, conformed
from polars_regmetrics.sources.wanted import Wanted
from polars_regmetrics.states.operations import accumulate, finalize, merge

if TYPE_CHECKING:
    from distributed import Client

_FAN_IN = 16
_TASKS_PER_THREAD = 4


class _Piece(NamedTuple):
    """One file, or a run of its row groups."""

    file: Files
    offset: int = 0
    length: int | None = None

    @property
    def path(self) -> str:
        return self.file.files[0].path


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
    **reading: Any,
) -> pl.DataFrame:
    """The table of `evaluate`, computed by the workers of `client` or of the current cluster.

    `paths` are files, globs, folders or URLs that every worker can read at the same place, and
    `reading` takes the options of `scan`. The metrics must merge. A file that cannot be read fails
    the run by name.
    """
    distributed = import_extra("distributed", "dask")
    check_flag("totals", totals)
    metrics = reusable(metrics)
    files = Files.find(paths, Options(**reading))
    # A worker may run in another folder.
    files.files = [f if is_url(f.path) else f._replace(path=abspath(f.path)) for f in files.files]
    reduce = functools.partial(
        accumulate,
        actual=actual,
        predicted=predicted,
        by=by,
        metrics=metrics,
        weight=weight,
        n_features=n_features,
        rows=rows,
    )
    sizes = n_features.values() if isinstance(n_features, Mapping) else [n_features]
    used = resolve_metrics(metrics, (), has_sizes=True, models=models_in(predicted)).values()
    wanted = wanted_by(predicted, used, [actual, weight, *sizes], as_list(by))
    each = files.each()
    # Text files all get the same types from the call. Others are widened alike on every worker.
    all_text = all(one.has_text for one in each)
    schema = (each[0] if all_text else files).scan(wanted).collect_schema()
    reduce(pl.DataFrame(schema=schema))
    task = functools.partial(_accumulate, reduce, wanted, None if all_text else schema)

    client = client or distributed.default_client()
    n_tasks = _TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1)
    pieces = [piece for file in each for piece in _split(file, math.ceil(n_tasks / len(each)))]
    states = client.map(task, pieces, pure=False, key="accumulate")
    while len(states) > 1:
        groups = [states[start : start + _FAN_IN] for start in range(0, len(states), _FAN_IN)]
        states = [client.submit(merge, group, pure=False) for group in groups]
    return as_read(finalize(states[0].result(), totals=totals), paths, by, files.options)


def _accumulate(
    reduce: Callable[[pl.LazyFrame], pl.DataFrame],
    wanted: Wanted,
    schema: pl.Schema | None,
    piece: _Piece,
) -> pl.DataFrame:
    with naming(piece.path):
        rows = piece.file.scan(wanted)
        if schema is not None:
            rows = conformed(Part(piece.path, rows), schema)
        return reduce(rows.slice(piece.offset, piece.length))


def _split(one: Files, parts: int) -> Iterator[_Piece]:
    """Few large files are cut at row groups, so that every worker has something to do."""
    (file,) = one.files
    if parts == 1 or not file.path.endswith(".parquet") or is_url(file.path):
        yield _Piece(one)
        return
    import pyarrow.parquet

    footer = pyarrow.parquet.read_metadata(file.path)
    sizes = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
    starts = [0, *itertools.accumulate(sizes[:-1])][:: math.ceil(len(sizes) / parts) or 1]
    for start, end in itertools.pairwise([*starts, footer.num_rows]):
        yield _Piece(one, start, end - start)
