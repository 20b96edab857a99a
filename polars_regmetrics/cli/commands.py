"""Each command reads its columns, calls the library and reports."""

import json
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import polars as pl

import polars_regmetrics as rm
from polars_regmetrics.checks import check_distinct
from polars_regmetrics.cli.models import Models
from polars_regmetrics.cli.output import Output
from polars_regmetrics.cli.reading import reading_options
from polars_regmetrics.cli.terminal import complain, progress
from polars_regmetrics.columns import column_named
from polars_regmetrics.formula.metric import Metric, find
from polars_regmetrics.formula.metric_set import SIZED
from polars_regmetrics.sources.files import Files, naming_damage
from polars_regmetrics.sources.wanted import Wanted

T = TypeVar("T")

GATE_FAILED = 1


def evaluate(args: Namespace) -> int:
    """Score models in each segment."""
    output = Output(args)
    summary = [*rm.SUMMARY, *(SIZED if args.n_features else ())]
    metrics = _metrics(summary if args.summary else args.metrics, args.percent)
    sizes = [_value(size) for size in args.n_features or ()]
    models = Models(args)
    if len(sizes) not in (0, 1, len(args.predicted or ())):
        raise ValueError("--n-features takes one size, or one for each column of --predicted")
    if args.percent and not any("percent" in m.parameters for m in (metrics or {}).values()):
        raise ValueError(
            "--percent applies to mape, smape and median_ape; add --summary or --metrics"
        )
    n_features = (
        dict(zip(args.predicted, sizes, strict=True)) if len(sizes) > 1 else next(iter(sizes), None)
    )
    columns = [
        *models.columns,
        *_columns_of((metrics or {}).values()),
        *(s for s in sizes if isinstance(s, str)),
    ]

    require = _bounds(args.require)
    if require and args.average_over:
        raise ValueError("--require judges pooled rows; run it without --average-over")

    def score(rows: pl.LazyFrame) -> "tuple[pl.DataFrame, rm.GateResult | None]":
        options = _options(
            args, "by", "weight", "rows", "totals", "ci", "cluster", "time", "average_over"
        )
        table = rm.evaluate(
            rows,
            args.actual,
            models.predicted(rows),
            metrics=metrics,
            n_features=n_features,
            **options,
        ).collect()
        if not require:
            return table, None
        options = _options(args, "by", "weight", "totals")
        return table, rm.gate(rows, args.actual, models.predicted(rows), require=require, **options)

    table, gate = _run(args, [*columns, *_columns_of(require)], score)
    output.deliver(table, lambda table: rm.plot.segments(table))
    return _report(gate)


def compare(args: Namespace) -> int:
    """Test in each segment whether models are better than a baseline."""
    output, models = Output(args), Models(args)
    metrics, require = _metrics(args.metrics), _bounds(args.require)
    rules: dict[str, Any] = {"require": require}
    rules |= {} if args.limit is None else {"limit": args.limit}
    is_gate = args.fail_if_worse or require or args.limit is not None

    def judge(rows: pl.LazyFrame) -> "tuple[pl.DataFrame, rm.GateResult | None]":
        names = ("by", "weight", "cluster", "time", "ci", "margin", "totals")
        options = _options(args, *names)
        options |= {"metrics": metrics, "baseline": models.baseline(rows)[1]}
        if not is_gate:
            return rm.compare(rows, args.actual, models.predicted(rows), **options).collect(), None
        gate = rm.gate(rows, args.actual, models.predicted(rows), **options, **rules)
        return gate.table, gate

    further = _columns_of([*(metrics or {}).values(), *require])
    table, gate = _run(args, [*models.columns, *further], judge)
    output.deliver(table, lambda table: rm.plot.comparison(table))
    return _report(gate)


def leaderboard(args: Namespace) -> int:
    """Rank models by their scores on many series."""
    output, models = Output(args), Models(args)
    ((name, metric),) = (_metrics([args.metric]) or {}).items()

    def rank(rows: pl.LazyFrame) -> pl.DataFrame:
        predicted, options = models.predicted(rows), _options(args, "by", "weight")
        if not isinstance(predicted, dict):
            predicted = {models.names[0]: predicted}
        if args.baseline is not None:
            options["baseline"], predicted[options["baseline"]] = models.baseline(rows)
        return rm.leaderboard(
            rows, args.actual, predicted, over=args.over, metric=metric, **options
        ).collect()

    table = _run(args, [*models.columns, *_columns_of([metric])], rank, Wanted(labels=args.over))
    output.deliver(table, lambda table: rm.plot.leaderboard(table, name))
    return 0


def stepwise(args: Namespace) -> int:
    """Select the variables of a linear model in each segment."""
    output = Output(args)
    labels = args.categorical or []

    def search(rows: pl.LazyFrame) -> "rm.StepwiseFit":
        rows = rows.with_columns(column_named(name).cast(pl.String) for name in labels)
        options = _options(args, "features", "by", "weight", "direction", "criterion", "convention")
        return rm.stepwise(rows, args.actual, keep=args.keep or (), **options)

    features = [*(args.features or ()), *(args.keep or ())]
    fit = _run(args, [], search, Wanted(labels=labels, either=features, rest=args.features is None))
    if args.table is None and output.is_text:
        output.deliver(
            {name: getattr(fit, name) for name in ("selected", "path", "coefficients")},
            lambda _: rm.plot.path(fit),
        )
    else:
        output.deliver(getattr(fit, args.table or "selected"), lambda _: rm.plot.path(fit))
    return 0


def cutpoints(args: Namespace) -> int:
    """Judge a probability model at each cutpoint."""
    output, models = Output(args), Models(args)

    def score(rows: pl.LazyFrame) -> pl.DataFrame:
        options = _options(args, "by", "weight", "cutpoints", "best")
        return rm.cutpoints(rows, args.actual, models.predicted(rows), **options).collect()

    output.deliver(_run(args, models.columns, score), lambda table: rm.plot.cutpoints(table))
    return 0


def metrics(args: Namespace) -> int:
    """List the metrics."""
    Output(args).deliver(rm.catalogue())
    return 0


def demo(args: Namespace) -> int:
    """Score two models of flight times, overall and for each carrier."""
    output = Output(args)
    flights, models = rm.datasets.flights(), ["linear", "boosted"]
    table = rm.evaluate(flights, "air_time", models, by="carrier", totals=True)
    overall = table.filter(level=0, model="boosted")["r2"].item()
    failing = table.filter(pl.col("r2") < 0, model="boosted")["carrier"]
    story = (
        f"Minutes in the air for {flights.height:,} flights from New York.\n"
        f"Overall the boosted model's r2 is {overall:.2f}, yet for {', '.join(failing)} it is"
        " negative: worse than guessing that carrier's mean.\n"
    )

    def chart(_: object) -> Any:
        bounded = rm.evaluate(
            flights,
            "air_time",
            models,
            by="carrier",
            metrics="r2",
            ci=0.95,
            time="date",
            totals=True,
        )
        return rm.plot.segments(bounded)

    output.deliver({story: table} if output.is_text else table, chart)
    return 0


def _run(
    args: Namespace,
    numbers: Sequence[str],
    work: Callable[[pl.LazyFrame], T],
    more: Wanted | None = None,
) -> T:
    more = more or Wanted()
    wanted = more._replace(
        numbers=[args.actual, *numbers, *([args.weight] if args.weight else [])],
        labels=[
            *more.labels,
            *(args.by or ()),
            *(args.cluster or ()),
            *filter(None, [args.time]),
            *(args.average_over or ()),
        ],
        rest=more.rest or args.forecasts,
    )
    options = reading_options(args)
    with progress("Working"), naming_damage(args.files, options):
        return work(Files.find(args.files, options).scan(wanted))


def _options(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names}


def _metrics(entries: Sequence[str] | None, percent: bool = False) -> dict[str, Metric[...]] | None:
    """`pinball:quantile=0.9` is named `pinball`, or in full where pinball is asked for twice."""
    if entries is None:
        return None
    names = [entry.partition(":")[0] for entry in entries]
    columns = [n if names.count(n) == 1 else entry for n, entry in zip(names, entries, strict=True)]
    check_distinct(columns, "name each metric once")
    chosen = {}
    for column, name, entry in zip(columns, names, entries, strict=True):
        metric = find(name)
        options: dict[str, object] = (
            {"percent": True} if percent and "percent" in metric.parameters else {}
        )
        for setting in filter(None, entry.partition(":")[2].split(",")):
            option, equals, text = setting.partition("=")
            if not equals:
                raise ValueError(f"write the options of a metric as {name}:{option}=VALUE")
            options[option] = _value(text)
        chosen[column] = metric = metric.with_options(**options)
        for option in metric.missing_options:
            raise ValueError(f"{name} needs {option}; write it as {name}:{option}=VALUE")
    return chosen


def _columns_of(metrics: Iterable[Metric[...]]) -> list[str]:
    """The columns that the metrics' options name."""
    return [c for metric in metrics for c in metric.recipe.columns if isinstance(c, str)]


def _bounds(entries: Sequence[str] | None) -> dict[Any, Any]:
    """`wape=0.1`, `count=30..inf` or `within:tolerance=5=0.9`, as the library's `require`."""
    bounds = {}
    for entry in entries or ():
        name, _, bound = entry.rpartition("=")
        try:
            ends = tuple(map(float, bound.split(".."))) if name else ()
        except ValueError:
            ends = ()
        if len(ends) not in (1, 2):
            raise ValueError(f"write a bound like wape=0.1 or bias=-1..2, not {entry!r}")
        (metric,) = (_metrics([name]) or {}).values()
        bounds[metric] = ends if len(ends) == 2 else ends[0]
    return bounds


def _report(gate: "rm.GateResult | None") -> int:
    if gate is None:
        return 0
    for failure in gate.failures:
        complain(f"gate failed: {failure}")
    untested = gate.table["verdict"].null_count() if "q_value" in gate.table.columns else 0
    if untested and gate.passed:
        complain(f"gate passed, but {untested:,} rows of the table allow no test; see their note")
    return 0 if gate.passed else GATE_FAILED


def _value(text: str) -> Any:
    """A number, a flag, or else the text."""
    try:
        value = json.loads(text.lower())
    except ValueError:
        return text
    return value if isinstance(value, int | float) else text
