"""The variance and the skewness of terms, from all rows or from parts of them."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from polars_regmetrics.engine.frames import reduce_by

_FIGURES = ("variance", "skew", "mean", "count")


def columns_of(name: str) -> list[pl.Expr]:
    """A term's variance and skewness, and in a part also its mean and count."""
    return [pl.col(f"{name} {figure}") for figure in _FIGURES]


def of_rows(terms: Mapping[str, pl.Expr], *, will_merge: bool = False) -> list[pl.Expr]:
    return [
        value.alias(f"{name} {figure}")
        for name, term in terms.items()
        for figure, value in zip(
            _FIGURES if will_merge else _FIGURES[:2],
            (term.var(ddof=0), term.skew(), term.mean(), term.count().cast(pl.Float64)),
            strict=False,
        )
    ]


def merged(parts: pl.LazyFrame, keys: Sequence[str], names: Iterable[str]) -> pl.LazyFrame:
    aggregations = []
    for name in names:
        variance, skew, mean, count = columns_of(name)
        total = count.sum()
        overall = (count * mean).sum() / total
        gap = mean - overall
        second = (count * (variance + gap**2)).sum() / total
        cubes = skew.fill_nan(0.0).fill_null(0.0) * variance**1.5 + 3 * variance * gap + gap**3
        values = (second, (count * cubes).sum() / total / second**1.5, overall)
        aggregations += [
            pl.when(total > 0).then(value).alias(f"{name} {figure}")
            for figure, value in zip(_FIGURES, values, strict=False)
        ]
        aggregations.append(total)
    return reduce_by(parts, keys, aggregations)
