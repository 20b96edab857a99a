"""Forecasts known by the names of their columns."""

import re
from collections import defaultdict

from polars_regmetrics.formula.distributions import Quantiles
from polars_regmetrics.sources import Data, rows_of

_BOUND = re.compile(r"(.+)-(lo|hi)-(\d+(?:\.\d+)?)")


def find_forecasts(data: Data) -> dict[str, Quantiles]:
    """The models that have intervals in columns named as statsforecast and its kin name them.

    `ETS-lo-80` and `ETS-hi-80` are the quantiles 0.1 and 0.9 of the model `ETS`. A column `ETS` is
    its point prediction, and `ETS-median` its median.

    >>> rm.find_forecasts(pl.DataFrame(schema=["y", "ETS", "ETS-lo-80", "ETS-hi-80"]))
    {'ETS': Quantiles({0.1: 'ETS-lo-80', 0.9: 'ETS-hi-80'}, point='ETS')}
    """
    names = rows_of(data).collect_schema().names()
    found: defaultdict[str, dict[float, str]] = defaultdict(dict)
    for match in filter(None, map(_BOUND.fullmatch, names)):
        model, side, level = match.groups()
        if not 0 < float(level) < 100:
            raise ValueError(f"the level of {match[0]!r} must be a percentage between 0 and 100")
        found[model][0.5 + float(level) / (200 if side == "hi" else -200)] = match[0]
    if not found:
        raise ValueError(
            "no column is named like 'ETS-lo-80' or 'ETS-hi-80'; name the columns yourself, as in"
            " rm.Interval('lower', 'upper', level=0.8)"
        )
    for model, quantiles in found.items():
        quantiles |= {0.5: median} if (median := f"{model}-median") in names else {}
    return {model: Quantiles(q, model if model in names else None) for model, q in found.items()}
