"""Finding, by what they are, the statistics that a formula needs among those of a state."""

from collections.abc import Sequence

from polars_regmetrics.states import fingerprint, format1
from polars_regmetrics.states.header import Header, StoredMetric, changed_formula, not_defined
from polars_regmetrics.states.layout import StoredStatistic


def match(common: Header, headers: Sequence[Header]) -> tuple[Header, list[dict[str, str]]]:
    """The header to merge under, and for each state its columns for that header's statistics.

    A metric that is defined here keeps what its formula needs today; any other, what it has.
    """
    metrics: dict[str, StoredMetric] = {}
    columns: list[dict[str, str]] = [{} for _ in headers]
    for column, metric in common.metrics.items():
        if layout := common.layout(column):
            whole = layout.fingerprint if metric["custom"] else None
            metric = {**metric, "statistics": layout.statistics, "fingerprint": whole}
        metrics[column] = metric
        for header, found in zip(headers, columns, strict=True):
            stored = header.metrics[column]
            if layout and not _is_identified(stored):
                stored = {**stored, "statistics": format1.identify(header, column, layout)}
            found |= _columns_for(metric, stored)
    return common._replace(metrics=metrics), columns


def _columns_for(wanted: StoredMetric, stored: StoredMetric) -> dict[str, str]:
    name, unused, found = wanted["name"], dict(stored["statistics"]), {}
    if _is_identified(wanted) != _is_identified(stored):
        raise not_defined(name)
    # Statistics that the probe rows cannot tell apart are matched in order.
    for own, statistic in wanted["statistics"].items():
        alike = (other for other, candidate in unused.items() if _same(statistic, candidate))
        column = next(alike, None) if _is_identified(wanted) else own
        if column is None or unused.pop(column, None) is None:
            raise changed_formula(name, f"that state lacks a {statistic['kind']} that it needs")
        found[own] = column
    if not fingerprint.same(wanted["fingerprint"], stored["fingerprint"]):
        raise changed_formula(name, "it gives other values")
    return found


def _is_identified(metric: StoredMetric) -> bool:
    return all(s["fingerprints"] is not None for s in metric["statistics"].values())


def _same(a: StoredStatistic, b: StoredStatistic) -> bool:
    terms = zip(a["fingerprints"] or (), b["fingerprints"] or (), strict=False)
    return a["kind"] == b["kind"] and all(fingerprint.same(*pair) for pair in terms)
