"""The flags that say how to read files."""

import argparse
import dataclasses
from typing import Any

from polars_regmetrics.sources.options import Options


def add_reading_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("text files, workbooks and object stores").add_argument
    add("--no-header", action="store_true", help="columns go by position, from 0")
    add("--separator", help=r"the character between cells, \t for a tab")
    add("--quote", default='"', metavar="MARK", help="the mark around cells; '' for none")
    add("--comment", metavar="TEXT", help="leave out the lines that begin with this, such as '#'")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    add("--date-format", metavar="FORMAT", help="how dates are written, such as %%d/%%m/%%Y")
    add("--encoding", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--footer", type=int, metavar="N", help="leave out the last N lines; 0 counts a total too")
    add("--sheet", help="the workbook's sheet (default: the first visible one with the columns)")
    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--text", metavar="COLUMN", help="columns that only look like numbers or dates", **many)
    add(
        "--storage-options", metavar="KEY=VALUE", help="how to reach a bucket, as in Polars", **many
    )


def reading_options(args: argparse.Namespace) -> Options:
    given: dict[str, Any] = {
        field.name: getattr(args, field.name, None) for field in dataclasses.fields(Options)
    }
    settings = [setting.split("=", 1) for setting in args.storage_options]
    if any(len(setting) < 2 for setting in settings):
        raise ValueError("write each of --storage-options as KEY=VALUE")
    given.update(storage_options=dict(settings), are_flags=True)
    return Options(**given)
