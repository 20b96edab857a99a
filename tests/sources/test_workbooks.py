"""xlsx in and out."""

from datetime import date, datetime

import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import polars_regmetrics as rm
from polars_regmetrics.cli import main
from tests.sources.saving import mae, save


def workbook(*sheets, hidden=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for position, rows in enumerate(sheets):
        sheet = book.create_sheet(f"sheet {position}")
        sheet.sheet_state = "hidden" if position in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.active = len(sheets) - 1
    book.save("a.xlsx")
    return "a.xlsx"


def test_visible_sheets_come_first():
    workbook([("y", "p"), (1, 101)], [("A cover",)], [("y", "p"), (1, 2)], hidden=[0])
    assert mae("a.xlsx") == mae(rm.scan("a.xlsx")) == [(1, 0, 1)]
    assert mae(rm.scan("a.xlsx", sheet="sheet 0")) == [(1, 0, 100)]


def test_a_merged_key_belongs_to_all_its_rows():
    frame = pd.DataFrame({"g": list("aaabb"), "i": range(5), "y": 1.0, "p": [1.0, 2, 3, 1, 5]})
    frame.set_index(["g", "i"]).to_excel("a.xlsx")
    assert mae("a.xlsx", by="g") == [("a", 3, 0, 1), ("b", 2, 0, 2)]


def test_the_decimal_mark_is_for_text_cells_only():
    workbook([("g", "y", "p"), (1.5, 1.234, 0), (1.5, "2,5", 0)])
    assert mae("a.xlsx", by="g") == [("1.5", 2, 0, 1.867)]
    assert mae(rm.scan("a.xlsx", decimal=",")) == [(2, 0, 1.867)]


def test_a_point_in_a_text_cell_may_part_thousands():
    workbook([("y", "p"), ("1.234", 1200), (950, 900)])
    with pytest.raises(ValueError, match="may part decimals or thousands"):
        mae("a.xlsx")
    assert mae(rm.scan("a.xlsx", decimal=",")) == [(2, 0, 42)]


def test_dates_and_times():
    rows = [(date(2026, 1, 2), datetime(2026, 1, 2, hour)) for hour in (0, 9)]
    assert rm.scan(workbook([("day", "time"), *rows])).collect().rows() == rows


@pytest.mark.parametrize("result", [None, 7])
def test_a_formula_that_was_never_calculated_is_no_zero(result):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["y", "p", "unused"])
        sheet.write_row(1, 0, [0, None, "=1+1"])
        sheet.write_formula(1, 1, "=A2+7", None, *filter(None, [result]))
    if result:
        assert mae("a.xlsx") == [(1, 0, 7)]
    else:
        with pytest.raises(ValueError, match=r"row 2 .* column 'p' that was never calculated"):
            mae("a.xlsx")


def test_output_keeps_text_as_text():
    save(pl.DataFrame({"g": ["=1+1", "#N/A", "\x07"], "y": 0.0, "p": 0.25}), "a.parquet")
    flags = ["--actual", "y", "--predicted", "p", "--by", "g", "--metrics", "mae", "wape"]
    assert main(["evaluate", "a.parquet", *flags, "--output", "out.xlsx"]) == 0
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (text, "s") for text in ("g", r"\x07", "#N/A", "=1+1")
    ]
    assert [cell.value for cell in sheet[2][1:]] == [1, 0, 0.25, "Infinity"]


def test_results_of_manual_calculation_are_not_taken_for_current():
    with xlsxwriter.Workbook("a.xlsx") as book:
        book.set_calc_mode("manual")
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["y", "p", "stale"])
        sheet.write_row(1, 0, [1, 3])
        sheet.write_formula(1, 2, "=A2+7", None, 99)
    assert mae("a.xlsx") == [(1, 0, 2)]
    with pytest.raises(ValueError, match=r"row 2 .* 'stale' .* set calculation to automatic"):
        rm.evaluate("a.xlsx", "y", "stale")
