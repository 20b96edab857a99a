"""What the commands share."""

import itertools
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

import polars_regmetrics as rm
from polars_regmetrics.cli.reading import reading_options
from polars_regmetrics.cli.terminal import complain
from polars_regmetrics.columns import as_list
from polars_regmetrics.progress import progress
from polars_regmetrics.sources.files import Files, naming_damage
from polars_regmetrics.sources.wanted import Wanted

GATE_FAILED = 1


def with_rows[T](
    args: Namespace,
    numbers: Sequence[str],
    work: Callable[[pl.LazyFrame], T],
    more: Wanted | None = None,
) -> T:
    """Run `work` on the columns that the flags name, on these `numbers`, and on any `more`."""
    more = more or Wanted()
    actual = [] if args.actual in more.labels else [args.actual]
    keys = map(as_list, (args.by, args.cluster, args.time, args.average_over))
    wanted = more._replace(
        numbers=[*actual, *numbers, *filter(None, [args.weight])],
        labels=[*more.labels, *map(str, itertools.chain(*keys))],
        rest=more.rest or args.forecasts,
    )
    options = reading_options(args)
    with progress("Working"), naming_damage(args.files, options):
        return work(Files.find(args.files, options).scan(wanted))


def options_of(args: Namespace, names: str) -> dict[str, Any]:
    """The flags with these names, which spaces part, as arguments of the library."""
    return {name: getattr(args, name) for name in names.split()}


def report_gate(gate: rm.GateResult | None) -> int:
    if gate is None:
        return 0
    for failure in gate.failures:
        complain(f"gate failed: {failure}")
    untested = gate.table["verdict"].null_count() if "q_value" in gate.table.columns else 0
    if untested and gate.passed:
        complain(f"gate passed, but {untested:,} rows of the table allow no test; see their note")
    return 0 if gate.passed else GATE_FAILED
