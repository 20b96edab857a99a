"""Every chart is rendered, and the picture's text is read back."""

import math
import subprocess
import sys
from xml.etree import ElementTree

import polars as pl
import pytest

import polars_regmetrics as rm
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
    points = pl.DataFrame(rm.plot.cutpoints(table).data["values"])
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
