"""Run the library and its peers side by side, check that they agree, and print the ratios."""

import argparse
import importlib

from benchmarks.harness import heading

SUITES = (
    "core",
    "catalogue",
    "inference",
    "selection",
    "scale",
    "width",
    "functions",
    "commands",
    "sources",
    "forecasts",
    "monitoring",
    "finder",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}")

if __name__ == "__main__":
    for name in parser.parse_args().suites or SUITES:
        if name not in SUITES:
            parser.error(f"unknown suite {name!r}")
        suite = importlib.import_module(f"benchmarks.{name}")
        heading(suite.__doc__.rstrip("."))
        suite.run()
