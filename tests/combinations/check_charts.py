"""Charts hold the values of their tables, which the other checks compare with the truth."""

from xml.etree import ElementTree

import polars as pl

import polars_regmetrics as rm
from tests.combinations.check_scores import MODELS
from tests.combinations.check_selection import features
from tests.combinations.registry import covers
from tests.combinations.truth import assert_rows


def segment_names(table, keys):
    return [
        " / ".join("(null)" if row[key] is None else str(row[key]) for key in keys)
        if keys
        else "all rows"
        for row in table.to_dicts()
    ]


def assert_drawn(chart, table, keys, **fields):
    """Each field of the chart's data holds the table's column of that name, in its segment."""
    spec = chart.to_dict(validate=False)
    drawn = spec["data"].get("values") or spec.get("datasets", {}).get(spec["data"].get("name"), [])
    table = table.lazy().collect()
    names = pl.Series(segment_names(table, keys), dtype=pl.String)
    assert_rows(pl.DataFrame(drawn), table.select(segment=names, **fields).to_dicts())


@covers("plot.segments", "plot.save")
def chart_of_segments(case):
    table = rm.evaluate(case.data, "y", MODELS, metrics="mae", ci=0.8, **case.options)
    chart, keys = rm.plot.segments(table), case.by
    fields = {"model": "model", "value": "mae", "lower": "mae_lower", "upper": "mae_upper"}
    if case.types == "dates" and keys:  # the first key becomes an axis, with no place for null
        time, *keys = keys
        table = table.drop_nulls(time)
        is_date = table.collect_schema()[time] == pl.Date
        fields["time"] = pl.col(time).dt.to_string("%F" if is_date else "%FT%TZ")
    assert_drawn(chart, table, keys, **fields)

    rm.plot.save(chart, case.folder / "chart.svg")
    texts = set(ElementTree.parse(case.folder / "chart.svg").getroot().itertext())
    assert (f"mae by {' / '.join(case.by)}" if case.by else "mae") in texts


@covers("plot.comparison")
def chart_of_comparison(case):
    table = rm.compare(case.data, "y", "pred", baseline="other", metrics="mae", **case.options)
    assert_drawn(
        rm.plot.comparison(table), table, case.by, value="difference", lower="lower", upper="upper"
    )


@covers("plot.calibration")
def chart_of_calibration(case):
    table = rm.calibration(case.data, "y", "pred", bins=3, **case.options)
    assert_drawn(
        rm.plot.calibration(table), table, case.by, predicted="predicted_mean", actual="actual_mean"
    )


@covers("plot.error_histogram")
def chart_of_errors(case):
    table = rm.error_histogram(case.data, "y", "pred", bins=3, **case.options)
    assert_drawn(
        rm.plot.error_histogram(table), table, case.by, start="lower", end="upper", share="share"
    )


@covers("plot.cutpoints")
def chart_of_cutpoints(case):
    table = rm.cutpoints(case.data, "event", "chance", **case.options)
    assert_drawn(rm.plot.cutpoints(table, ("f1",)), table, case.by, cutpoint="cutpoint", value="f1")


@covers("plot.path")
def chart_of_path(case):
    fit = rm.stepwise(case.data, "y", features(case), **case.options)
    assert_drawn(rm.plot.path(fit), fit.path, case.by, step="step", term="term", value="aic")
