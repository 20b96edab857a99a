"""A report's answer, in three plain sentences."""

import math
from collections.abc import Mapping, Sequence

import polars as pl

from polars_regmetrics.reporting.review import Review
from polars_regmetrics.texts import shown

_VERDICTS = frozendict(
    {
        "better": "which is clearly better",
        "worse": "which is clearly worse",
        "unclear": "a difference that could be chance",
        "small": "a difference that is real, but may lie within the margin",
        None: "a difference that could not be tested",
    }
)


def sentences(review: Review, findings: Mapping[bool, pl.DataFrame | str]) -> list[str]:
    """`findings` are the weak segments, against the baseline (True) and by themselves (False)."""
    return [_overall(review), _segments(review), _weakness(review, findings)]


def _overall(review: Review) -> str:
    metric, model = review.metric, review.model
    row = review.overall.filter(model=model).row(0, named=True)
    best = f", the best of {len(review.candidates)} models," if len(review.candidates) > 1 else ""
    start = f"On {row['count']:,} rows, the {metric} of {model}{best} is {shown(row[metric])}"
    if review.baseline is None:
        lower, upper = (row.get(f"{metric}_{end}") for end in ("lower", "upper"))
        has_bounds = lower is not None and math.isfinite(lower)
        return (
            f"{start}, and likely from {shown(lower)} to {shown(upper)}."
            if has_bounds
            else f"{start}."
        )
    old = review.overall.filter(model=review.baseline)[metric].item()
    assert review.comparison is not None
    own = review.comparison.filter(model=model)
    quoted = own.filter(metric=metric)
    verdict = next(iter(quoted["verdict"]), None)
    if verdict == "unclear" and (quoted["lower"] * quoted["upper"] > 0).any():
        verdict = "small"
    worse = " and ".join(own.filter(verdict="worse")["metric"])
    but = f", but it is clearly worse by {worse}" if worse and verdict != "worse" else ""
    return f"{start} against {shown(old)} for {review.baseline}, {_VERDICTS[verdict]}{but}."


def _segments(review: Review) -> str:
    metric, model, keys = review.metric, review.model, review.keys
    if review.segments is None:
        return _bias(review)
    own = review.segments.filter(model=model)
    by = f"the {own.height:,} segments by {' and '.join(keys)}"
    if review.baseline is not None and review.gate is not None:
        return _verdicts(review.gate.table.filter(model=model), keys, by)
    loss = review.metrics[metric].loss(pl.col(metric))
    ranked = own.drop_nulls(metric).sort(loss).select(*keys, metric).rows()
    if not ranked:
        return f"None of {by} has a value."
    (*best, least), (*worst, greatest) = ranked[0], ranked[-1]
    return (
        f"Among {by}, it ranges from {shown(least)} for {_name(best)} to {shown(greatest)} for"
        f" {_name(worst)}."
    )


def _verdicts(table: pl.DataFrame, keys: Sequence[str], segments: str) -> str:
    """A segment is worse if it is by any of the metrics, and then it is not better."""
    verdict = pl.col("verdict")
    found = table.group_by(
        pl.struct(pl.selectors.by_name(keys)).alias("keys"), maintain_order=True
    ).agg(
        worse=(verdict == "worse").any(),
        better=(verdict == "better").any(),
        untested=pl.col("q_value").is_null().all(),
    )
    if found["untested"].all():
        return f"None of {segments} could be tested."
    worse = [_name(list(own.values())) for own in found.filter("worse")["keys"]]
    named = [*worse[:3], "others"] if len(worse) > 3 else worse
    metrics = table.filter(verdict="worse")["metric"].unique(maintain_order=True)
    where = f" ({', '.join(named)}) by {' or '.join(metrics)}" if worse else ""
    untested = found["untested"].sum()
    return (
        f"Of {segments}, it is clearly better in"
        f" {found.filter('better', worse=False).height or 'none'}"
        f" and clearly worse in {len(worse) or 'none'}{where}"
        + (f"; {untested:,} could not be tested." if untested else ".")
    )


def _bias(review: Review) -> str:
    bias = review.bias
    if bias is None or not math.isfinite(bias):
        return "Its mean error is not known."
    if not bias:
        return "On average its predictions are neither too high nor too low."
    return f"On average it predicts {shown(abs(bias))} too {'high' if bias > 0 else 'low'}."


def _weakness(review: Review, findings: Mapping[bool, pl.DataFrame | str]) -> str:
    tables = {key: table for key, table in findings.items() if not isinstance(table, str)}
    for against_baseline, table in tables.items():
        if table["rule"].head(1).to_list() == ["TRUE"]:
            return f"It is worse than {review.baseline} throughout, not just in one segment."
        for row in table.head(1).to_dicts():
            where = f"where {row['rule']} ({row['share']:.1%} of the rows)"
            values = f"{shown(row['value'])} against {shown(row['reference_value'])}"
            if against_baseline:
                return f"It is worse than {review.baseline} {where}, at {values}."
            nowhere = (
                f"No segment stands out against {review.baseline}, but it"
                if True in tables
                else "It"
            )
            return f"{nowhere} is weakest {where}, at {values} elsewhere."
    return (
        "A search of the features found no weak segment."
        if tables
        else f"No weak segments were sought: {str(findings[False]).partition(';')[0]}."
    )


def _name(keys: tuple[object, ...] | list[object]) -> str:
    return " / ".join(shown(key, None) for key in keys)
