"""The flags that several commands share."""

import argparse

from polars_regmetrics.cli.models import FORMS


def rows(sub: argparse.ArgumentParser) -> None:
    sub.add_argument(
        "--rows",
        choices=["common", "each"],
        default="common",
        help="score models on the rows that all predicted (default), or each on its own",
    )


def margin(sub: argparse.ArgumentParser, whose: str) -> None:
    text = f"the share of the {whose}'s value that a difference must exceed"
    sub.add_argument("--margin", type=float, default=0.0, help=text)


def limit(sub: argparse.ArgumentParser) -> None:
    text = "the share by which a loss may exceed the baseline's (default: 0.5 for 50%%)"
    sub.add_argument("--limit", type=float, metavar="SHARE", help=text)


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


def require(sub: argparse.ArgumentParser) -> None:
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
