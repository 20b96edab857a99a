"""Altair charts of the library's tables. They need the extra `[plot]`."""

from polars_regmetrics.checks import import_extra

import_extra("altair", "plot")

from polars_regmetrics.plot.contributions import explain_change  # noqa: E402
from polars_regmetrics.plot.curves import (  # noqa: E402
    calibration,
    coverage_curve,
    cutpoints,
    error_histogram,
    path,
)
from polars_regmetrics.plot.files import FORMATS, save  # noqa: E402
from polars_regmetrics.plot.monitoring import drift  # noqa: E402
from polars_regmetrics.plot.ranking import leaderboard  # noqa: E402
from polars_regmetrics.plot.scores import comparison, segments  # noqa: E402

__all__ = [
    "FORMATS",
    "calibration",
    "comparison",
    "coverage_curve",
    "cutpoints",
    "drift",
    "error_histogram",
    "explain_change",
    "leaderboard",
    "path",
    "save",
    "segments",
]
