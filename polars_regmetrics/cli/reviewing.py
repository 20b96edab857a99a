"""The commands that look for weaknesses, and the demo."""

import textwrap
from argparse import Namespace
from pathlib import Path
from typing import Any

import polars as pl

import polars_regmetrics as rm
from polars_regmetrics.checks import check_choice
from polars_regmetrics.cli.metrics import columns_of, parse_bounds, parse_metrics
from polars_regmetrics.cli.models import Models
from polars_regmetrics.cli.output import Output, check_target, written_whole
from polars_regmetrics.cli.running import is_gate, options_of, policy_of, report_gate, with_rows
from polars_regmetrics.cli.terminal import emit
from polars_regmetrics.sources.wanted import Wanted


def report(args: Namespace) -> int:
    """Review models on one page: the answer, the gate, weak segments and charts."""
    models, metrics, require = Models(args), parse_metrics(args.metrics), parse_bounds(args.require)
    _check_report_file(args.output, [*args.files, *(args.actuals or ())])

    def review(rows: pl.LazyFrame) -> rm.Report:
        options = options_of(args, "by features weight cluster time ci title") | policy_of(args)
        predicted, options["baseline"] = models.with_baseline(rows)
        return rm.report(rows, args.actual, predicted, metrics=metrics, require=require, **options)

    numbers = [*models.columns, *columns_of([*(metrics or {}).values(), *require])]
    found = with_rows(args, numbers, review, Wanted(either=args.features or (), rest=True))
    _save(found, args.output)
    emit([f"{found!r}\n" if args.output else found.to_markdown()])
    return report_gate(found.gate) if is_gate(args) else 0


def weak_segments(args: Namespace) -> int:
    """Find the segments in which a model is weak, or worse than a baseline."""
    output, models = Output(args), Models(args)
    metrics = [*(parse_metrics(args.metric and [args.metric]) or {}).values()]
    metric = next(iter(metrics), None)

    def search(rows: pl.LazyFrame) -> pl.DataFrame:
        options = options_of(args, "features weight cluster time depth min_share top")
        if args.baseline is not None:
            options["baseline"] = models.baseline(rows)[1]
        model = models.predicted(rows)
        if isinstance(model, dict):
            if len(model) != 1:
                raise ValueError("name one model with --predicted")
            (model,) = model.values()
        return rm.weak_segments(rows, args.actual, model, metric=metric, **options).collect()

    features = Wanted(either=args.features or (), rest=args.features is None)
    output.deliver(with_rows(args, [*models.columns, *columns_of(metrics)], search, features))
    return 0


def calibration(args: Namespace) -> int:
    """Compare the mean prediction with the mean actual, in bins."""
    output, models = Output(args), Models(args)

    def binned(rows: pl.LazyFrame) -> pl.DataFrame:
        options = options_of(args, "by weight bins along ci cluster time")
        return rm.calibration(rows, args.actual, models.predicted(rows), **options).collect()

    table = with_rows(args, models.columns, binned, Wanted(either=[*filter(None, [args.along])]))
    output.deliver(table, lambda table: rm.plot.calibration(table, args.along))
    return 0


def demo(args: Namespace) -> int:
    """Review two models of flight times."""
    output = Output(args)
    _check_report_file(args.report, [])
    flights, models = rm.datasets.flights(), ["linear", "boosted"]
    options: dict[str, Any] = {"by": "carrier", "time": "date"}
    table = rm.evaluate(flights, "air_time", models, by="carrier", totals=True)

    def chart(_: object) -> Any:
        bounded = rm.evaluate(
            flights, "air_time", models, metrics="r2", ci=0.95, totals=True, **options
        )
        return rm.plot.segments(bounded)

    if output.is_text or args.report:
        features = ["carrier", "origin", "dest", "distance", "hour"]
        found = rm.report(
            flights, "air_time", models, baseline="linear", features=features, **options
        )
        _save(found, args.report)
    if not output.is_text:
        output.deliver(table, chart)
        return 0
    own = table.filter(model="boosted").sort("r2")
    failing = own.filter(pl.col("r2") < 0)
    carriers = ", ".join(sorted(failing["carrier"]))
    overall = own.filter(level=0)["r2"].item()
    lines = [
        f"Two models predict the minutes in the air of {flights.height:,} flights from New York.",
        *repr(found).splitlines(),
        f"Overall the boosted model's r2 is {overall:.2f}, yet for {carriers} it is"
        " negative: worse than guessing that carrier's mean.",
    ]
    story = "".join(textwrap.fill(line, 100) + "\n" for line in lines)
    output.deliver({story: failing.drop("level")}, chart)
    if not args.report and not args.output:
        emit(["\nFor all of this with charts, run: regmetrics demo --report review.html\n"])
    return 0


def _check_report_file(target: str | None, inputs: list[str]) -> None:
    if target:
        check_choice("the report's extension", Path(target).suffix.lower(), (".html", ".md"))
        check_target(Path(target), inputs)


def _save(found: rm.Report, target: str | None) -> None:
    if target:
        with written_whole(target) as draft:
            found.save(draft)
