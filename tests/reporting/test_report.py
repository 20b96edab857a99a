"""The report, and the commands that review a model."""

import json
import math
import pickle
from html.parser import HTMLParser

import polars as pl
import pytest

import polars_regmetrics as rm
from polars_regmetrics.cli import main
from tests.finder.test_weak_segments import rows
from tests.support import assert_same

HOSTILE = "<img src=x>|*a*"
FRAME = rows(n=6000, day=(pl.int_range(6000) % 200).cast(pl.Date))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.headings, self.ids = [], [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.ids += [value for name, value in attributes if name == "id"]

    def handle_data(self, text):
        self.texts.append(text)
        self.headings += [text] if self.tags[-1:] == ["h2"] and text.strip() else []


def test_the_whole_story(tmp_path):
    frame = FRAME.with_columns(
        pl.col("kind").replace("b", HOSTILE), pl.col("old").shift(-1).shift()
    )
    frame = frame.rename({"new": HOSTILE})
    found = rm.report(frame, "y", ["old", HOSTILE], baseline="old", by="kind", time="day")
    old, new = rm.evaluate(frame, "y", ["old", HOSTILE])["rmse"]
    assert (
        found.answer[0]
        == f"On 5,999 rows, the rmse of {HOSTILE} is {new:.3g} against {old:.3g} for old,"
        " which is clearly worse."
    )
    assert f"clearly worse in 2 ({HOSTILE}, e)" in found.answer[1]
    assert f"\"kind\" IN ('{HOSTILE}', 'e')" in found.answer[2]
    assert (
        found.gate.failures
        == rm.gate(frame, "y", HOSTILE, baseline="old", by="kind", time="day").failures
    )

    found.save(tmp_path / "a.html")
    page = Page((tmp_path / "a.html").read_text("utf-8"))
    assert {"img", "script", "a"}.isdisjoint(page.tags)
    assert page.tags.count("svg") == 5
    assert len(set(page.ids)) == len(page.ids)
    assert {*found.answer, "The gate failed.", "the prediction of old is null"} <= set(page.texts)
    assert page.headings == [
        *("Overall", "Against old", "Segments", "Segments against old"),
        *("Weak segments against old", "Weak segments", "Trend over time", "Calibration"),
        *("The errors' distribution", "The worst rows", "Rows left out"),
    ]
    assert HOSTILE not in found.to_markdown()
    assert r"\<img src=x\>\|\*a\*" in found.to_markdown()


@pytest.mark.parametrize(
    ("frame", "model", "options", "part"),
    [
        (FRAME.select("y", "new"), "new", {}, "no further column"),
        (FRAME.clear(), "new", {"by": "kind"}, "On 0 rows"),
        (
            FRAME.with_columns(pl.col("new").shift(fill_value=math.nan)),
            "new",
            {"baseline": "old"},
            "is NaN",
        ),
        (
            FRAME,
            "new",
            {"metrics": ["median_ae", "mae"], "baseline": 9, "time": "a"},
            "could not be tested",
        ),
        (
            FRAME,
            {"i": rm.Interval(pl.col("new") - 1, pl.col("new") + 1, 0.8)},
            {"by": "kind"},
            "interval_score of i",
        ),
    ],
)
def test_sections_that_do_not_apply_are_absent(frame, model, options, part):
    found = rm.report(frame, "y", model, **options)
    assert part in repr(found)
    headings = Page(found._repr_html_()).headings
    assert ("Segments" in headings, "Trend over time" in headings) == (
        "by" in options,
        "time" in options,
    )


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    FRAME.write_csv("a.csv")
    shared = ["a.csv", "--actual", "y", "--predicted", "new"]
    for words, right in {
        "weak-segments --baseline old --features a kind": rm.weak_segments(
            FRAME, "y", "new", ["a", "kind"], baseline="old"
        ),
        "calibration --along b --bins 3 --ci 0.9": rm.calibration(
            FRAME, "y", "new", along="b", bins=3, ci=0.9
        ),
    }.items():
        command, *flags = words.split()
        assert main([command, *shared, *flags, "--format", "json"]) == 0
        assert_same(
            pl.DataFrame(json.loads(capsys.readouterr().out), right.schema), right, rel=1e-8
        )
    assert main(["report", *shared, "--baseline", "old"]) == 0
    assert capsys.readouterr().out.startswith("## new against old")
    assert (
        main(["report", *shared, "--baseline", "old", "--output", "a.md", "--fail-if-worse"]) == 1
    )
    assert "**The gate failed.**" in (tmp_path / "a.md").read_text("utf-8")


def rarely_wild():
    i = pl.int_range(20_000)
    return pl.select(y=100.0 + i % 7, g=i % 9).with_columns(
        old=pl.col("y") + (i % 2 - 0.5) * 4 + i % 11 / 50,
        new=pl.col("y") + (i % 2 - 0.5) * pl.when(i % 25 == 0).then(30).otherwise(1),
    )


def test_the_answer_names_a_metric_that_contradicts_the_first():
    answer = repr(
        rm.report(rarely_wild(), "y", "new", baseline="old", by="g", metrics=["mae", "rmse"])
    )
    assert "clearly better, but it is clearly worse by rmse." in answer
    assert "clearly better in none and clearly worse in 9 (0, 1, 2, others) by rmse." in answer


def test_segments_without_a_test_are_no_all_clear():
    answer = repr(rm.report(rarely_wild(), "y", "new", baseline="old", by="g", cluster="g"))
    assert "None of the 9 segments by g could be tested." in answer


@pytest.mark.parametrize(("metric", "best"), [("mae", "new"), ("rmse", "old"), ("r2", "old")])
def test_the_story_is_that_of_the_best_model(metric, best):
    answer = repr(rm.report(rarely_wild(), "y", ["old", "new"], metrics=metric))
    assert f"the {metric} of {best}, the best of 2 models" in answer


def test_the_table_of_segments_has_the_baselines_value_beside_the_models():
    frame = pl.select(g=pl.int_range(60) % 3, y=5.0).with_columns(
        new=pl.col("g") + 6, old=4 * pl.col("g") + 5
    )
    text = rm.report(frame, "y", "new", baseline="old", by="g", metrics="mae").to_markdown()
    assert "| 0 | 20 | 1 | 0 | worse |\n| 2 | 20 | 3 | 8 | better |\n| 1 | 20 | 2 | 4 |" in text


def test_a_report_can_be_pickled_and_its_charts_take_any_label(tmp_path):
    frame = FRAME.head(300).with_columns(pl.col("kind").replace("b", "a\x0b\uffff"))
    found = rm.report(frame.rename({"kind": "k\x01"}), "y", "new", by="k\x01", features="a")
    pickle.loads(pickle.dumps(found)).save(tmp_path / "a.html")
    assert r"a\x0b\uffff" in Page((tmp_path / "a.html").read_text("utf-8")).texts


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
def test_a_bias_that_is_rounding_is_none(dtype):
    centred = pl.col("new") - (pl.col("new") - pl.col("y")).mean()
    found = rm.report(FRAME.select("y", new=centred.cast(dtype)), "y", "new")
    assert "neither too high nor too low" in found.answer[1]


def test_quantiles_go_by_the_users_name_or_else_by_their_columns():
    frame = FRAME.select("y", lo=pl.col("new") - 1, hi=pl.col("new") + 1)
    model = rm.Quantiles({0.1: "lo", 0.9: "hi"})
    assert "crps of mine is" in repr(rm.report(frame, "y", {"mine": model}))
    assert "crps of lo–hi is" in repr(rm.report(frame, "y", model))


def test_a_model_that_is_worse_everywhere_and_a_report_on_bias_alone():
    frame = FRAME.with_columns(new=pl.col("y") + 2 * (pl.col("old") - pl.col("y")) + 1)
    assert "worse than old throughout" in rm.report(frame, "y", "new", baseline="old").answer[2]
    found = rm.report(frame, "y", "new", baseline="old", metrics="bias")
    assert (found.answer[0].endswith("clearly worse."), found.gate.passed) == (True, False)
