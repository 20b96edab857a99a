"""The flags that say how to read files."""

import argparse
import dataclasses
from typing import Any

from polars_regmetrics.sources.options import Options

_FOR_ACTUALS = "--actuals-"


def add_reading_flags(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group(
        "text files, workbooks and object stores",
        f"For the files of --actuals, each has a twin such as {_FOR_ACTUALS}footer.",
    )

    def add(name: str, **how: Any) -> None:
        group.add_argument(f"--{name}", **how)
        how["help"] = argparse.SUPPRESS
        group.add_argument(_FOR_ACTUALS + name, **how)

    add("no-header", action="store_true", help="columns go by position, from 0")
    add("separator", help=r"the character between cells, \t for a tab")
    add("quote", default='"', metavar="MARK", help="the mark around cells; '' for none")
    add("comment", metavar="TEXT", help="leave out the lines that begin with this, such as '#'")
    add("decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    add("date-format", metavar="FORMAT", help="how dates are written, such as %%d/%%m/%%Y")
    add("encoding", help="such as cp1252 or utf-16 (default: utf-8)")
    add("footer", type=int, metavar="N", help="leave out the last N lines; 0 counts a total too")
    add("sheet", help="the workbook's sheet (default: the first visible one with the columns)")
    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("text", metavar="COLUMN", help="columns that only look like numbers or dates", **many)
    add("storage-options", metavar="KEY=VALUE", help="how to reach a bucket, as in Polars", **many)


def reading_options(args: argparse.Namespace, *, of_actuals: bool = False) -> Options:
    flags, prefix = (_FOR_ACTUALS, "actuals_") if of_actuals else ("--", "")
    names = (field.name for field in dataclasses.fields(Options) if prefix + field.name in args)
    given: dict[str, Any] = {name: getattr(args, prefix + name) for name in names}
    settings = [setting.split("=", 1) for setting in given["storage_options"]]
    if any(len(setting) < 2 for setting in settings):
        raise ValueError(f"write each of {flags}storage-options as KEY=VALUE")
    given.update(storage_options=dict(settings), flags=flags)
    return Options(**given)
