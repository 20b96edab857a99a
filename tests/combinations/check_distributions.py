"""The tables that look at single predictions: `calibration`, `cutpoints`, `error_histogram`."""

import itertools
import math

import numpy as np

import polars_regmetrics as rm
from tests.combinations.registry import covers
from tests.combinations.truth import assert_rows, counted, ratio, score, segments, total_weight


def quantile_bins(rows, bins):
    """A row's bin is told by the share of the weight that was predicted lower."""
    found = {}
    for row in sorted(rows, key=lambda row: row["pred"]):
        below = total_weight(other for other in rows if other["pred"] < row["pred"])
        found.setdefault(int(bins * below // total_weight(rows)), []).append(row)
    return found or {None: []}


@covers("calibration")
def calibration(case):
    expected = [
        labels
        | {
            "bin": number,
            "lower": min((row["pred"] for row in held), default=None),
            "upper": max((row["pred"] for row in held), default=None),
            **{name: score(name, held) for name in ("count", "predicted_mean", "actual_mean")},
        }
        for labels, rows in segments(case)
        if rows
        for number, held in quantile_bins(counted(rows, "y", "pred"), 4).items()
    ]
    table = rm.calibration(case.data, "y", "pred", bins=4, **case.options)
    assert_rows(case.collected(table), expected)


def confusion(rows, cutpoint):
    cells = {"tp": (1, True), "fp": (0, True), "fn": (1, False), "tn": (0, False)}
    row = {"cutpoint": cutpoint}
    for name, cell in cells.items():
        row[name] = total_weight(r for r in rows if (r["event"], r["chance"] >= cutpoint) == cell)
    for name in ("accuracy", "precision", "recall", "specificity", "f1"):
        row[name] = score(name, rows, "event", "chance", cutpoint=cutpoint)
    return row


@covers("cutpoints")
def cutpoints(case):
    for given in (None, [0.3, 0.5]):
        expected = []
        for labels, rows in segments(case):
            kept = counted(rows, "event", "chance")
            points = given or sorted({row["chance"] for row in kept}) or [None]
            expected += [labels | confusion(kept, point) for point in points if rows]
        table = rm.cutpoints(case.data, "event", "chance", cutpoints=given, **case.options)
        assert_rows(case.collected(table), expected)


def histogram(rows, edges):
    """The bins between the edges, and those beyond them if they hold anything."""
    bins = list(itertools.pairwise([-math.inf, *edges, math.inf]))
    held = [[] for _ in bins]
    for row in rows:
        error = row["pred"] - row["y"]
        held[sum(edge <= error for edge in edges) - (error == edges[-1])].append(row)
    for (lower, upper), own in zip(bins, held, strict=True):
        if own or math.isfinite(upper - lower):
            share = ratio(total_weight(own), total_weight(rows))
            yield {"lower": lower, "upper": upper, "count": len(own), "share": share}


@covers("error_histogram")
def error_histogram(case):
    ((_, everything),) = segments(case, by=[])
    errors = [row["pred"] - row["y"] for row in counted(everything, "y", "pred")]
    given = [-2.0, 0.0, 1.5]
    for bins, edges in [(given, given), (4, np.histogram_bin_edges(errors or [0], 4).tolist())]:
        expected = [
            labels | row
            for labels, rows in segments(case)
            if rows or not labels
            for row in histogram(counted(rows, "y", "pred"), edges)
        ]
        table = rm.error_histogram(case.data, "y", "pred", bins=bins, **case.options)
        assert_rows(case.collected(table), expected)
