"""Write api.md from the docstrings: `python docs/api.py`."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import polars_regmetrics as rm

PAGE = Path(__file__).with_suffix(".md")
PARTS = {
    "Tables": "evaluate summary calibration cutpoints error_histogram worst_rows catalogue",
    "Comparing and reviewing": "compare gate GateResult weak_segments report Report",
    "Forecasts": "Interval Quantiles Normal Ensemble find_forecasts add_scales coverage_curve"
    " leaderboard",
    "States and monitoring": "accumulate merge finalize trailing drift explain_change",
    "Selecting variables": "stepwise StepwiseFit",
    "Your own metrics": "metric Sample Metric Prediction scorer",
    "Data": "scan pair datasets distributed",
    "Charts": "plot",
}
INTRODUCTION = """\
# API reference

Generated from the docstrings. Each name is an attribute of `polars_regmetrics`, imported as `rm`.
The metrics have [their own page](reference.md).
"""


def signature(value: object) -> str:
    """Without the types, which an editor shows better."""
    own = [p for p in inspect.signature(value).parameters.values() if p.name != "self"]
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in own]))


def markdown(docstring: str) -> str:
    """The text up to the examples, with each section of names as a list."""
    text = re.split(r"^Examples\n-+$|^>>>", docstring, maxsplit=1, flags=re.M)[0]
    start, *sections = re.split(r"^\w[\w ]*\n-{3,}\n", text, flags=re.M)
    items = re.findall(r"^(\S.*)\n((?: +.*\n?)+)", "\n".join(sections), flags=re.M)
    listed = "\n".join(f"- `{names}`: {' '.join(about.split())}" for names, about in items)
    return f"{start.strip()}\n\n{listed}".strip()


def entries(name: str, value: object) -> Iterator[str]:
    if inspect.ismodule(value):
        for part, member in inspect.getmembers(value, inspect.isfunction):
            is_own = member.__module__.startswith(value.__name__)
            if not part.startswith("_") and part in getattr(value, "__all__", [part] * is_own):
                yield from entries(f"{name}.{part}", member)
        return
    yield f"### {name}\n"
    # Users call functions and predictions. The other classes are handed to them.
    is_called = inspect.isfunction(value) or issubclass(value, rm.Prediction)
    if is_called:
        call = textwrap.fill(name + signature(value), 96, subsequent_indent="    ")
        yield f"```python\n{call}\n```\n"
    yield (
        "\n".join([markdown(inspect.getdoc(value)), *([] if is_called else members(value))]) + "\n"
    )


def members(owner: type) -> Iterator[str]:
    yield ""
    for name, member in vars(owner).items():
        is_method = inspect.isfunction(member)
        if name[0] != "_" and (is_method or isinstance(member, property)) and member.__doc__:
            text = " ".join(markdown(inspect.getdoc(member)).split())
            yield f"- `{name}{signature(member) if is_method else ''}`: {text}"


def page() -> str:
    parts = [INTRODUCTION]
    for title, names in PARTS.items():
        parts.append(f"## {title}\n")
        parts += (entry for name in names.split() for entry in entries(name, getattr(rm, name)))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
