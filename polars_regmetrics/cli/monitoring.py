"""The commands that work with states."""

from argparse import Namespace
from pathlib import Path

import polars as pl

import polars_regmetrics as rm
from polars_regmetrics.cli.metrics import columns_of, parse_metrics, parse_value
from polars_regmetrics.cli.models import Models
from polars_regmetrics.cli.output import Output
from polars_regmetrics.cli.running import GATE_FAILED, options_of, with_rows
from polars_regmetrics.cli.terminal import complain
from polars_regmetrics.progress import progress
from polars_regmetrics.texts import segment_name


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
        table = rm.finalize(args.files, **options_of(args, "by totals ci cluster time"))
    output.deliver(table, lambda table: rm.plot.segments(table))
    return 0


def trailing(args: Namespace) -> int:
    """Give the scores of each trailing window from states."""
    output, every = Output(args), args.every and parse_value(args.every)
    with progress("Working"):
        table = rm.trailing(
            args.files, args.time, parse_value(args.period), every=every, by=args.by
        )
    output.deliver(table, lambda table: rm.plot.segments(table))
    return 0


def drift(args: Namespace) -> int:
    """Test from states whether the latest window is worse than those before."""
    output, recent = Output(args), parse_value(args.recent)
    reference = [parse_value(word) for word in args.reference or ()]
    options = options_of(args, "by ci margin")
    options["reference"] = tuple(reference) if reference[1:] else next(iter(reference), None)
    with progress("Working"):
        table = rm.drift(args.files, args.time, recent=recent, **options)
    output.deliver(
        table,
        lambda table: rm.plot.drift(rm.trailing(args.files, args.time, recent, by=args.by), table),
    )
    return _report(table) if args.fail_if_worse else 0


def _report(table: pl.DataFrame) -> int:
    value, before = pl.col("value"), pl.col("reference_value")
    is_broken = ~value.is_finite() & before.is_finite().fill_null(True)
    failed = table.filter((pl.col("verdict") == "worse") | is_broken)
    keys = [name for name in table.columns[: table.columns.index("metric")] if name != "model"]

    def place(row: dict[str, object]) -> str:
        segment = segment_name({key: row[key] for key in keys}) or "all rows"
        return f"{row.get('model', '')} in {segment}"

    for row in failed.iter_rows(named=True):
        name, new, old = (row[column] for column in ("metric", "value", "reference_value"))
        usual = "" if old is None else f" against {old:.6g}"
        complain(f"drift: {place(row)}: {name} is worse, {new:.6g}{usual}")
    untested = table.filter(pl.col("verdict").is_null())
    for (note,), rows in untested.group_by("note", maintain_order=True):
        first = f"{place(rows.row(0, named=True))}: {note}"
        more = f" (and of {rows.height - 1:,} more rows of the table)" if rows.height > 1 else ""
        complain(f"no test of {first}{more}")
    # An outage, or one row dated years ahead, leaves nothing to test.
    is_blind = untested.height == table.height and (table["count"] == 0).any()
    if is_blind:
        complain("drift: nothing could be tested, and some segments have no recent rows that count")
    return GATE_FAILED if failed.height or is_blind else 0
