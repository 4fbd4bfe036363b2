import contextlib
import gzip

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seedwise as sw
from seedwise.io.tables.files import read_table
from seedwise.io.tables.writing import write_table

CLEAN = "id,size,kind\n007,1234.5,a b\n008,,c\n009,-0.25,a b\n"


@pytest.fixture
def read(tmp_path):
    def run(text, name="t.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / name, **options)

    return run


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|").replace(".", ","),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace(",,", ",#DIV/0!,"),
        CLEAN.replace(",", ", "),
        "Sizes for March\n\n" + CLEAN + "\n,,\n",
        "Sizes,,\n" + CLEAN,
        "Exported:,2024-01-05,\n" + CLEAN,
        "Sizes, March\n" + CLEAN,
        CLEAN.replace("\n", ",,,,,\n"),
        CLEAN.replace("\n", ",\n").replace("kind,", "kind"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",,", ",NA,"),
        CLEAN.replace(",,", ",?,"),
        CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "-25%"),
        CLEAN.replace("id,size,kind", " ID ,Size,KIND"),
    ],
)
def test_files_as_people_save_them_read_alike(read, text):
    table = read(text)
    assert len(table.names) == 3
    assert table.labels(table.find("id")).tolist() == ["007", "008", "009"]
    np.testing.assert_array_equal(table.numbers(table.find("size")), [1234.5, np.nan, -0.25])
    assert table.text(table.find("kind")).tolist() == ["a b", "c", "a b"]


def test_gzip_and_parquet(read, tmp_path):
    assert read(gzip.compress(CLEAN.encode()), "t.csv.gz").names == ["id", "size", "kind"]
    frame = pd.DataFrame({"n": [1, 2], "x": [0.1, None], "t": ["a", None]})
    write_table(frame, tmp_path / "t[1].parquet")
    table = read_table(tmp_path / "t[1].parquet")
    assert (table.labels("n").tolist(), table.text("t").tolist()) == ([1, 2], ["a", ""])
    np.testing.assert_array_equal(table.numbers("x"), [0.1, np.nan])


@pytest.mark.parametrize(
    ("text", "named", "shape"),
    [
        ("0.2,0.8\n0.4,0.6\n", False, (2, 2)),
        ("2e-01 8e-01\n4e-01 6e-01\n", False, (2, 2)),
        ("0,1\n0.2,0.8\n0.4,0.6\n", True, (2, 2)),
        ("0\n1\n1\n", False, (3, 1)),
        ("cat\ndog\ncat\n", False, (3, 1)),
        ("label\ndog\ncat\n", True, (2, 1)),
        ("id,spam\n1,ham\n2,spam\n", True, (2, 2)),
        ("a,b,,,,\n1,x,,,,\n2,y,,see,this,\n3,x,,,,\n", True, (3, 4)),
        ("label,\nx,\ny,odd\nx,\ny,odd\nx,\n", True, (5, 2)),
        (",Unnamed: 0,a\n0,0,x\n1,1,y\n", True, (2, 3)),
        ("a;b;name\n1,5;2,5;Roth, E\n2,5;3,5;Meier, H\n", True, (2, 3)),
        ('p\n""\n0.5\n \n\n""\n0.25\n', True, (4, 1)),
        ("a,b\n1," + "x" * 3_000_000 + "\n2,y\n", True, (2, 2)),
        ("p\n0,5\n0,25\n", True, (2, 1)),
        ('"p"\n"1",0.5\n"2",0.25\n', True, (2, 2)),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_header_is_told_from_data(read, text, named, shape):
    table = read(text)
    assert (table.named, (len(table), len(table.names))) == (named, shape)


def test_decimal_commas_do_not_pass_for_the_delimiter(read):
    table = read("a;b;c\n-1,5;(2,5);3,5-\n4,5;5,5;6,5\n")
    assert [table.numbers(name)[0] for name in "abc"] == [-1.5, -2.5, -3.5]


def test_an_ambiguous_number_is_settled_by_the_file_or_the_user(read):
    assert read("a;b\n1.234;0,5\n").numbers("a") == 1234
    assert read("a;b\n1.234;x\n", decimal=".").numbers("a") == 1.234
    with pytest.raises(sw.InputError, match=r"'1.234' is ambiguous.*decimal='.' or decimal=','"):
        read("a;b\n1.234;x\n").numbers("a")
    assert read("a;b\n1.234;0.5\n", decimal=",").numbers("a") == 1234
    with pytest.raises(sw.InputError, match="is ambiguous"):
        read("a;month\n1.234;10.2024\n").numbers("a")


def test_a_bare_column_of_decimal_commas_is_not_taken_for_two(read):
    text = "0,512\n0,25\n1\n"
    assert read(text, decimal=",").numbers("column 1").tolist() == [0.512, 0.25, 1]
    with pytest.raises(sw.InputError, match="'0,512' may be one number or two"):
        read(text)
    assert len(read("0,512\n1,25\n").names) == 2
    assert len(read("1,0\n2,1\n3,1\n", decimal=",").names) == 2


def test_blank_lines_inside_a_cell_are_kept(read):
    assert read('id,note\n1,"a\r\n \r\nb"\n').text("note").tolist() == ["a\r\n \r\nb"]


def test_a_label_has_one_spelling_among_text(read):
    assert read("y\n1\n1.0\nother\n01\n").labels("y").tolist() == ["1", "1", "other", "01"]


def test_long_ids_beside_a_missing_one_keep_their_digits(tmp_path):
    write_table(pd.DataFrame({"id": pd.array([2**53 + 1, None])}), tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").text("id").tolist() == [str(2**53 + 1), ""]


@pytest.mark.parametrize("name", ["p.xls", "p.json", "p.npy", "p.zst"])
def test_csv_is_not_written_under_another_formats_name(name, tmp_path):
    with pytest.raises(sw.InputError, match="does not write"):
        write_table(pd.DataFrame({"p": [1]}), tmp_path / name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows of data"),
        (CLEAN + "010,1\n", "line 5, has 2 cells"),
        (CLEAN + "010,1,x,y\n", "line 5, has 4 cells"),
        (CLEAN + '010,1,"x\n011,2,y\n', "cannot be read"),
        ("a,b\n2,-2,\n-2,2,\n1,0,checked\n", "line 4, has 3 cells"),
        ("a,a\n1,2\n", "two columns named 'a'"),
        ("Köln,b\n1,2\n".encode() + b"Caf\xe9,3\n", "not UTF-8"),
        (b"\x81\x8d,b\n1,2\n", "not UTF-8, UTF-16 or Windows-1252"),
    ],
)
def test_a_damaged_file_is_refused_not_shortened(read, text, message):
    with pytest.raises(sw.InputError, match=message):
        read(text)


@given(st.integers(0, len(CLEAN)), st.text(',;"\n\r\t \x000a.', max_size=6))
def test_damage_never_escapes_as_another_error(tmp_path_factory, place, damage):
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_text(CLEAN[:place] + damage + CLEAN[place + 2 :], newline="")
    with contextlib.suppress(sw.InputError):
        table = read_table(path)
        assert {len(table.labels(name)) for name in table.names} == {len(table)}


@pytest.mark.parametrize(
    ("city", "saved", "given"),
    [
        ("Köln €", "utf-8", None),
        ("Köln €", "cp1252", None),
        ("Köln €", "utf-16", None),
        ("東京", "shift_jis", "shift_jis"),
        ("Köln", "utf-8-sig", "utf-8"),
    ],
)
def test_excels_encodings_are_read_and_others_can_be_named(read, city, saved, given):
    table = read(f"city;size\n{city};1,5\nRome;2\n".encode(saved), encoding=given)
    assert (table.text("city")[0], table.numbers("size")[0]) == (city, 1.5)


@pytest.mark.parametrize("encoding", ["utf-8", "no such one"])
def test_a_wrong_encoding_is_refused(read, encoding):
    with pytest.raises(sw.InputError, match=f"cannot be read as {encoding}"):
        read("é,b\n1,2\n".encode("cp1252"), encoding=encoding)


@pytest.mark.parametrize("kind", ["DECIMAL(38,0)", "UBIGINT"])
def test_long_ids_in_parquet_keep_every_digit(tmp_path, kind):
    first, path = 2**63 + 10**18, tmp_path / "t.parquet"
    columns = f'({first} + range)::{kind} "an.id", range::{kind} "a ""count"""'
    duckdb.sql(f"SELECT {columns} FROM range(300)").write_parquet(str(path))
    table = read_table(path)
    assert table.text("an.id").tolist() == [str(first + row) for row in range(300)]
    assert table.numbers('a "count"').tolist() == [*range(300)]


def test_a_bar_within_cells_is_no_delimiter(read):
    assert read("age,gt,y\n34,0|1,1\n51,1|1,0\n").text("gt").tolist() == ["0|1", "1|1"]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_table(pd.DataFrame({"=id": ["=1+1", "-3", "@x"], "p": [-0.5, 0, 1]}), tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_text().split() == ["'=id,p", "'=1+1,-0.5", "-3,0.0", "'@x,1.0"]
