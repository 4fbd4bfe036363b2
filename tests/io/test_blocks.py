"""A table that is read in blocks is the same as one that is read whole."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seedwise as sw
from seedwise.io.tables import blocks
from seedwise.io.tables.blocks import TableFile
from seedwise.io.tables.files import read_table
from seedwise.io.tables.writing import write_table

START = "x,name,other\n" + "1.5,a,b\n" * 210


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        for name, size in {
            "_FIRST_CHARACTERS": 10,
            "_BLOCK_CHARACTERS": 25,
            "_BLOCK_CELLS": 1,
        }.items():
            patch.setattr(blocks, name, size)
        yield


def outcome(tables):
    """The cells, or the error's message."""
    try:
        pairs = [(table.numbers("x"), table.text("name")) for table in tables()]
    except sw.InputError as error:
        return str(error)
    return [repr(np.concatenate(column).tolist()) for column in zip(*pairs, strict=True)]


def both(path):
    in_blocks = outcome(lambda: TableFile(path).blocks(["x"], ["name"]))
    return in_blocks, outcome(lambda: [read_table(path)])


NUMBERS = ["1", "-2.5", " 3 ", "", "NA", "#DIV/0!", "45%", '"1,234"', "1e3", "0.30000000000000004"]
NAMES = ["a", "007", " b ", "", "NA", '"c,d"', '"e\nf"', '"g""h"', '5" disk', "'=1+1", "True", "é"]
ROWS = st.builds("{},{},{}".format, *map(st.sampled_from, (NUMBERS, NAMES, NAMES)))


@given(
    st.lists(ROWS | st.sampled_from(["", ",,", "1,a,b,"]), max_size=25),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_any_rows(tmp_path_factory, rows, end):
    path = tmp_path_factory.mktemp("blocks") / "t.csv"
    path.write_bytes((START + "\n".join(rows)).replace("\n", end).encode())
    in_blocks, whole = both(path)
    assert in_blocks == whole
    assert isinstance(whole, list)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,a", "line 222, has 2 cells"),
        ("1,a,b,c", "line 222, has 4 cells"),
        ("1,a\n1,a,b,c", "line 222, has 2 cells"),
        ("one,a,b", "data row 221, column 'x'"),
    ],
)
def test_a_late_fault_is_named_with_its_place(here, line, message):
    Path("t.csv").write_text(START + "2,a,b\n" * 10 + line + "\n" + "2,a,b\n" * 10)
    in_blocks, whole = both(Path("t.csv"))
    assert in_blocks == whole
    assert message in whole


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_spreadsheets_export(here, encoding):
    text = "Report\nx;name\n" + "1,5;a\n" * 210 + "1.234;Köln\n2,25;b\n" * 9
    Path("t.csv.gz").write_bytes(gzip.compress(text.encode(encoding)))
    in_blocks, whole = both(Path("t.csv.gz"))
    assert in_blocks == whole
    assert ("1234.0" in whole[0], "Köln" in whole[1]) == (True, True)


def test_parquet(here):
    frame = pd.DataFrame({"other": 1, "x": np.arange(5000) / 7, "name": ["a", None] * 2500})
    write_table(frame, "t.parquet")
    in_blocks, whole = both(Path("t.parquet"))
    assert in_blocks == whole
    sizes = [(block.names, len(block)) for block in TableFile(Path("t.parquet")).blocks(["x"], [])]
    assert sizes == [(["x"], 2048), (["x"], 2048), (["x"], 904)]


def test_a_column_has_one_decimal_mark_in_every_block(here):
    Path("t.csv").write_text("x|name\n" + "5.100|a\n" * 250 + "5.100,5|a\n")
    assert "row 251, column 'x': '5.100,5' has another decimal mark" in both(Path("t.csv"))[0]
    in_blocks = outcome(lambda: TableFile(Path("t.csv"), ",").blocks(["x"], ["name"]))
    assert in_blocks == outcome(lambda: [read_table("t.csv", ",")])
