"""The commands that judge rows. Each reads its columns, calls the library and reports."""

from argparse import Namespace

import polars as pl

import polars_regmetrics as rm
from polars_regmetrics.checks import suggestion
from polars_regmetrics.cli.metrics import columns_of, parse_bounds, parse_metrics, parse_value
from polars_regmetrics.cli.models import Models
from polars_regmetrics.cli.output import Output
from polars_regmetrics.cli.running import is_gate, options_of, policy_of, report_gate, with_rows
from polars_regmetrics.columns import column_named
from polars_regmetrics.formula.metric_set import SIZED, deciding
from polars_regmetrics.sources.wanted import Wanted


def evaluate(args: Namespace) -> int:
    """Score models in each segment."""
    output = Output(args)
    summary = [*rm.SUMMARY, *(SIZED if args.n_features else ())]
    metrics = parse_metrics(summary if args.summary else args.metrics, args.percent)
    sizes = [parse_value(size) for size in args.n_features or ()]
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
        *columns_of((metrics or {}).values()),
        *(s for s in sizes if isinstance(s, str)),
    ]

    require = parse_bounds(args.require)
    if require and args.average_over:
        raise ValueError("--require judges pooled rows; run it without --average-over")

    def score(rows: pl.LazyFrame) -> tuple[pl.DataFrame, rm.GateResult | None]:
        options = options_of(args, "by weight rows totals ci cluster time average_over")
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
        options = options_of(args, "by weight totals")
        return table, rm.gate(rows, args.actual, models.predicted(rows), require=require, **options)

    table, gate = with_rows(args, [*columns, *columns_of(require)], score)
    output.deliver(table, lambda table: rm.plot.segments(table))
    return report_gate(gate)


def compare(args: Namespace) -> int:
    """Test in each segment whether models are better than a baseline."""
    output, models = Output(args), Models(args)
    metrics, require = parse_metrics(args.metrics), parse_bounds(args.require)

    def judge(rows: pl.LazyFrame) -> tuple[pl.DataFrame, rm.GateResult | None]:
        options = options_of(args, "by weight cluster time ci totals") | policy_of(args)
        options["metrics"] = metrics
        predicted, options["baseline"] = models.with_baseline(rows)
        if not is_gate(args):
            return rm.compare(rows, args.actual, predicted, **options).collect(), None
        gate = rm.gate(rows, args.actual, predicted, require=require, **options)
        return gate.table, gate

    further = columns_of([*(metrics or {}).values(), *require])
    table, gate = with_rows(args, [*models.columns, *further], judge)
    output.deliver(table, lambda table: rm.plot.comparison(table))
    return report_gate(gate)


def leaderboard(args: Namespace) -> int:
    """Rank models by their scores on many series."""
    output, models = Output(args), Models(args)
    metrics = parse_metrics(args.metric and [args.metric])

    def rank(rows: pl.LazyFrame) -> tuple[pl.DataFrame, str]:
        options = options_of(args, "over by weight")
        predicted, options["baseline"] = models.with_baseline(rows)
        name, metric = next(iter(deciding(metrics, [*predicted.values()]).items()))
        return rm.leaderboard(
            rows, args.actual, predicted, metric=metric, **options
        ).collect(), name

    numbers = [*models.columns, *columns_of((metrics or {}).values())]
    table, name = with_rows(args, numbers, rank, Wanted(labels=args.over))
    output.deliver(table, lambda table: rm.plot.leaderboard(table, name))
    return 0


def stepwise(args: Namespace) -> int:
    """Select the variables of a linear, logistic or Poisson model in each segment."""
    output = Output(args)
    labels, folds = args.categorical or [], args.folds and parse_value(args.folds)
    if args.table == "stability" and not folds:
        raise ValueError("the table stability needs --folds")

    def search(rows: pl.LazyFrame) -> rm.StepwiseFit:
        rows = rows.with_columns(column_named(name).cast(pl.String) for name in labels)
        options = options_of(args, "features by weight direction criterion convention missing")
        options["offset"] = column_named(args.exposure).log() if args.exposure else args.offset
        options["family"] = args.family or ("poisson" if args.exposure else None)
        if args.event:
            rows = _with_event(rows, args.actual, args.event)
        return rm.stepwise(rows, args.actual, folds=folds, keep=args.keep or (), **options)

    as_text = [*labels, folds] if isinstance(folds, str) else labels
    wanted = Wanted(
        labels=[*as_text, args.actual] if args.event else as_text,
        either=[*(args.features or ()), *(args.keep or ())],
        rest=args.features is None,
    )
    fit = with_rows(args, [*filter(None, [args.offset, args.exposure])], search, wanted)
    tables = {
        name: getattr(fit, name) for name in ("selected", "path", "coefficients", "stability")
    }
    if args.table is None and output.is_text:
        shown = {name: table for name, table in tables.items() if table is not None}
    else:
        shown = tables[args.table or "selected"]
    output.deliver(shown, lambda _: rm.plot.path(fit))
    return 0


def _with_event(rows: pl.LazyFrame, actual: str, event: str) -> pl.LazyFrame:
    label = column_named(actual).cast(pl.String)
    known = rows.select(label.drop_nulls().unique().sort()).collect().to_series().to_list()
    if event not in known:
        raise ValueError(f"{actual!r} is never {event!r}; {suggestion(event, known)}")
    return rows.with_columns(label == event)


def cutpoints(args: Namespace) -> int:
    """Judge a probability model at each cutpoint."""
    output, models = Output(args), Models(args)

    def score(rows: pl.LazyFrame) -> pl.DataFrame:
        options = options_of(args, "by weight cutpoints best")
        return rm.cutpoints(rows, args.actual, models.predicted(rows), **options).collect()

    output.deliver(with_rows(args, models.columns, score), lambda table: rm.plot.cutpoints(table))
    return 0


def metrics(args: Namespace) -> int:
    """List the metrics."""
    Output(args).deliver(rm.catalogue())
    return 0
