"""Charts as files."""

import json
import os
from pathlib import Path
from typing import Any

from polars_regmetrics.checks import check_choice, import_extra
from polars_regmetrics.plot.table import Chart

FORMATS = (".html", ".svg", ".png")


class _ScriptSafe(json.JSONEncoder):
    """A segment named `</script>` must not end the page's script."""

    def encode(self, o: Any) -> str:
        return super().encode(o).replace("<", "\\u003c").replace(">", "\\u003e")


def as_svg(chart: Chart) -> str:
    return str(import_extra("vl_convert", "plot").vegalite_to_svg(chart.to_dict(validate=False)))


def save(chart: Chart, path: str | os.PathLike[str]) -> None:
    """Save a chart as .svg, .png, or an .html page that opens offline and keeps text as text."""
    import_extra("vl_convert", "plot")
    suffix = Path(path).suffix.lower()
    check_choice("the chart file's extension", suffix, FORMATS)
    if suffix == ".html":
        options = {"actions": False}
        page = chart.to_html(inline=True, json_kwds={"cls": _ScriptSafe}, embed_options=options)
        Path(path).write_text(page, encoding="utf-8")
    else:
        chart.save(
            Path(path),
            format="svg" if suffix == ".svg" else "png",
            scale_factor=1 + (suffix == ".png"),
        )
