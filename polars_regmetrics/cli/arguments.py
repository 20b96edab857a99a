"""The commands' flags, which are named like the library's arguments."""

import argparse
from collections.abc import Callable
from typing import NoReturn

from polars_regmetrics.cli import commands, flags, monitoring, reviewing
from polars_regmetrics.cli.reading import add_reading_flags
from polars_regmetrics.texts import harmless

type Command = Callable[[Callable[[argparse.Namespace], int], str], argparse.ArgumentParser]

_METRICS_HELP = "names, each with any options as in pinball:quantile=0.9 or skill:baseline=naive"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {harmless(message)} (see --help)\n")


def parser() -> argparse.ArgumentParser:
    root = _Parser(
        prog="regmetrics",
        description="Judge regression models per segment: Parquet, Arrow, CSV, JSON Lines or xlsx.",
        epilog="example: regmetrics demo",
    )
    subparsers = root.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], int], example: str) -> argparse.ArgumentParser:
        sub = subparsers.add_parser(
            name := run.__name__.replace("_", "-"),
            help=run.__doc__,
            description=run.__doc__,
            epilog=f"example:\n  regmetrics {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        sub.set_defaults(
            run=run,
            files=[],
            actuals=None,
            ci=None,
            plot=None,
            cluster=None,
            time=None,
            average_over=None,
            forecasts=False,
        )
        return sub

    for add in (_evaluate, _compare, _leaderboard, _stepwise, _cutpoints):
        add_reading_flags(sub := add(command))
        flags.output(sub)
    _reviewing(command)
    _monitoring(command)
    flags.output(command(commands.metrics, "--format markdown"), plot=False)
    demo = command(reviewing.demo, "--report review.html")
    demo.add_argument("--report", metavar="FILE", help="write the whole review as .html or .md")
    flags.output(demo)
    return root


def _evaluate(command: Command) -> argparse.ArgumentParser:
    evaluate = command(commands.evaluate, "sales.csv --actual y --predicted old new --by region")
    flags.columns(evaluate)
    chosen = evaluate.add_mutually_exclusive_group()
    flags.many(chosen, "--metrics", "METRIC", _METRICS_HELP)
    chosen.add_argument("--summary", action="store_true", help="the thirteen classic figures")
    evaluate.add_argument("--percent", action="store_true", help="give MAPE and its kin in percent")
    flags.many(
        evaluate, "--n-features", "SIZE", "the models' size, or one per model; adds the criteria"
    )
    flags.rows(evaluate)
    flags.many(
        evaluate, "--average-over", "COLUMN", "score each of these series, and give the mean"
    )
    flags.inference(evaluate, ci=None)
    flags.require(evaluate)
    return evaluate


def _compare(command: Command) -> argparse.ArgumentParser:
    compare = command(
        commands.compare,
        "sales.csv --actual y --predicted new --baseline old --by region --fail-if-worse",
    )
    flags.columns(compare)
    compare.add_argument(
        "--baseline", required=True, metavar="MODEL", help="the predictions to beat"
    )
    flags.many(compare, "--metrics", "METRIC", f"{_METRICS_HELP} (default: rmse)")
    flags.inference(compare, ci=0.95)
    flags.gate(compare)
    return compare


def _leaderboard(command: Command) -> argparse.ArgumentParser:
    leaderboard = command(
        commands.leaderboard, "backtest.csv --actual y --forecasts --over unique_id --metric wql"
    )
    flags.columns(leaderboard)
    flags.many(leaderboard, "--over", "COLUMN", "the keys of the series", required=True)
    leaderboard.add_argument("--metric", help="with any options (default: rmse)")
    leaderboard.add_argument("--baseline", metavar="MODEL", help="adds each model's skill over it")
    return leaderboard


def _stepwise(command: Command) -> argparse.ArgumentParser:
    stepwise = command(
        commands.stepwise, "cars.csv --actual mpg --features wt hp cyl --criterion bic"
    )
    flags.columns(stepwise, predicted=False)
    flags.many(stepwise, "--features", "COLUMN", "the candidates (default: all other columns)")
    flags.many(stepwise, "--keep", "COLUMN", "features that always stay")
    flags.many(stepwise, "--categorical", "COLUMN", "features whose numbers are mere labels")
    for flag, choices, text in (
        ("--direction", ["backward", "forward", "both", "exhaustive"], "how to search"),
        ("--criterion", ["aic", "aicc", "bic", "adj_r2"], "what to judge a model by"),
        ("--convention", ["rss", "statsmodels", "r"], "how the criteria count"),
        ("--missing", ["drop", "level"], "what a null in a category is"),
    ):
        stepwise.add_argument(
            flag, choices=choices, default=choices[0], help=f"{text} (default: {choices[0]})"
        )
    stepwise.add_argument(
        "--family",
        choices=["gaussian", "binomial", "poisson"],
        help="default: binomial for an actual of 0 and 1, else gaussian",
    )
    stepwise.add_argument(
        "--event", metavar="LABEL", help="the actual's label whose chance to model"
    )
    known = stepwise.add_mutually_exclusive_group()
    known.add_argument("--offset", metavar="COLUMN", help="a term with the coefficient 1")
    known.add_argument(
        "--exposure", metavar="COLUMN", help="its logarithm is the offset, and the family poisson"
    )
    stepwise.add_argument(
        "--folds", metavar="N", help="a number or a column; adds out-of-fold scores"
    )
    stepwise.add_argument(
        "--table",
        choices=["selected", "path", "coefficients", "stability"],
        help="which table to give (default: all as text, else selected)",
    )
    return stepwise


def _cutpoints(command: Command) -> argparse.ArgumentParser:
    cutpoints = command(
        commands.cutpoints, "churn.parquet --actual left --predicted chance --best f1"
    )
    flags.columns(cutpoints)
    flags.many(cutpoints, "--cutpoints", "NUMBER", "default: every distinct prediction", float)
    cutpoints.add_argument(
        "--best",
        metavar="SCORE",
        help="keep the best row by accuracy, precision, recall, specificity, f1 or youden",
    )
    return cutpoints


def _reviewing(command: Command) -> None:
    report = command(
        reviewing.report,
        "sales.csv --actual y --predicted new --baseline old --by region --output review.html",
    )
    weak = command(reviewing.weak_segments, "sales.csv --actual y --predicted new --baseline old")
    calibration = command(
        reviewing.calibration, "claims.csv --actual y --predicted new --along age"
    )
    for sub in (report, weak, calibration):
        flags.columns(sub, by=sub is not weak)
        flags.units(sub)
        add_reading_flags(sub)
    for sub in (report, weak):
        sub.add_argument("--baseline", metavar="MODEL", help="the predictions to compare with")
        flags.many(sub, "--features", "COLUMN", "where to seek weak segments (default: all others)")
    flags.many(report, "--metrics", "METRIC", _METRICS_HELP)
    flags.confidence(report, 0.95)
    flags.gate(report)
    report.add_argument("--title", help="the report's heading")
    report.add_argument(
        "--output", metavar="FILE", help="an .html or .md file (default: print Markdown)"
    )
    weak.add_argument("--metric", help="with any options (default: rmse)")
    weak.add_argument(
        "--depth", type=int, default=2, help="the most features in a rule (default: 2)"
    )
    weak.add_argument(
        "--min-share",
        type=float,
        default=0.005,
        metavar="SHARE",
        help="of the rows (default: 0.005)",
    )
    weak.add_argument("--top", type=int, default=10, help="the most findings (default: 10)")
    weak.set_defaults(by=None, ci=0.95)
    flags.output(weak, plot=False)
    calibration.add_argument("--bins", type=int, default=10, help="their number (default: 10)")
    calibration.add_argument(
        "--along", metavar="COLUMN", help="what to bin (default: the prediction)"
    )
    flags.confidence(calibration, None)
    flags.output(calibration)


def _monitoring(command: Command) -> None:
    accumulate = command(
        monitoring.accumulate,
        "today.csv --actual y --predicted pred --by store date --output states/2027-01-02.parquet",
    )
    flags.columns(accumulate)
    flags.many(accumulate, "--metrics", "METRIC", _METRICS_HELP)
    flags.rows(accumulate)
    add_reading_flags(accumulate)
    accumulate.add_argument(
        "--output", required=True, metavar="FILE", help="a .parquet or .arrow file"
    )
    accumulate.set_defaults(format=None)

    finalize = command(monitoring.finalize, "states/ --by store --ci 0.95 --time date")
    trailing = command(monitoring.trailing, "states/ --time date --period 28d")
    drift = command(
        monitoring.drift, 'states/ --time date --recent 7d --as-of "$(date -I)" --fail-if-worse'
    )
    explain = command(monitoring.explain_change, "states/ --time date --recent 7d --metric mae")
    for sub in (finalize, trailing, drift, explain):
        sub.add_argument("files", nargs="+", metavar="STATE", help="files, globs or folders")
        sub.add_argument("--by", nargs="*", metavar="KEY", help="default: all keys but the time")
        sub.add_argument(
            "--overlap",
            choices=["error", "add", "replace"],
            default="error",
            help="for files that share a segment and time (default: error)",
        )
        flags.output(sub)
    flags.inference(finalize, ci=None)
    for sub, flag in ((trailing, "--period"), (drift, "--recent"), (explain, "--recent")):
        sub.add_argument("--time", required=True, metavar="KEY", help="of dates or whole numbers")
        sub.add_argument(flag, required=True, metavar="DURATION", help="such as 7d or 3mo")
    trailing.add_argument("--every", metavar="DURATION", help="the step between windows")
    for sub in (drift, explain):
        flags.many(sub, "--reference", "SPAN", "a duration, or two times (default: all before)")
        sub.add_argument("--as-of", metavar="DATE", help="today (default: the state's last time)")
    explain.add_argument("--metric", help="one of the state's (default: the first that drift uses)")
    flags.many(drift, "--metrics", "METRIC", "of the state's (default: not wape, r2 and the like)")
    drift.add_argument(
        "--lag", metavar="DURATION", help="how late actuals may be (default: four windows)"
    )
    flags.confidence(drift, 0.95)
    flags.margin(drift)
    drift.add_argument(
        "--fail-if-worse",
        action="store_true",
        help="exit with 1 unless the usual volume was tested and is fine",
    )
