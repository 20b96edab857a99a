"""The flags that several commands share."""

import argparse

from polars_regmetrics.cli.models import FORMS
from polars_regmetrics.gating.policy import Policy

_POLICY = frozendict(
    limit="by which the loss may exceed the baseline's, significant or not",
    margin="by which it may do so significantly; without the gate, 0",
    segment_margin="the same in a segment",
    segment_floor="of the baseline's overall loss, by which a segment must be worse as well",
    total_margin="of the actuals' size, by which the total may be further off than the baseline's",
    min_events="the fewest actuals other than 0 (or than 1) on which to judge",
)


def rows(sub: argparse.ArgumentParser) -> None:
    sub.add_argument(
        "--rows",
        choices=["common", "each"],
        default="common",
        help="score models on the rows that all predicted (default), or each on its own",
    )


def margin(sub: argparse.ArgumentParser) -> None:
    text = "the share of the reference's value that a difference must exceed"
    sub.add_argument("--margin", type=float, default=0.0, help=text)


def gate(sub: argparse.ArgumentParser) -> None:
    group = sub.add_argument_group("the gate, which any of these flags but --margin turns on")
    group.add_argument("--fail-if-worse", action="store_true", help="exit with 1 if it fails")
    require(group)
    for name, default in vars(Policy()).items():
        group.add_argument(
            f"--{name.replace('_', '-')}",
            type=type(default),
            metavar="N" if isinstance(default, int) else "SHARE",
            help=f"{_POLICY[name]} (default: {default})",
        )


def many(
    parent: argparse._ActionsContainer,
    flag: str,
    name: str,
    text: str,
    kind: type = str,
    *,
    required: bool = False,
) -> None:
    parent.add_argument(
        flag, nargs="+", action="extend", type=kind, metavar=name, help=text, required=required
    )


def columns(sub: argparse.ArgumentParser, *, predicted: bool = True, by: bool = True) -> None:
    sub.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="files, globs, folders, URLs, or - for standard input",
    )
    sub.add_argument("--actual", required=True, metavar="COLUMN", help="what happened")
    if predicted:
        forms = " or ".join(FORMS.values())
        many(sub, "--predicted", "MODEL", f"a column per model, or [NAME=]{forms}")
        sub.add_argument(
            "--forecasts",
            action="store_true",
            help="find the models' intervals in columns such as ETS-lo-80 and ETS-hi-80",
        )
    many(
        sub, "--actuals", "FILE", "the files that hold the actuals, if others than the predictions"
    )
    many(sub, "--on", "KEY", "the columns by which those files' rows are matched")
    sub.add_argument(
        "--unmatched",
        choices=["error", "keep", "drop"],
        help="keep actuals without a prediction as missing, or drop them (default: error)",
    )
    if by:
        many(sub, "--by", "COLUMN", "the keys of the segments")
    sub.add_argument("--weight", metavar="COLUMN", help="each row's weight")


def inference(sub: argparse.ArgumentParser, ci: float | None) -> None:
    sub.add_argument("--totals", action="store_true", help="add subtotals and the grand total")
    confidence(sub, ci)
    units(sub)


def confidence(sub: argparse.ArgumentParser, ci: float | None) -> None:
    sub.add_argument("--ci", type=float, default=ci, help="a confidence level such as 0.95")


def units(sub: argparse.ArgumentParser) -> None:
    many(sub, "--cluster", "COLUMN", "rows that share these keys are dependent")
    sub.add_argument(
        "--time", metavar="COLUMN", help="dates or numbers along which errors are dependent"
    )


def require(sub: argparse._ActionsContainer) -> None:
    many(sub, "--require", "BOUND", "exit with 1 unless every segment meets these, as in wape=0.1")


def output(sub: argparse.ArgumentParser, *, plot: bool = True) -> None:
    group = sub.add_argument_group("output")
    group.add_argument(
        "--format", choices=["table", "csv", "json", "markdown"], help="default: table"
    )
    group.add_argument(
        "--output",
        metavar="FILE",
        help="write a .csv, .tsv, .json, .md, .txt, .xlsx, .parquet or .arrow file",
    )
    if plot:
        group.add_argument("--plot", metavar="FILE", help="draw a chart as .html, .svg or .png")
