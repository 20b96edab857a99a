"""Delimited text as people save it."""

import csv
import gzip
import random
from datetime import UTC, date, datetime

import numpy as np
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


ROWS = "g,y,p\na,10,12\nb,25,24\nc,40,43\nd,7,8\n"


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


def test_an_export_of_merged_keys():
    path = save("g,y,p\nN,1,2\n,5,7\n,2,2\nS,4,3\n,9,8\n")
    with pytest.raises(ValueError, match=r"as merged cells do.*text="):
        mae(path, by="g")
    assert [row[:2] for row in mae(rm.scan(path, text=["g"]), by="g")][-1] == (None, 3)
    filled = rm.scan(path, text="g").with_columns(pl.col("g").forward_fill())
    assert mae(filled, by="g") == [("N", 3, 0, 1.0), ("S", 2, 0, 1.0)]


def test_merged_keys_are_refused_through_scan_too():
    save("g,y,p,remark\nA,12,15,new\n,23,21,\n,17,11,\nB,41,47,late\n,30,27,\n,9,8,\n")
    with pytest.raises(ValueError, match="each key in column 'g'"):
        mae(rm.scan("a.csv"), by="g")
    assert rm.scan("a.csv").select("y", "remark").collect().height == 6
    assert len(mae(rm.scan("a.csv", text="g"), by="g")) == 3


@pytest.mark.parametrize(
    ("cells", "form"),
    [
        (["01/02/2024", "02/01/2024"], "%d/%m/%Y"),
        (["24-01-02", "25-01-01"], "%y-%m-%d"),
        (["13/01/24", "14/01/23"], "%d/%m/%y"),
        (["Feb-15", "Jan-16"], "%b-%y"),
    ],
)
def test_dates_with_two_readings_stay_text_and_are_no_time(cells, form):
    save(pl.DataFrame({"d": cells, "y": 1, "p": 2}))
    for data in ("a.csv", rm.scan("a.csv")):
        assert [row[0] for row in mae(data, by="d")] == sorted(cells)
        with pytest.raises(ValueError, match=r"two readings.*date_format"):
            mae(data, time="d", ci=0.9)
    days = [datetime.strptime(cell, form).date() for cell in cells]
    assert rm.scan("a.csv", date_format=form).collect()["d"].to_list() == days


def test_dates_stay_as_written_in_all_files_if_they_do_in_one():
    for day in ("01", "13"):
        save(f"d,y,p\n{day}/02/2024,1,2\n", f"{day}.csv")
    assert [row[0] for row in mae(".", by="d")] == ["01/02/2024", "13/02/2024"]
    assert mae(".", time="d", ci=0.9)[0][:3] == (2, 0, 2)


def test_each_column_has_its_own_decimal_mark():
    save('y,p,ids\n1.250,"1,5","1,2"\n2.125,"2,375","3,4"\n')
    assert mae("a.csv") == mae(rm.scan("a.csv")) == [(2, 0, 0.25)]
    with pytest.raises(ValueError, match=r"'1\.250' in column 'y'.*decimal=','"):
        mae(save("y;p\n1.250;1,5\n"))


@pytest.mark.parametrize("n_above", [0, 2500])
@pytest.mark.parametrize("keys", [("1.1", "1.10"), ("1", "1.0"), ("Yes", "true")])
def test_scan_keeps_apart_the_keys_that_a_path_does(keys, n_above):
    save("g,y,p\n" + f"{keys[0]},1.5,2\n" * (1 + n_above) + f"{keys[1]},1.50,5\n")
    right = [(keys[0], 1 + n_above, 0, 0.5), (keys[1], 1, 0, 3.5)]
    assert mae("a.csv", by="g") == mae(rm.scan("a.csv"), by="g") == right


def test_versions_stay_text_and_other_numbers_stay_numbers_as_keys():
    rows = rm.scan(save("version,dose,y,p\n1.1,0.5,1,2\n1.10,10,1,5\n"))
    assert rows.collect().rows() == [("1.1", 0.5, 1, 2), ("1.10", 10, 1, 5)]
    assert [row[0] for row in mae(rows, by="dose")] == [0.5, 10]


@pytest.mark.parametrize("comment", [None, "#"])
@pytest.mark.parametrize("separator", " ,\t")
def test_the_header_that_numpy_writes(separator, comment):
    header = "Made by a script\n" + separator.join("ypz")
    np.savetxt("a.txt", [[1, 2, 50], [3, 4, 70]], delimiter=separator, header=header, footer="end")
    assert rm.scan("a.txt", comment=comment).collect().to_dict(as_series=False) == {
        "y": [1, 3],
        "p": [2, 4],
        "z": [50, 70],
    }
    assert mae("a.txt") == [(2, 0, 1)]


def test_an_empty_cell_between_spaces_shifts_no_column():
    save("y p z\n1 2 9\n 20 900\n3  9\n3 4 \n")
    assert rm.scan("a.csv").collect().rows()[1:] == [(None, 20, 900), (3, None, 9), (3, 4, None)]
    with pytest.raises(ValueError, match=r"row 3 .* spaces do not show which is empty"):
        mae(save("  y   p   z\n  1   2   9\n     20 900\n  3   4   9\n"))


@pytest.mark.parametrize("first", ["1,", ",1", "NA,NA", "1"])
def test_the_first_row_without_a_header_is_a_row(first):
    assert rm.scan(save(f"A title\n{first}\n2,3\n4,5\n"), no_header=True).collect().shape == (3, 2)


def test_a_header_with_a_last_column_that_has_no_name():
    assert mae(rm.scan(save("y,p,\n1,2,a\n3,4,b\n"))) == [(2, 0, 1)]


def test_a_last_row_of_infinities_is_no_note():
    assert mae(save("g,y,p\na,1,2\nb,2,3\n(unknown),inf,NaN\n"))[0][:2] == (3, 0)


def test_comments_between_the_rows():
    save('y,p\n1,2\n# a 5" pipe, broken\n3,4\n#9,9\n5,x\n# the end\n')
    with pytest.raises(ValueError, match=r"row 3 .*comment='#'"):
        mae("a.csv")
    with pytest.raises(ValueError, match=r"row 6 .*'x'.*footer=1"):
        mae(rm.scan("a.csv", comment="#"))
    assert mae(rm.scan("a.csv", comment="#", footer=1)) == [(2, 0, 1)]


def test_other_quotes():
    save("'g','y','p'\n'a, b',1,2\n'it''s',3,4\n")
    assert rm.scan("a.csv", quote="'").collect()["g"].to_list() == ["a, b", "it's"]
    save('g\ty\tp\n"Big\t1\t2\nc\t3\t4\n')
    with pytest.raises(ValueError, match=r"unbalanced quotes.*quote=''"):
        mae("a.csv")
    assert rm.scan("a.csv", quote="").collect()["g"].to_list() == ['"Big', "c"]
