"""Delimited text as people save it."""

import csv
import gzip
import random
from datetime import UTC, date, datetime

import polars as pl
import pytest

import polars_regmetrics as rm
from tests.sources.saving import mae, save

pytestmark = pytest.mark.usefixtures("_any_block_size")


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[("$1,200.50", 1200.5), ("($30.00)", -30), ("-$10.00", -10), ("$ (4.00)", -4)],
        *[("1.200,50 €", 1200.5), ("(3,50 €)", -3.5), ("R$ 1.234,5", 1234.5), ("USD 12", 12)],
        *[("$1,200", 1200), (" $ -  ", 0), ("30.00-", -30), ("1'234.5", 1234.5), ("−2", -2)],
        *[("12%", 0.12), ("-0,5 %", -0.005), ("Yes", 1), ("NO", 0), ("12,34,567.5", 1234567.5)],
        *[
            ("?", None),
            (".", None),
            (".A", None),
            ("#N/A", None),
            (" ", None),
            ("1e3", 1000),
            ("１２．５", 12.5),
        ],
    ],
)
def test_numbers(cell, value):
    table = rm.evaluate(save(f"y\tp\n{cell}\t0\n"), "y", "p", metrics="actual_mean")
    assert table.row(0) == ((0, 1, None) if value is None else (1, 0, value))


@pytest.mark.parametrize(
    "cell", ["12 kg", "-", "1,2,3", "--1", "(-1)", "1-2", "$", "1 2", "5%%", "10²"]
)
def test_what_is_no_number(cell):
    with pytest.raises(ValueError, match=r"row 43 of a\.csv has .* which is not a number"):
        mae(save("y\tp\n" + "1.5\t0\n" * 40 + f"\n{cell}\t0\n1\t1\n"))


@pytest.mark.parametrize(
    "text",
    [
        '"y","p"\n"1",10,11\n"2",20,23\n',
        '"y","p","note"\n"1",10,11,\n"2",20,23,\n',
        '"y" "p"\n"Mazda RX4" 10 11\n"Fiat" 20 23\n',
        '"","y","p"\n"1",10,11\n"2",20,23\n',
        "y,p\n10,11\n\ufeffy,p\n20,23\n",
        "y;p;a, kg;b, kg\n10;11;1,5;2,5\n20;23;1,5;2,5\n",
        "Scores, May\n\ny,p\n10,11\n20,23\n\nSource: our own, unchecked, May\n",
        "g,y,p\nx^,10,11\n   \n,,\nx^,20,23\nAll figures are estimates\n",
        "y\tp\n1\t10\t11\n2\t20\t23\n",
        '"y" "p"\n"1" 10,5 11,5\n"2" 20,5 23,5\n',
        "```\ng,y,p\na,10,11\nb,20,23\n```\n",
        "y   p\n10  11\n20  23\n",
    ],
)
def test_layouts_with_and_without_knowing_the_columns(text):
    assert mae(save(text)) == mae(rm.scan("a.csv")) == [(2, 0, 2)]


def test_a_separator_at_the_end_of_each_row_is_no_row_name():
    assert mae(save('"id","y","p"\n"1",10,11,\n"2",20,23,\n')) == [(2, 0, 2)]


def test_the_separator_is_the_one_that_yields_the_columns():
    table = rm.evaluate(save("a, kg;p, kg\n1,5;2,5\n"), "a, kg", "p, kg")
    assert table["mae"].item() == 1
    assert rm.scan("a.csv").collect().to_dicts() == [{"a, kg": 1.5, "p, kg": 2.5}]


def test_cells_agree_with_pythons_reader():
    rng = random.Random(0)
    pieces = ["a", "b", ",", '"', "\n", "é", "y", "x^"]
    rows = [["k" + "".join(rng.choices(pieces, k=4)) + "k", rng.random(), i] for i in range(300)]
    with open("a.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["g", "y", "p"], *rows])
    assert rm.scan("a.csv").collect().rows() == [tuple(row) for row in rows]


def test_keys_that_look_the_same_are_the_same():
    save("g,y,p\nOld Town,1,2\nOld\u00a0Town ,1,4\nSão,1,1\nSa\u0303o,1,1\n\u00a0,1,2\n")
    assert mae("a.csv", by="g") == [("Old Town", 2, 0, 2), ("São", 2, 0, 0), (None, 1, 0, 1)]


def test_keys_that_are_numbers_stay_as_written_and_sort_as_numbers():
    save("g,y,p\n10,1,2\n9,1,4\n09,1,1\n")
    assert [row[0] for row in mae("a.csv", by="g")] == ["09", "9", "10"]
    assert rm.gate("a.csv", "y", "p", by="g", require={"mae": 9}).table["g"][-1] == "10"


def test_scan_types_a_column_by_all_its_cells():
    early, late = "1,1,1,,yes,2026-01-31\n", "2,1.5,007,x,No,NA\n"
    rows = rm.scan(save("a,b,c,d,e,f\n" + early * 3000 + late)).collect()
    assert rows.dtypes == [pl.Int64, pl.Float64, pl.String, pl.String, pl.Boolean, pl.Date]
    assert rows.row(-1) == (2, 1.5, "007", "x", False, None)


def test_a_column_with_a_bad_cell_matters_only_when_it_is_read():
    rows = rm.scan(save("y,p,size\n1,2,1.5\n1,2,2.5\n1,2,XL\n"))
    assert mae(rows) == [(3, 0, 1)]
    with pytest.raises(ValueError, match=r"'XL'.*text='size'"):
        rows.collect()
    assert rm.scan("a.csv", text="size").collect()["size"][-1] == "XL"


@pytest.mark.parametrize("separator", ",;")
def test_the_decimal_mark_may_show_only_late(separator):
    lines = ["y|p", *["1|1"] * 3000, "1.234|0", *["1|1"] * 99, '"0,5"|0,5'.replace("|0,5", "|0")]
    assert mae(save("\n".join(lines).replace("|", separator))) == [(3101, 0, 1234.5 / 3101)]


@pytest.mark.parametrize(
    "form", ["%F", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%a %-d/%-m/%Y"]
)
def test_dates_sort_as_dates(form):
    days = [date(2024, 2, 1)] * 30 + [date(2023, 12, 31), date(2024, 1, 2)]
    written = pl.Series(days).dt.to_string(form)
    save(pl.DataFrame({"d": written, "y": 1, "p": 2}))
    assert [row[0] for row in mae("a.csv", by="d")] == sorted(set(days))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["Feb 2024", "Dec 2023"], [date(2023, 12, 1), date(2024, 2, 1)]),
        (["13/1/2024 9:05", "13/1/2024"], [datetime(2024, 1, 13), datetime(2024, 1, 13, 9, 5)]),
        (
            ["2024-10-27T02:30:00+02:00", "2024-10-27T01:30:00Z"],
            [datetime(2024, 10, 27, hour, 30, tzinfo=UTC) for hour in (0, 1)],
        ),
        (["2.1.10", "1.2.11"], ["1.2.11", "2.1.10"]),
        (["2024-01-31", "later"], ["2024-01-31", "later"]),
    ],
)
def test_months_times_and_what_is_no_date(cells, values):
    save(pl.DataFrame({"d": cells, "y": 1, "p": 2}))
    assert [row[0] for row in mae("a.csv", by="d")] == values


def test_dates_that_could_be_either_way_round():
    save("d,y,p\n01/02/2024,1,2\n02/01/2024,1,4\n")
    with pytest.raises(ValueError, match=r"'01/02/2024'.*either way round.*date_format='%d/%m/%Y'"):
        mae("a.csv", by="d")
    assert mae(rm.scan("a.csv")) == [(2, 0, 2)]
    assert mae(rm.scan("a.csv", date_format="%d/%m/%Y"), by="d")[0] == (date(2024, 1, 2), 1, 0, 3)


ROWS = "g,y,p\na,10,12\nb,25,24\nc,40,43\nd,7,8\n"


@pytest.mark.parametrize(
    "last",
    [
        "Totaal,82,87",
        ",82,87",
        "合計,82,87\n\n",
        "Mean,20.5,21.8",
        "All,20.5,21.75",
        "Grand Total,3,4",
    ],
)
def test_a_total_is_refused_with_advice_that_works(last):
    with pytest.raises(ValueError, match=r"row 6 .* sums up the rows above.*footer=1.*footer=0"):
        mae(save(ROWS + last))
    assert mae(rm.scan("a.csv", footer=1)) == [(4, 0, 1.75)]
    assert mae(rm.scan("a.csv", footer=0))[0][0] == 5


@pytest.mark.parametrize(
    "below",
    [
        "Totaal,82,87\n\nSource: our own\n",
        "Som,82,87\nAantal,4,4\n",
        "Average,20.5,22\nTotal,82,87\n",
    ],
)
def test_the_advice_counts_the_lines_below_a_total(below):
    with pytest.raises(ValueError, match="footer=2"):
        mae(save(ROWS + below))
    assert mae(rm.scan("a.csv", footer=2)) == [(4, 0, 1.75)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g,y,p\nN,10,12\nN,25,24\nN,35,36\nS,40,43\nS,7,8\nS,47,51\n,82,87\n", "subtotals"),
        ("g,y,p\nN,10,12\nN,25,24\nN,35,36\nS,40,43\nS,7,8\nS,47,51\n", "subtotals"),
        ("y,p\n" + "3,4\n5,7\n" * 20 + "160,220\n160,220\n", "sums up the rows above"),
        ("g,y,p\nAll,82,87\n" + ROWS[6:], "row 2 .* sum of the others"),
        ("y,p\n" + "3,4\n5,7\n" * 9 + "72,5.5\n", "sums up the rows above"),
        ("g,y,p\nN,35,36\nN,10,12\nN,25,24\nS,47,51\nS,40,43\nS,7,8\n", "subtotals"),
        ("y,p\n47,51\n10,12\n90,96\n25,24\n40,43\n43,45\n7,8\n8,9\n", "subtotals"),
    ],
)
def test_other_totals(text, message):
    with pytest.raises(ValueError, match=message):
        mae(save(text))


@pytest.mark.parametrize(
    "y",
    [
        [1, 2, 3],
        [1, 2, 3, 6],
        [10, 20, 30, 40, 50],
        [10, 20, 30, 100, 200, 300],
        [0, 0, 1, 0, 0, 0, 0, 0, 0, 1],
        [2**i for i in range(14)],
        [2**i for i in range(14, 0, -1)],
        [50] * 12,
    ],
)
def test_rows_that_add_up_by_chance_are_data(y):
    frame = pl.DataFrame({"y": y}).with_columns(p=pl.col("y") * 1.1)
    assert mae(save(frame))[0][0] == len(y)


def test_a_firm_may_be_called_total():
    assert mae(save(ROWS + "Total,30,31\n"))[0][0] == 5


@pytest.mark.parametrize("last", ["c", "c,4", "New Yo"])
def test_a_last_row_that_is_cut_off(last):
    with pytest.raises(ValueError, match=r"ends in the middle of a row.*footer=1"):
        mae(save(ROWS + last))
    assert mae(rm.scan("a.csv", footer=1)) == [(4, 0, 1.75)]


@pytest.mark.parametrize("last", ["c\n", "Salt Lake City,,\n", "c,4\n"])
def test_a_last_row_with_gaps_is_missing(last):
    assert mae(save(ROWS + last)) == [(4, 1, 1.75)]


def test_a_compressed_file_that_is_cut_off():
    with pytest.raises(ValueError, match=r"cannot read a\.csv\.gz"):
        mae(save(gzip.compress(ROWS.encode() * 50)[:-20], "a.csv.gz"))


def test_a_model_predicts_from_a_file_as_it_learnt_from_one():
    frame = pl.DataFrame({"g": ["1", "2"] * 10, "x": range(20)})
    save(frame.with_columns(y=pl.col("x") * pl.col("g").cast(int) + pl.col("x") % 3))
    predicted = rm.stepwise("a.csv", "y", ["x"], by="g").predict("a.csv")
    assert (predicted["predicted"] - predicted["y"]).abs().max() < 2


def test_thousands_points_between_tabs_are_unclear():
    with pytest.raises(ValueError, match="decimal=','"):
        mae(save("y\tp\n1.182 €\t2.443 €\n950 €\t870 €\n"))


def test_labels_that_resemble_notes_or_numbers():
    text = "tag,band,answer\n#a,50-,Yes\n#b,55-,No\n#c,60-,Not sure\n"
    assert rm.scan(save(text)).collect().write_csv() == text
    assert rm.scan(save("tag,city\n#a,x\n#b,y\n")).collect().height == 2


def test_files_may_spell_names_and_whole_keys_differently():
    save("year,y,p\n2012,1,2\n")
    save("P;Y;YEAR\n4;1;2012.0\n1;1;\n", "b.csv")
    assert mae(".", by="year") == [("2012", 2, 0, 2), (None, 1, 0, 0)]
    assert mae(rm.scan("."), by="year") == [(2012, 2, 0, 2), (None, 1, 0, 0)]


@pytest.mark.parametrize("last", ["($30.00),-$10.00", "($30.00),($50.00)", "(€30),-€10"])
def test_a_last_row_in_brackets_is_no_note(last):
    first = "€5,€7" if "€" in last else "$5,$7"
    assert rm.scan(save(f"y,p\n{first}\n{last}\n")).collect()["y"].to_list() == [5, -30]


@pytest.mark.parametrize(("n_below", "message"), [(2, "delete it. Only if"), (5, "as in row 5")])
def test_a_lone_subtotal(n_below, message):
    above = "k,y,p\na,10.5,12\nb,21,19.5\nc,34,37\nDeel,65.5,68.5\n"
    with pytest.raises(ValueError, match=message):
        mae(save(above + "d,15,11\n" * n_below))


def test_an_export_of_merged_keys():
    path = save("g,y,p\nN,1,2\n,5,7\n,2,2\nS,4,3\n,9,8\n")
    with pytest.raises(ValueError, match=r"as merged cells do.*text="):
        mae(path, by="g")
    assert [row[:2] for row in mae(rm.scan(path, text=["g"]), by="g")][-1] == (None, 3)
    filled = rm.scan(path, text="g").with_columns(pl.col("g").forward_fill())
    assert mae(filled, by="g") == [("N", 3, 0, 1.0), ("S", 2, 0, 1.0)]


def test_two_levels_of_subtotals_in_any_order():
    parts = [(10, 12), (25, 24), (40, 43), (7, 8), (31, 29), (16, 19), (52, 50), (13, 11)]
    subtotals = [(35, 36), (47, 51), (47, 48), (65, 61), (82, 87), (112, 109)]
    rows = sorted([*parts, *subtotals, (194, 196)], key=lambda row: row[0] % 11)
    with pytest.raises(ValueError, match="subtotals, and a grand total"):
        mae(save("y,p\n" + "".join(f"{y},{p}\n" for y, p in rows)))


@pytest.mark.parametrize(
    "summary",
    [
        "B Total,,71,74",
        "Total: B,,71,74",
        "B,Subtotal,71,74",
        "B,Average,35.5,37",
        "South Total,,71,74",
        "Mittelwert B,,35.5,37",
        "B Zwischensumme,,71,74",
    ],
)
def test_a_labelled_summary_of_a_later_group(summary):
    rows = ["g,item,y,p", "A,1,12,15", "A,2,23,21", "A,3,17,11", "B,1,41,47", "B,2,30,27"]
    text = "\n".join([*rows, summary, "C,1,5,9", "C,2,8,3", "C,3,9,7", "C,4,2,6", ""])
    with pytest.raises(ValueError, match="has subtotals, as in row 7"):
        mae(save(text))
    assert mae(save(text.replace(",71,74", ",81,74").replace(",37", ",39")))[0][0] == 10


def test_the_rows_of_a_segment_called_total_may_add_up():
    rows = ["A,12,15", "Total,11,13", "Total,22,24", "Total,33,37", "B,40,9", "B,8,3", "B,7,6"]
    assert mae(save("\n".join(["g,y,p", *rows, ""])))[0][0] == 7


@pytest.mark.parametrize(
    ("text", "where"),
    [
        ("A,12,15\nA,23,21\nB Average,35.5,37\nB,41,47\nB,30,27\nC,5,9", "row 4"),
        ("A,12,15\nA,23,21\nA,17,11\nB,41,47\nB,30,27\nB,9,8\nMedian,20,18", "row 8"),
        (
            "A,12,15\nA,23,20\nA Sum,35,35\nB,41,47\nB,30,28\nB Sum,71,75\n"
            "C,15,19\nC,19,14\nC Sum,34,33\nD,1,1",
            "rows 4, 7 and 10",
        ),
    ],
)
def test_summaries_above_a_group_medians_and_all_subtotals_are_named(text, where):
    with pytest.raises(ValueError, match=f"as in {where};"):
        mae(save(f"g,y,p\n{text}\n"))


@pytest.mark.parametrize(
    "rows",
    [
        ["0,0", "0,0", "0,0", "30,365", "30,365", "30,365", "30,365", "10,60"],
        [f"{y},{i + 1}" for i, y in enumerate([0.5, -0.7, 0.9, -0.3, 0.4, -0.8, 0.6, -0.4, 0.2])],
    ],
)
def test_repeats_after_zeros_and_sums_that_cancel_are_data(rows):
    assert mae(save("\n".join(["y,p", *rows, ""])))[0][0] == len(rows)


def test_merged_keys_are_refused_through_scan_too():
    save("g,y,p,remark\nA,12,15,new\n,23,21,\n,17,11,\nB,41,47,late\n,30,27,\n,9,8,\n")
    with pytest.raises(ValueError, match="each key in column 'g'"):
        mae(rm.scan("a.csv"), by="g")
    assert rm.scan("a.csv").select("y", "remark").collect().height == 6
    assert len(mae(rm.scan("a.csv", text="g"), by="g")) == 3


@pytest.mark.parametrize("top", [5, 60])
def test_average_may_be_a_grade(top):
    rng = random.Random(0)
    grades = [rng.choice(["Poor", "Average", "Good", "a total loss"]) for _ in range(300)]
    values = [rng.randint(1, top) for _ in grades]
    rows = [f"{grade},{y},{y}" for grade, y in zip(grades, values, strict=True)]
    assert mae(save("\n".join(["g,y,p", *rows, ""])))[0][0] == 300


def test_the_grade_average_may_be_last_and_near_the_mean():
    rows = ["Average,131,127", "Good,262,251", "Average,77,83", "Poor,19,31", "Average,171,149"]
    assert mae(save("\n".join(["g,y,p", *rows, "Average,133,129", ""])))[0][0] == 6
