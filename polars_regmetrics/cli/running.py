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
from polars_regmetrics.gating.policy import Policy
from polars_regmetrics.progress import progress
from polars_regmetrics.sources.files import Files, naming_damage
from polars_regmetrics.sources.pairing import ACTUAL, PREDICTED, paired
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
    if bool(args.actuals) != bool(args.on) or (args.unmatched and not args.actuals):
        raise ValueError("--actuals and --on go together, and --unmatched needs both")
    with progress("Working"), naming_damage([*args.files, *(args.actuals or ())], options):
        files = Files.find(args.files, options)
        result = work(_with_actuals(args, files, wanted) if args.actuals else files.scan(wanted))
    takes_rows_as_independent = args.ci is not None and not (
        args.time or args.cluster or args.average_over
    )
    if takes_rows_as_independent and (dated := files.date_columns()):
        complain(
            f"note: the rows were taken as independent; if they are not, add --time {dated[0]}"
        )
    return result


def _with_actuals(args: Namespace, files: Files, wanted: Wanted) -> pl.LazyFrame:
    sides = files.scan, Files.find(args.actuals, reading_options(args, of_actuals=True)).scan
    rows = paired(*sides, args.on, args.unmatched or "error", wanted)
    if args.actual + ACTUAL in rows.collect_schema() and args.actual not in rows.collect_schema():
        if wanted.numbers.count(args.actual) > 1:
            raise ValueError(
                f"both files have a column {args.actual!r}; write {args.actual + ACTUAL} for the"
                f" actuals' and {args.actual + PREDICTED} for the predictions'"
            )
        rows = rows.rename({args.actual + ACTUAL: args.actual})
    if {*wanted.names} <= {*rows.collect_schema()}:
        return rows
    # With all the columns, the error can suggest the nearest.
    return paired(*sides, args.on, args.unmatched or "error", wanted._replace(rest=True))


def options_of(args: Namespace, names: str) -> dict[str, Any]:
    """The flags with these names, which spaces part, as arguments of the library."""
    return {name: getattr(args, name) for name in names.split()}


def policy_of(args: Namespace) -> dict[str, Any]:
    """The gate's constants that flags have set."""
    return {name: value for name in vars(Policy()) if (value := getattr(args, name)) is not None}


def is_gate(args: Namespace) -> bool:
    return bool(args.fail_if_worse or args.require or policy_of(args).keys() - {"margin"})


def report_gate(gate: rm.GateResult | None) -> int:
    if gate is None:
        return 0
    for failure in gate.failures:
        complain(f"gate failed: {failure}")
    for caveat in gate.caveats:
        complain(f"note: {caveat}")
    return 0 if gate.passed else GATE_FAILED
