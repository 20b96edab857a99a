"""Scores of distributions, row by row from their definitions, sharing no code with the library."""

import math
from fractions import Fraction
from statistics import NormalDist

import polars_regmetrics as rm

# Over the columns a, b and c, in rows in which `members` lists all three.
KINDS = {
    "interval": rm.Interval("a", "c", level=0.5, point="b"),
    "quantiles": rm.Quantiles({0.75: "c", 0.25: "a", 0.5: "b"}),
    "normal": rm.Normal("b", "sd"),
    "columns": rm.Ensemble(["a", "b", "c", "sd"]),
    "list": rm.Ensemble("members"),
}
CASES = [
    *((name, {"level": 0.5}) for name in ("coverage", "interval_width", "interval_score")),
    *((name, {}) for name in ("crps", "wql", "crossing_rate", "mae")),
    ("crps", {"fair": True}),
    ("pinball", {"quantile": 0.75}),
]


def quantiles_of(kind, row):
    return {0.25: row["a"], **({0.5: row["b"]} if kind == "quantiles" else {}), 0.75: row["c"]}


def members_of(kind, row):
    return row["members"] if kind == "list" else [row[name] for name in ("a", "b", "c", "sd")]


def columns_read(kind, name, row):
    if kind in ("columns", "list"):
        return members_of(kind, row) or [None]
    if name == "mae":
        return [row["b"]]
    if kind == "normal":
        return [row["b"], math.nan if (row["sd"] or 0) < 0 else row["sd"]]
    if name == "pinball":
        return [row["c"]]
    if name in ("crps", "wql", "crossing_rate"):
        return list(quantiles_of(kind, row).values())
    return [row["a"], row["c"]]


def quantile(kind, row, share):
    if kind == "normal":
        return row["b"] + row["sd"] * NormalDist().inv_cdf(share)
    if kind in ("interval", "quantiles"):
        return quantiles_of(kind, row)[share]
    members = members_of(kind, row)
    reached = {x: Fraction(sum(z <= x for z in members), len(members)) for x in members}
    return (
        min(x for x in members if reached[x] >= share)
        + min(x for x in members if reached[x] > share)
    ) / 2


def pinball(y, predicted, share):
    return max(share * (y - predicted), (share - 1) * (y - predicted))


def crps(kind, row, fair=False):
    y = row["y"]
    if kind == "normal":
        if not (sd := row["sd"]):
            return abs(y - row["b"])
        z, unit = (y - row["b"]) / sd, NormalDist()
        return sd * (z * (2 * unit.cdf(z) - 1) + 2 * unit.pdf(z) - 1 / math.sqrt(math.pi))
    if kind in ("interval", "quantiles"):
        own = quantiles_of(kind, row)
        return 2 * sum(pinball(y, value, share) for share, value in own.items()) / len(own)
    members = members_of(kind, row)
    pairs = len(members) * (len(members) - fair)
    spread = sum(abs(x - z) for x in members for z in members) / pairs if pairs else math.nan
    return sum(abs(x - y) for x in members) / len(members) - spread / 2


def term(kind, name, row, level=None, fair=False, **options):
    y = row["y"]
    if name in ("crps", "wql"):
        return crps(kind, row, fair)
    if name == "mae":
        members = members_of(kind, row) if kind in ("columns", "list") else [row["b"]]
        return abs(sum(members) / len(members) - y)
    if name == "pinball":
        return pinball(y, quantile(kind, row, options["quantile"]), options["quantile"])
    if name == "crossing_rate":
        values = list(quantiles_of(kind, row).values()) if kind in ("interval", "quantiles") else []
        return values != sorted(values)
    lower, upper = quantile(kind, row, 0.25), quantile(kind, row, 0.75)
    score = (pinball(y, lower, 0.25) + pinball(y, upper, 0.75)) * 4
    return {"coverage": lower <= y <= upper, "interval_width": upper - lower}.get(name, score)


def expected(kind, name, rows, **options):
    """Under the three rules. Every row has a weight `w`."""
    reads_actual = name not in ("interval_width", "crossing_rate")
    rows = [
        r for r in rows if None not in (r["y"], r["w"], *columns_read(kind, name, r)) and r["w"]
    ]
    if not rows:
        return None
    for row in rows:
        values = [*columns_read(kind, name, row), row["w"], row["y"] if reads_actual else 0]
        if any(map(math.isnan, values)) or row["w"] < 0:
            return math.nan
    total = sum(row["w"] * term(kind, name, row, **options) for row in rows)
    size = sum(row["w"] * (abs(row["y"]) if name == "wql" else 1) for row in rows)
    return total / size if size else total and math.inf
