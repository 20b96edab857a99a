"""The frame of checks in plain words."""

from typing import Any

import polars as pl

from polars_regmetrics.gating.checks import Rule

_IS_OVER = pl.col("figure").fill_nan(None) > pl.col("bound")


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
    """Sentences on what passed without being judged, for each model."""
    found = []
    for (model,), own in checks.drop_nulls("model").group_by("model", maintain_order=True):
        margins, segments, totals, unpaired = (
            own.filter(rule=str(rule)).sort(pl.col("figure").fill_nan(None), nulls_last=False)
            for rule in (Rule.MARGIN, Rule.SEGMENT, Rule.TOTAL, Rule.UNPAIRED)
        )
        if n_rows := sum(unpaired["figure"]):
            found.append(f"{model}: the baseline lacks {_rows(n_rows)}, which were not compared")
        if margins["note"].count() and own.filter(rule=str(Rule.LIMIT))["figure"].count():
            note, far = margins["note"].drop_nulls()[0], totals.filter(_IS_OVER).to_dicts()
            also = "".join(f"; {_total(**check)}" for check in far)
            found.append(f"{model} in all rows: only the limit was checked ({note}){also}")
        if (untested := segments.drop_nulls("note")).height:
            worst = untested.row(-1, named=True)
            is_over = untested.select(_IS_OVER).to_series()[-1]
            found.append(
                f"{model}: {untested['segment'].n_unique():,} of {segments['segment'].n_unique():,}"
                f" segments could not be tested, such as {worst['segment']} ({worst['note']})"
                + (f", where {_worse(**worst)}" if is_over else "")
            )
    return found


def _reason(rule: str, metric: str, figure: Any, bound: float, **check: Any) -> str:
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
            return f"{_total(**check)}, a gap over the margin of {_percent(bound)}"
    kind = "over the limit" if rule == Rule.LIMIT else "significantly over the margin"
    return f"{_worse(metric, figure, **check)}, {kind} of {_percent(bound)}"


def _worse(metric: str, figure: float, value: float, baseline_value: float, **_: Any) -> str:
    return f"{metric} is {figure:,.1%} worse ({value:.6g} against {baseline_value:.6g})"


def _total(value: float, baseline_value: float, **_: Any) -> str:
    new, old = (f"{abs(v):,.1%} too {'high' if v > 0 else 'low'}" for v in (value, baseline_value))
    return f"its total is {new}, and the baseline's {old}"


def _rows(count: float) -> str:
    return f"{count:,.0f} row{'' if count == 1 else 's'}"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%" if share < 10 else f"{share:,.0%}"
