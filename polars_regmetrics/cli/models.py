"""The models that `--predicted`, `--baseline` and `--forecasts` name."""

import re
from argparse import Namespace
from typing import Any

import polars as pl

import polars_regmetrics as rm
from polars_regmetrics.checks import check_distinct

FORMS = frozendict(
    interval="interval:LOWER,UPPER,level=0.8,point=MEAN",
    quantiles="quantiles:0.1=Q10,0.9=Q90,point=MEAN",
    normal="normal:MEAN,SD",
    ensemble="ensemble:MEMBERS",
)
_DISTRIBUTION = re.compile(rf"(?:([^=:]+)=)?({'|'.join(FORMS)}):(.*)")


class Models:
    """With `--forecasts`, they are known only once the data's columns are."""

    def __init__(self, args: Namespace) -> None:
        self._finds = getattr(args, "forecasts", False)
        if not args.predicted and not self._finds:
            raise ValueError("name the models with --predicted, or find them with --forecasts")
        self._given = [_parsed(entry) for entry in args.predicted or ()]
        check_distinct((name for name, _ in self._given), "name a model as in NAME=normal:MEAN,SD")
        baseline = getattr(args, "baseline", None)
        self._baseline = [] if baseline is None else [_parsed(baseline)]

    @property
    def columns(self) -> list[str]:
        named = dict(self._baseline) | dict(self._given)
        models = [] if self._finds else named.values()
        return [str(column) for model in models for column in model.columns()]

    def predicted(self, rows: pl.LazyFrame) -> Any:
        """One model is passed bare, so that the table has no column `model`."""
        found = rm.find_forecasts(rows) if self._finds else {}
        others = {name: m for name, m in found.items() if name not in dict(self._baseline)}
        models = {name: found.get(name, model) for name, model in self._given} or others
        return models if len(models) != 1 or self._finds else next(iter(models.values()))

    def with_baseline(self, rows: pl.LazyFrame) -> tuple[dict[str, rm.Prediction], str | None]:
        """All the models by name, and which of them is the baseline."""
        predicted = self.predicted(rows)
        models = predicted if isinstance(predicted, dict) else {self._given[0][0]: predicted}
        if not self._baseline:
            return models, None
        name, model = self.baseline(rows)
        return models | {name: model}, name

    def baseline(self, rows: pl.LazyFrame) -> tuple[str, rm.Prediction]:
        ((name, model),) = self._baseline
        found = rm.find_forecasts(rows) if self._finds else {}
        return name, found.get(name, dict(self._given).get(name, model))


def _parsed(entry: str) -> tuple[str, rm.Prediction]:
    if not (match := _DISTRIBUTION.fullmatch(entry)):
        return entry, rm.Prediction(entry)
    name, kind, arguments = match.groups()
    columns = [word for word in arguments.split(",") if "=" not in word]
    options: dict[str, Any] = dict(w.split("=", 1) for w in arguments.split(",") if "=" in w)
    model: rm.Prediction
    try:
        if kind == "interval":
            lower, upper = columns
            model = rm.Interval(lower, upper, float(options.pop("level")), **options)
        elif kind == "quantiles":
            point = options.pop("point", None)
            model = rm.Quantiles({float(share): c for share, c in options.items()}, point, *columns)
        elif kind == "normal":
            model = rm.Normal(*columns, **options)
        else:
            model = rm.Ensemble(columns if columns[1:] else columns[0], **options)
    except (TypeError, LookupError, ValueError) as error:
        raise ValueError(f"write {entry!r} like {FORMS[kind]} ({error})") from error
    return name or str(model.columns()[0]), model
