"""Every example in the manual and the docstrings runs, and prints what it shows."""

import doctest
import importlib
import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import polars as pl
import pytest

import polars_regmetrics as rm
from polars_regmetrics.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [
    "polars_regmetrics",
    *(m.name for m in pkgutil.walk_packages(rm.__path__, "polars_regmetrics.")),
]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLARS_TABLE_WIDTH", "100")


def check(text, name):
    names = {"pl": pl, "rm": rm, "flights": rm.datasets.flights(), "__name__": "__main__"}
    example = doctest.DocTestParser().get_doctest(text, names, name, name, 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0


@pytest.mark.filterwarnings("ignore:Port 8787 is already in use")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if ">>>" in p.read_text("utf-8")], ids=lambda p: p.name
)
def test_pages(page):
    check(page.read_text("utf-8"), page.name)


def docstrings():
    for module in map(importlib.import_module, MODULES):
        for owner in (module, *(v for v in vars(module).values() if v is rm.Metric)):
            for value in filter(callable, vars(owner).values()):
                if getattr(value, "__module__", None) == module.__name__ and ">>>" in (
                    value.__doc__ or ""
                ):
                    yield pytest.param(value.__doc__, id=value.__name__)


@pytest.mark.parametrize("text", list(docstrings()))
def test_docstrings(text):
    check(text, "docstring")


def test_every_metric_has_an_example():
    assert all(f".reg.{name}(" in getattr(rm, name).__doc__ for name in rm.catalogue()["name"])


def test_commands(capsys):
    rm.datasets.flights().write_csv("flights.csv")
    text = "".join(page.read_text("utf-8") for page in PAGES)
    examples = re.findall(r"^\$ regmetrics (.*)\n((?:(?!\$|```).*\n)*)", text, re.MULTILINE)
    assert examples
    for command, shown in examples:
        main(shlex.split(command))
        assert "".join(capsys.readouterr()) == shown


@pytest.mark.parametrize("script", ["reference.py", "api.py"])
def test_the_generated_pages_are_current(script):
    generator = runpy.run_path(str(ROOT / "docs" / script))
    assert generator["PAGE"].read_text("utf-8") == generator["page"](), f"run docs/{script}"


def test_every_public_name_is_in_a_reference():
    text = "".join((ROOT / "docs" / page).read_text("utf-8") for page in ("reference.md", "api.md"))
    headings = set(re.findall(r"^### (\w+)", text, re.MULTILINE))
    assert set(rm.__all__) - headings == {"SUMMARY", "RegNamespace"}
