"""Axes on which one far value or bound does not flatten the rest."""

import polars as pl

# A value is far if it lies so many times the width of the middle half beyond that half.
_FAR = 8
_LEAST_VALUES = 4


def clipped(rows: pl.DataFrame, over: str | None = None, line: float | None = None) -> pl.DataFrame:
    """Add where to draw the `value` and its bounds: `at`, `from` and `to`.

    `beyond` is 1 or −1 for a value that lies beyond the axis, and so are `from_beyond` and
    `to_beyond` for its bounds. Each value of the column `over` has its own axis. An axis reaches
    past any `line` that is drawn on it, so that a far value stays on its own side of that.
    """
    if "lower" not in rows.columns:
        rows = rows.with_columns(lower=pl.lit(None, pl.Float64), upper=pl.lit(None, pl.Float64))
    value, lower, upper = (_finite(name) for name in ("value", "lower", "upper"))
    first, third = value.quantile(0.25, "higher"), value.quantile(0.75, "lower")
    to_line = None if line is None else (value.median() - line).abs()
    margin = _FAR * pl.max_horizontal(third - first, value.abs().median() / 4, to_line)
    is_near = value.is_between(first - margin, third + margin)
    near = pl.when(is_near | (value.count() < _LEAST_VALUES) | (margin == 0)).then(value)
    span = pl.max_horizontal(near.max() - near.min(), 1.5 * (upper - lower).quantile(0.5, "lower"))
    # Without room of its own, a far value would seem to equal the last near one.
    room = pl.max_horizontal(span, near.abs().max() / 10) / 6
    ends = {}
    for name, sign in (("least", -1), ("greatest", 1)):
        last = pl.max_horizontal((sign * near).max(), None if line is None else sign * line)
        bounds = sign * (lower if sign < 0 else upper)
        last_bound = pl.when(bounds <= last + span).then(bounds).max()
        is_cut = (
            pl.max_horizontal(sign * value, bounds) > pl.max_horizontal(last, last_bound)
        ).any()
        end = sign * (pl.max_horizontal(last, last_bound) + is_cut * room)
        ends[name] = end.over(over) if over else end
    rows = rows.with_columns(**ends)
    for column, field, flag in (
        (value, "at", "beyond"),
        (lower, "from", "from_beyond"),
        (upper, "to", "to_beyond"),
    ):
        inside = column.clip("least", "greatest")
        rows = rows.with_columns(inside.alias(field), (column - inside).sign().alias(flag))
    return rows


def _finite(name: str) -> pl.Expr:
    column = pl.col(name).cast(pl.Float64)
    return pl.when(column.is_finite()).then(column)
