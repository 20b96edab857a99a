"""The commands that work with states."""

import itertools
from argparse import Namespace
from pathlib import Path
from typing import Any

import polars as pl

import polars_regmetrics as rm
from polars_regmetrics.cli.metrics import columns_of, parse_metrics, parse_value
from polars_regmetrics.cli.models import Models
from polars_regmetrics.cli.output import Output
from polars_regmetrics.cli.running import GATE_FAILED, options_of, with_rows
from polars_regmetrics.cli.terminal import complain
from polars_regmetrics.engine.labels import LEVEL
from polars_regmetrics.progress import progress
from polars_regmetrics.texts import segment_name
lazy from polars_regmetrics.monitoring.drift import BETWEEN_ALERTS

_MOST_ALERTS = 20


def accumulate(args: Namespace) -> int:
    """Reduce rows to a state: a small file that merges with others."""
    Path(args.output).parent.mkdir(parents=True, exist_ok=True)
    output, models, metrics = Output(args), Models(args), parse_metrics(args.metrics)
    if not output.is_exact:
        raise ValueError("a state needs --output with a .parquet or .arrow file")

    def reduce(rows: pl.LazyFrame) -> pl.DataFrame:
        options = options_of(args, "by weight rows")
        return rm.accumulate(rows, args.actual, models.predicted(rows), metrics=metrics, **options)

    output.deliver(
        with_rows(args, [*models.columns, *columns_of((metrics or {}).values())], reduce)
    )
    return 0


def finalize(args: Namespace) -> int:
    """Give the scores of all the rows behind some states."""
    output = Output(args)
    with progress("Working"):
        table = rm.finalize(args.files, **options_of(args, "by totals ci cluster time overlap"))
    output.deliver(table, lambda table: rm.plot.segments(table))
    return 0


def trailing(args: Namespace) -> int:
    """Give the scores of each trailing window from states."""
    output, every = Output(args), args.every and parse_value(args.every)
    with progress("Working"):
        options = options_of(args, "by overlap")
        table = rm.trailing(args.files, args.time, parse_value(args.period), every=every, **options)
    output.deliver(table, lambda table: rm.plot.segments(table))
    return 0


def drift(args: Namespace) -> int:
    """Test from states whether the latest window is worse than those before."""
    output, options = Output(args), _windows(args) | options_of(args, "metrics ci margin")
    with progress("Working"):
        table = rm.drift(args.files, args.time, lag=args.lag and parse_value(args.lag), **options)

    def chart(table: pl.DataFrame) -> Any:
        kept = options_of(args, "by overlap")
        return rm.plot.drift(rm.trailing(args.files, args.time, options["recent"], **kept), table)

    output.deliver(table, chart)
    return _report(table) if args.fail_if_worse else 0


def explain_change(args: Namespace) -> int:
    """Split the change in a metric among the segments of states."""
    output = Output(args)
    with progress("Working"):
        table = rm.explain_change(args.files, args.time, metric=args.metric, **_windows(args))
    output.deliver(table, lambda table: rm.plot.explain_change(table))
    return 0


def _windows(args: Namespace) -> dict[str, Any]:
    reference = [parse_value(word) for word in args.reference or ()]
    return options_of(args, "by overlap") | {
        "recent": parse_value(args.recent),
        "reference": tuple(reference) if reference[1:] else next(iter(reference), None),
        "as_of": None if args.as_of is None else parse_value(args.as_of),
    }


def _report(table: pl.DataFrame) -> int:
    labels = table.columns[: table.columns.index("metric")]
    keys = [name for name in labels if name not in ("model", LEVEL)]

    def place(row: dict[str, object]) -> str:
        segment = segment_name({key: row[key] for key in keys}) if row.get(LEVEL) else "all rows"
        return f"{row.get('model', '')} in {segment}"

    alerts = table.drop_nulls("alert")
    alerts = alerts.sort(LEVEL, maintain_order=True) if LEVEL in labels else alerts
    lines = dict.fromkeys(
        f"{place(row)}: {text}"
        for row in alerts.iter_rows(named=True)
        for text in row["alert"].split(BETWEEN_ALERTS)
    )
    for line in itertools.islice(lines, _MOST_ALERTS):
        complain(f"drift: {line}")
    if len(lines) > _MOST_ALERTS:
        complain(f"drift: the table has {len(lines) - _MOST_ALERTS:,} more alerts")
    untested = table.filter(pl.col("verdict").is_null())
    for (note,), rows in untested.group_by("note", maintain_order=True):
        first = f"{place(rows.row(0, named=True))}: {note}"
        more = f" (and of {rows.height - 1:,} more rows of the table)" if rows.height > 1 else ""
        complain(f"no test of {first}{more}")
    return GATE_FAILED if lines else 0
