from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from openpyxl import Workbook

import seedwise as sw
from seedwise.io.tables.files import read_table

from tests.samples import table_for

pytestmark = pytest.mark.usefixtures("small_students")


def saved(path, **sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_a_sheet_as_people_lay_it_out(here):
    rows = [
        [None, "Sizes for March"],
        [],
        [None, " ID ", "size", "price", "day", "paid"],
        [None, 7, 1.234, "0,5", datetime(2024, 3, 1), True],
        [],
        [None, "008", "NA", "1,5", datetime(2024, 3, 2, 14, 5), False],
    ]
    book = saved("t.xlsx", data=rows, notes=[["Exported on Monday"]])
    book["data"]["B4"].number_format = "000"
    book.save("t.xlsx")
    sheet = read_table("t.xlsx")
    assert sheet.labels(sheet.find("id")).tolist() == ["007", "008"]
    np.testing.assert_array_equal(sheet.numbers("size"), [1.234, np.nan])
    assert sheet.numbers("price").tolist() == [0.5, 1.5]
    assert sheet.text("day").tolist() == ["2024-03-01", "2024-03-02 14:05:00"]
    assert sheet.labels("paid").tolist() == [True, False]


def test_what_is_unclear_is_named(here):
    rows = [["a", "b"], [1, 2], [3, 4]]
    saved("two.xlsx", first=rows, second=[*rows, [5, 6]])
    with pytest.raises(sw.InputError, match=r"'first' and 'second'. Name one with sheet="):
        read_table("two.xlsx")
    assert len(read_table("two.xlsx", sheet="Second")) == 3
    saved("formula.xlsx", data=[*rows, [5, "=A4+1"]])
    with pytest.raises(sw.InputError, match="cell B4, holds a formula without its result"):
        read_table("formula.xlsx")
    saved("empty.xlsx")
    with pytest.raises(sw.InputError, match="is empty"):
        read_table("empty.xlsx")


@pytest.mark.parametrize("results", [(), (4, 0)])
def test_a_formula_that_xlsxwriter_never_computed_is_not_read_as_zero(here, results):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "double"])
        for row, x in enumerate((2, 0), 1):
            sheet.write(row, 0, x)
            sheet.write_formula(row, 1, f"=2*A{row + 1}", None, *results[row - 1 : row])
    if results:
        assert read_table("t.xlsx").numbers("double").tolist() == [4, 0]
    else:
        with pytest.raises(sw.InputError, match="cell B2, holds a formula without its result"):
            read_table("t.xlsx")


def test_fit_and_read_give_what_a_csv_gives(seedwise, rng):
    table, results = table_for("churn", 120).round(6), []
    scores = pd.DataFrame(rng.dirichlet([1, 1], 9).round(6), columns=["p_a", "p_b"])
    for suffix, write in {"csv": pd.DataFrame.to_csv, "xlsx": pd.DataFrame.to_excel}.items():
        write(table, f"t.{suffix}", index=suffix == "xlsx")
        line = f"fit t.{suffix} --target churn -n 2 --strategy central --json --out {suffix}"
        results.append(seedwise(line).json["comparison"])
        write(scores, f"scores.{suffix}")
    assert results[0] == results[1]
    np.testing.assert_array_equal(*sw.read(["scores.csv", "scores.xlsx"]).predictions)
