"""Altair charts of the library's tables. They need the extra `[plot]`."""

from polars_regmetrics.checks import import_extra

import_extra("altair", "plot")

from polars_regmetrics.plot.curves import (  # noqa: E402
    calibration,
    cutpoints,
    error_histogram,
    path,
)
from polars_regmetrics.plot.files import FORMATS, save  # noqa: E402
from polars_regmetrics.plot.scores import comparison, segments  # noqa: E402

__all__ = [
    "FORMATS",
    "calibration",
    "comparison",
    "cutpoints",
    "error_histogram",
    "path",
    "save",
    "segments",
]
