"""What tables should hold, as lists of rows. Nothing here uses the library."""

import functools

import polars as pl

from tests import oracle
from tests.support import close_to


def assert_rows(table, expected):
    """The table has these rows in this order. It may have further columns."""
    assert table.height == len(expected)
    for row, right in zip(table.to_dicts(), expected, strict=True):
        assert {name: row[name] for name in right} == {
            name: close_to(value, rel=1e-9) if isinstance(value, float) else value
            for name, value in right.items()
        }


def in_order(values, dtype):
    """The distinct values as tables sort them: an enum as declared, and null last."""
    rank = dtype.categories.to_list().index if dtype == pl.Enum else None
    return sorted(set(values) - {None}, key=rank) + [None] * (None in values)


def segments(case, totals=False, by=None):
    """The labels and the rows of each segment, with any total after its parts."""
    by, frame = case.by if by is None else by, case.frame

    def split(rows, labels):
        level = len(labels)
        for key in by[level : level + 1]:
            for value in in_order([row[key] for row in rows], frame.schema[key]):
                yield from split([row for row in rows if row[key] == value], labels | {key: value})
        if totals:
            yield dict.fromkeys(by) | labels | {"level": level}, rows
        elif level == len(by):
            yield labels, rows

    numbers = frame.cast(dict.fromkeys(["y", "pred", "event", "w"], pl.Float64))
    return split(numbers.with_columns(w=pl.col("w") if case.weight else 1.0).to_dicts(), {})


def complete(rows, *columns):
    return [row for row in rows if all(row[name] is not None for name in (*columns, "w"))]


def counted(rows, *columns):
    return [row for row in complete(rows, *columns) if row["w"] > 0]


def counts(rows, *columns):
    missing = len(rows) - len(complete(rows, *columns))
    return {"count": len(counted(rows, *columns)), "n_missing": missing}


def total_weight(rows):
    return float(sum(row["w"] for row in rows))


def ratio(top, bottom):
    return top / bottom if bottom else None


def mean(rows, term):
    return ratio(sum(row["w"] * term(row) for row in rows), total_weight(rows))


def score(name, rows, actual="y", model="pred", **options):
    """A metric by the oracle, which is slow enough to be worth remembering."""
    rows = complete(rows, actual, model)
    values = tuple((row[actual], row[model], row["other"], row["w"]) for row in rows)
    return _score(name, values, **options)


@functools.cache
def _score(name, values, **options):
    schema = dict.fromkeys(["y", "pred", "other", "w"], pl.Float64)
    return oracle.expected(name, pl.DataFrame(values, schema, orient="row"), "w", **options)


def scores(case, metrics, models=("pred",), **split):
    """The rows of `evaluate`, with all models on the rows that they have in common."""
    return [
        labels
        | ({"model": model} if len(models) > 1 else {})
        | counts(rows, "y", *models)
        | {name: score(name, complete(rows, *models), model=model) for name in metrics}
        for labels, rows in segments(case, **split)
        for model in models
    ]
