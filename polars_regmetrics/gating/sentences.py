"""The frame of checks in plain words."""

from typing import Any

import polars as pl

from polars_regmetrics.gating.checks import Rule


def failures(checks: pl.DataFrame) -> list[str]:
    """A sentence for each failed check, those about all rows first."""
    failed = checks.remove("passed").sort(pl.col("segment").is_not_null(), maintain_order=True)
    if Rule.ROWS in failed["rule"]:
        return ["there are no rows to judge"]
    # A loss that is over the limit is usually over the margin too.
    is_over_limit = (pl.col("rule") == str(Rule.LIMIT)).any().over("model", "metric")
    failed = failed.remove(is_over_limit, rule=str(Rule.MARGIN))
    return [
        f"{check['model']} in {check['segment'] or 'all rows'}: {_reason(**check)}"
        for check in failed.iter_rows(named=True)
    ]


def caveats(checks: pl.DataFrame) -> list[str]:
    """A sentence for each model of which something could not be tested."""
    found = []
    for (model,), own in checks.drop_nulls("model").group_by("model", maintain_order=True):
        untested = own.filter("passed", pl.col("note").is_not_null())
        overall, segments = (untested.filter(rule=str(r)) for r in (Rule.MARGIN, Rule.SEGMENT))
        if overall.height and own.filter(rule=str(Rule.LIMIT))["note"].has_nulls():
            found.append(f"{model} in all rows: only the limit was checked ({overall['note'][0]})")
        n_untested = segments["segment"].n_unique()
        n_segments = own.filter(rule=str(Rule.SEGMENT))["segment"].n_unique()
        if n_untested:
            found.append(
                f"{model}: {n_untested:,} of {n_segments:,} segments could not be tested, such as"
                f" {segments['segment'][0]} ({segments['note'][0]})"
            )
    return found


def _reason(rule: str, metric: str, figure: Any, bound: float, **check: Any) -> str:
    new, old = check["value"], check["baseline_value"]
    match Rule(rule):
        case Rule.INVALID:
            return f"{figure:,.0f} of its predictions {'is' if figure == 1 else 'are'} NaN or inf"
        case Rule.SKIPPED:
            return f"it has no prediction for {_rows(figure)}"
        case Rule.REQUIRE if figure is None or figure != figure:
            return f"{metric} is {'undefined' if figure is None else 'NaN'}, so it misses its bound"
        case Rule.REQUIRE:
            side = "at least" if figure < bound else "at most"
            return f"{metric} is {figure:.6g}, but must be {side} {bound:g}"
        case Rule.UNSCORED:
            return f"{metric} leaves out {_rows(figure)}, on which a column of its own is null"
        case Rule.EVENTS:
            return (
                f"too few events to judge: {figure:,.0f}, and min_events is {bound:g}"
                " (an event is an actual other than 0, or other than 1 where most are 1)"
            )
        case Rule.LIMIT if figure is None:
            return f"{metric} cannot be compared: {check['note']}"
        case Rule.TOTAL:
            return (
                f"its total is too {'high' if new > 0 else 'low'}, and further off than the"
                f" baseline's by {figure:.1%} of the actuals' size (bias {new:.6g} against"
                f" {old:.6g}), over the margin of {_percent(bound)}"
            )
    kind = "over the limit" if rule == Rule.LIMIT else "significantly over the margin"
    return (
        f"{metric} is {figure:,.1%} worse ({new:.6g} against {old:.6g}),"
        f" {kind} of {_percent(bound)}"
    )


def _rows(count: float) -> str:
    return f"{count:,.0f} row{'' if count == 1 else 's'}"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%" if share < 10 else f"{share:,.0%}"
