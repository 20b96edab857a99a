"""Every chart is rendered, and the picture's text is read back."""

import math
import subprocess
import sys
from xml.etree import ElementTree

import polars as pl
import pytest

import polars_regmetrics as rm
from polars_regmetrics.plot.clipping import clipped
from tests.support import clean

KEY, HOSTILE = "a.b[0]'\"", "</script><img src=x>"
FRAME = clean().with_columns(pl.col("g").replace("a", HOSTILE).alias(KEY))
SPOILT = FRAME.with_columns(
    pl.when(g="b").then(math.nan).otherwise(pl.col("pred", "chance")).name.keep()
)
CHARTS = {
    "segments": lambda data, by: rm.plot.segments(
        rm.evaluate(data, "y", ["pred", "other"], by=by, metrics={"m.a[e]": "mae"}, ci=0.9)
    ),
    "comparison": lambda data, by: rm.plot.comparison(
        rm.compare(data, "y", "pred", baseline="other", by=by, metrics=["mae", "r2"])
    ),
    "calibration": lambda data, by: rm.plot.calibration(rm.calibration(data, "y", "pred", by=by)),
    "histogram": lambda data, by: rm.plot.error_histogram(
        rm.error_histogram(data, "y", "pred", by=by, bins=[-1, 0, 1])
    ),
    "cutpoints": lambda data, by: rm.plot.cutpoints(rm.cutpoints(data, "event", "chance", by=by)),
    "path": lambda data, by: rm.plot.path(rm.stepwise(data, "y", ["pred", "other", "w"], by=by)),
}


@pytest.fixture
def texts(tmp_path):
    def texts(chart):
        rm.plot.save(chart, tmp_path / "chart.svg")
        picture = ElementTree.parse(tmp_path / "chart.svg")
        return [
            node.text
            for node in picture.iter()
            if node.tag.endswith(("text", "tspan")) and node.text
        ]

    return texts


@pytest.mark.parametrize("chart", CHARTS)
def test_odd_names_stay_text_and_nan_is_marked(chart, texts):
    assert HOSTILE in texts(CHARTS[chart](FRAME, KEY))
    assert any(text.endswith(f"by {KEY}") for text in texts(CHARTS[chart](FRAME, KEY)))
    assert any("NaN" in text or "no model" in text for text in texts(CHARTS[chart](SPOILT, KEY)))
    assert len(texts(CHARTS[chart](FRAME, None))) > 4
    assert texts(CHARTS[chart](FRAME.clear(), KEY))


@pytest.mark.parametrize("metric", ["mae", "r2", "bias"])
def test_many_segments_show_the_worst_and_say_so(metric, texts):
    frame = pl.select(g=pl.int_range(1000) // 2, y=pl.int_range(1000) % 2).with_columns(
        pred=pl.col("y") - pl.col("g")
    )
    shown = texts(
        rm.plot.segments(
            rm.evaluate(frame, "y", "pred", by=pl.format("s{}", "g").alias("g")), metric
        )
    )
    assert [text for text in shown if text[0] == "s"][:2] == ["s499", "s498"]
    assert "The worst 30 of 500 segments" in shown


def test_null_infinity_and_totals_are_labelled(texts):
    frame = pl.DataFrame({"g": ["a", "b", None], "y": [1.0, None, 1], "pred": [math.inf, 1, 2]})
    shown = texts(rm.plot.segments(rm.evaluate(frame, "y", "pred", by="g", totals=True)))
    assert {"inf", "null", "(null)", "(all)"} <= set(shown)


def test_a_time_key_gives_a_line(texts):
    table = rm.evaluate(FRAME, "y", "pred", by=[pl.col("day").cast(pl.Date), "h"], ci=0.9)
    chart = rm.plot.segments(table)
    assert "line" in [layer.mark.type for layer in chart.layer]
    assert "mae by day / h" in texts(chart)


def test_long_curves_are_thinned_but_keep_their_peak():
    table = rm.cutpoints(clean(20_000), "event", pl.col("chance") + pl.col("w") / 100)
    points = drawn(rm.plot.cutpoints(table))
    assert points.height < 700
    assert points.filter(score="f1")["value"].max() == table["f1"].max()


def test_files(tmp_path):
    chart = CHARTS["segments"](FRAME, KEY)
    rm.plot.save(chart, tmp_path / "a.png")
    rm.plot.save(chart, tmp_path / "a.html")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "<img src=x>" not in page
    assert r"\u003c/script\u003e" in page
    assert "<script src=" not in page.replace(' type="text/javascript"', "")


def test_the_wrong_table_is_refused():
    with pytest.raises(ValueError, match="takes a table of compare"):
        rm.plot.comparison(rm.evaluate(FRAME, "y", "pred"))


@pytest.mark.parametrize(
    ("module", "call", "extra"),
    [
        ("altair", "rm.plot", "plot"),
        ("distributed", "rm.distributed.evaluate('a', 'y', 'p')", "dask"),
    ],
)
def test_a_missing_extra_says_what_to_install(module, call, extra):
    code = f"import sys; sys.modules[{module!r}] = None; import polars_regmetrics as rm; {call}"
    assert (
        f"polars-regmetrics[{extra}]"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_star_import_and_help_need_no_extra():
    code = (
        "import pydoc, sys; sys.modules['altair'] = sys.modules['distributed'] = None;"
        "import polars_regmetrics as rm; from polars_regmetrics import *;"
        "print('stepwise' in pydoc.render_doc(rm, renderer=pydoc.plaintext))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == "True", done.stderr


def drawn(chart):
    return pl.DataFrame(chart.data["values"], infer_schema_length=None)


def test_a_far_value_or_bound_is_clipped_and_marked(texts):
    table = pl.DataFrame({"g": [*"abcdef"], "count": 9, "mae": [1.0, 2, 3, 2, 1, 5000]})
    table = table.with_columns(
        mae_lower=pl.col("mae") - 0.5, mae_upper=pl.Series([2.0, 900, 4, 3, 2, 6000])
    )
    chart = rm.plot.segments(table)
    assert drawn(chart).select(pl.max_horizontal("at", "to").max()).item() < 6
    assert {"5,000", "An arrow marks a value or a bound beyond the axis"} <= set(texts(chart))


@pytest.mark.parametrize(
    "keys",
    [
        pl.Series([5, 20, 100]),
        pl.Series([1, 2, 3]).cast(pl.Duration("ms")),
        pl.Series(["low", "mid", "high"], dtype=pl.Enum(["low", "mid", "high"])),
        pl.Series(["(-inf, 5]", "(5, 20]", "(20, inf]"]),
    ],
)
def test_keys_with_an_order_are_drawn_in_it(keys, texts):
    table = rm.evaluate(pl.DataFrame({"g": keys, "y": 0, "p": [0.2, 0.3, 0.1]}), "y", "p", by="g")
    names = [str(key) for key in keys]
    assert [text for text in texts(rm.plot.segments(table)) if text in names] == names


def test_a_renamed_metric_has_no_worst(texts):
    table = rm.evaluate(FRAME, "y", "pred", by="g", metrics={"fit": "r2"})
    assert "The first 2 of 3 segments" in texts(rm.plot.segments(table, limit=2))


def test_times_keep_their_fractions_and_zone(texts):
    time = (pl.col("day") * 250).cast(pl.Datetime("ms", "Asia/Tokyo"))
    chart = rm.plot.segments(rm.evaluate(FRAME, "y", "pred", by=time))
    assert drawn(chart)["time"].n_unique() == 20
    assert "day (Asia/Tokyo)" in texts(chart)


@pytest.mark.parametrize("chart", CHARTS)
def test_a_segment_may_be_named_like_a_part_of_javascript(chart, texts):
    frame = FRAME.with_columns(pl.col("g").replace({"a": "constructor", "b": "__proto__"}))
    assert {"constructor", "__proto__"} <= {
        text.strip("\u200b") for text in texts(CHARTS[chart](frame, "g"))
    }


def test_charts_say_what_they_compare_and_what_is_best(texts):
    assert "pred against other: mae, r2" in texts(CHARTS["comparison"](FRAME, None))
    best = rm.cutpoints(FRAME, "event", "chance", best="f1").row(0, named=True)
    assert f"best f1 {best['f1']:.3} at {best['cutpoint']}" in texts(
        CHARTS["cutpoints"](FRAME, None)
    )
    chart = rm.plot.calibration(rm.calibration(FRAME, "y", "pred", along="g", ci=0.9))
    assert {"a", "b", "c"} <= set(texts(chart))
    assert drawn(chart)["from"].null_count() == 0


def test_a_long_tail_does_not_squeeze_the_default_histogram():
    frame = FRAME.with_columns(pl.col("pred") + 1e4 * (pl.int_range(pl.len()) == 0))
    table = rm.error_histogram(frame, "y", "pred")
    assert table["share"].max() < 0.2
    assert (table["count"].sum(), table["upper"][-1]) == (frame.height, math.inf)


def test_a_far_value_stays_on_its_side_of_the_line():
    rows = clipped(pl.DataFrame({"value": [-90.0, -85, -80, -82, -88, 2330]}), line=0)
    assert 0 < rows["at"][-1] < 100


def test_a_leaderboard_marks_the_best_value_and_calibration_names_its_axis():
    flights = rm.datasets.flights()
    ranked = rm.leaderboard(flights, "air_time", ["linear", "boosted"], over="carrier")
    for name, lines in {"mae": [], "bias": [0], "coverage_80": [0.8]}.items():
        layers = rm.plot.leaderboard(ranked, name).to_dict()["layer"]
        assert [x["datum"] for one in layers if "datum" in (x := one["encoding"]["x"])] == lines
    bins = rm.calibration(flights, "air_time", "boosted", along="hour")
    assert (
        rm.plot.calibration(bins, "hour").to_dict()["layer"][0]["encoding"]["x"]["title"] == "hour"
    )


def test_a_thinned_curve_still_names_a_value_that_cannot_be_drawn():
    row = pl.int_range(1000)
    table = pl.select(cutpoint=row / 1000, f1=pl.when(row != 501).then(row / 1000))
    marks = {row["mark"] for row in rm.plot.cutpoints(table, ("f1",)).data["values"]}
    assert marks == {None, "has null"}


def test_the_one_worse_segment_stays_on_the_axis():
    table = pl.DataFrame({"g": [*"abcd"], "count": 9, "bias": [-0.09, -0.1, -0.11, 0.22]})
    assert {row["beyond"] for row in rm.plot.segments(table).data["values"]} == {0}


def test_calibration_draws_every_interval_and_marks_a_cut_one():
    means = [1.0, 1.1, 1.2, 1.3, 9.0]
    table = pl.DataFrame(
        {"bin": range(5), "lower": means, "upper": means, "count": 9}
    ).with_columns(
        predicted_mean="lower",
        actual_mean="lower",
        actual_mean_lower=pl.col("lower") - 0.1,
        actual_mean_upper=pl.Series([1.1, 500, 1.3, 1.4, 9.1]),
    )
    rows = rm.plot.calibration(table).data["values"]
    assert [(row["to"], row["is_cut_above"]) for row in rows[1::3]] == [(17, True), (9.1, False)]


def test_a_wide_bin_is_drawn_lower():
    frame = pl.DataFrame({"y": 0.0, "pred": [0.5, 1.5, 3.0, 5.0]})
    table = rm.error_histogram(frame, "y", "pred", bins=[0, 1, 2, 6])
    heights = [row["height"] for row in rm.plot.error_histogram(table).data["values"]]
    assert heights == [0.25, 0.25, 0.125]


@pytest.mark.parametrize(("scores", "best"), [(("recall",), None), (("youden",), "best youden 1")])
def test_cutpoints_marks_an_optimum_where_there_is_one(scores, best):
    table = rm.cutpoints(pl.DataFrame({"y": [0, 0, 1], "p": [0.1, 0.2, 0.7]}), "y", "p")
    texts = [row["best"] for row in rm.plot.cutpoints(table, scores).data["values"] if row["best"]]
    assert [text[:13] for text in texts] == ([best] if best else [])
