"""Rows that sum up other rows, and rows that only seem to."""

import random

import numpy as np
import polars as pl
import pytest

import polars_regmetrics as rm
from tests.sources.saving import mae, save

ROWS = "g,y,p\na,10,12\nb,25,24\nc,40,43\nd,7,8\n"


@pytest.mark.parametrize(
    ("below", "footer"),
    [
        *[(last, 1) for last in ("Totaal,82,87", ",82,87", "合計,82,87\n\n", "Mean,20.5,21.8")],
        ("Total,82,\n", 1),
        ("Totaal,82,87\n\nSource: our own\n", 2),
        ("Average,20.5,22\nTotal,82,87\n", 2),
        ('"All\nregions",82,87\n', 2),
    ],
)
def test_a_last_total_is_refused_with_advice_that_works(below, footer):
    for data in (save(ROWS + below), rm.scan("a.csv")):
        with pytest.raises(ValueError, match=f"rows? 6 .*footer={footer}.*footer=0"):
            mae(data)
    assert mae(rm.scan("a.csv", footer=footer)) == [(4, 0, 1.75)]
    assert sum(mae(rm.scan("a.csv", footer=0))[0][:2]) > 4


@pytest.mark.usefixtures("_any_block_size")
@pytest.mark.parametrize("low", [1, -40, -99])
@pytest.mark.parametrize("place", [0, 130, 300])
def test_the_sum_of_all_other_rows_anywhere(place, low):
    rng = random.Random(low)
    rows = [[rng.randint(low, low + 90) for _ in "yp"] for _ in range(300)]
    rows.insert(place, [sum(column) for column in zip(*rows, strict=True)])
    with pytest.raises(ValueError, match=f"row {place + 2} of a.csv sums up"):
        mae(save(pl.DataFrame(rows, ["y", "p"], orient="row")))


def test_a_last_total_may_be_smaller_than_its_parts():
    with pytest.raises(ValueError, match="row 6 of"):
        mae(save("y,p\n50,48\n-31,-30\n-25,-21\n17,15\n11,12\n"))


@pytest.mark.parametrize(
    "summary",
    [
        *("B Total,,71,74", "Total: B,,71,74", "B,Subtotal,71,74", "B,Average,35.5,37"),
        *("South Total,,71,74", "Mittelwert B,,35.5,37", "B Zwischensumme,,71,74"),
    ],
)
@pytest.mark.parametrize("place", [4, 6])
def test_a_labelled_summary_above_or_below_its_group(summary, place):
    rows = ["g,item,y,p", "A,1,12,15", "A,2,23,21", "A,3,17,11", "B,1,41,47", "B,2,30,27"]
    rows.insert(place, summary)
    text = "\n".join([*rows, "C,1,5,9", "C,2,8,3", "C,3,9,7", "C,4,2,6", ""])
    with pytest.raises(ValueError, match=f"row {place + 1} of a.csv sums up other rows"):
        mae(save(text))
    assert mae(save(text.replace(",71,74", ",81,74").replace(",37", ",39")))[0][0] == 10


def test_all_subtotals_are_named():
    groups = "A,12,15\nA,23,20\nA Sum,35,35\nB,41,47\nB,30,28\nB Sum,71,75\n"
    with pytest.raises(ValueError, match="rows 4 and 7 of"):
        mae(save(f"g,y,p\n{groups}D,1,1\n"))


@pytest.mark.usefixtures("_any_block_size")
@pytest.mark.parametrize("summary", ["Subtotal,400,600\n" + "b,1,5\n" * 90, "Mean,2,3\n"])
def test_a_labelled_summary_of_rows_in_earlier_blocks(summary):
    with pytest.raises(ValueError, match="row 202 of"):
        mae(save("g,y,p\n" + "a,1,2\na,3,4\n" * 100 + summary))


@pytest.mark.parametrize(
    "rows",
    [
        "a,1,2\nb,2,3\nc,3,5",
        "a,0,0\nb,0,0\nc,1,1\nd,0,0\ne,1,1",
        "a,10,12\nb,25,24\nc,40,43\nTotal,30,31",
        "A,12,15\nTotal,11,13\nTotal,22,24\nTotal,33,37\nB,40,9\nB,8,3\nB,7,6",
        "Average,131,127\nGood,262,251\nAverage,77,83\nPoor,19,31\nAverage,133,129",
    ],
)
def test_rows_that_only_look_like_totals_are_data(rows):
    assert mae(save(f"g,y,p\n{rows}\n"))[0][0] == rows.count("\n") + 1


@pytest.mark.parametrize("top", [5, 60])
def test_average_may_be_a_grade(top):
    rng = random.Random(0)
    grades = [rng.choice(["Poor", "Average", "Good", "a total loss"]) for _ in range(300)]
    values = [rng.randint(1, top) for _ in grades]
    assert mae(save(pl.DataFrame({"g": grades, "y": values, "p": values})))[0][0] == 300


def test_rounded_numbers_of_both_signs_are_data():
    for seed in range(10):
        numbers = np.random.default_rng(seed).normal(size=(300, 30)).round(1)
        assert rm.scan(save(pl.DataFrame(numbers))).collect().height == 300


def test_a_title_that_begins_with_total_is_no_mean_of_years_and_ids():
    films = ["Alien,1979,101", "Heat,1995,102", "Jaws,1975,103", "Total Recall,1990,104"]
    assert rm.scan(save("\n".join(["film,year,id", *films, ""]))).collect().height == 4


def test_a_mean_is_found_beside_a_constant_prediction():
    with pytest.raises(ValueError, match=r"row 5 .*footer=1"):
        mae(save("g,y,p\na,1,5\nb,2,5\nc,9,5\nAverage,4,5\n"))


def test_a_footer_is_not_advised_plainly_for_one_file_of_several():
    paths = [save("g,y,p\na,1,2\nb,2,3\nTotal,3,5\n"), save("g,y,p\na,1,2\n", "b.csv")]
    with pytest.raises(ValueError, match=r"delete it .*only if that suits every file"):
        mae(paths)
