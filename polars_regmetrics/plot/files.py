"""Charts as files."""

import json
import os
from pathlib import Path
from typing import Any

from polars_regmetrics.checks import check_choice, import_extra
from polars_regmetrics.plot.table import Chart
from polars_regmetrics.texts import harmless

FORMATS = (".html", ".svg", ".png")


class _ScriptSafe(json.JSONEncoder):
    """A segment named `</script>` must not end the page's script."""

    def encode(self, o: Any) -> str:
        return super().encode(o).replace("<", "\\u003c").replace(">", "\\u003e")


def as_svg(chart: Chart) -> str:
    return str(import_extra("vl_convert", "plot").vegalite_to_svg(_drawable(chart)))


def _drawable(chart: Chart) -> dict[str, Any]:
    """The chart's specification. A control character in it would make vl_convert abort Python."""

    def spelt(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: spelt(value) for key, value in part.items()}
        if isinstance(part, list):
            return [*map(spelt, part)]
        return harmless(part) if isinstance(part, str) else part

    return dict(spelt(chart.to_dict(validate=False)))


def save(chart: Chart, path: str | os.PathLike[str]) -> None:
    """Save a chart as .svg, .png, or an .html page that opens offline and keeps text as text."""
    vl_convert = import_extra("vl_convert", "plot")
    suffix = Path(path).suffix.lower()
    check_choice("the chart file's extension", suffix, FORMATS)
    if suffix == ".html":
        options = {"actions": False}
        page = chart.to_html(inline=True, json_kwds={"cls": _ScriptSafe}, embed_options=options)
        Path(path).write_text(page, encoding="utf-8")
    elif suffix == ".svg":
        Path(path).write_text(as_svg(chart), encoding="utf-8")
    else:
        Path(path).write_bytes(vl_convert.vegalite_to_png(_drawable(chart), scale=2))
