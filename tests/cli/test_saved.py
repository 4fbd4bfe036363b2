import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.oracles import measures as oracle
from tests.samples import members

P, Y = members(4)


@pytest.fixture(autouse=True)
def saved(here):
    for m, member in enumerate(P):
        np.save(f"run{m}.npy", member)
    Path("y.csv").write_text("\n".join(["label", *map(str, Y)]))


def test_select_prints_json_and_nothing_else(seedwise):
    result = seedwise("select run*.npy --divergence tv --json").json
    assert result["name"] == f"run{np.argmin(oracle.distances(P, 'tv'))}"


def test_report_writes_a_page_and_never_replaces_one_unasked(seedwise):
    result = seedwise("report run*.npy --truth y.csv --metric accuracy --json").json
    assert result["comparison"]["score"] == (P.argmax(2) == Y).mean(1).max()
    page = Path("report.html").read_text()
    assert seedwise("report run*.npy").code == 2
    assert Path("report.html").read_text() == page
    assert "was not checked" in seedwise("report run*.npy --overwrite").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run0.npy", "run0.npy holds only one member"),
        ("run*.npy short.npy", "short.npy has 70 rows, but run0.npy has 80"),
        ("run*.npy slim.npy", "'slim' has shape (80, 2)"),
        ("run*.npy nan.npy", "'nan', row 0, has a missing"),
        ("run*.npy --truth label", "'label' is neither a file nor a column"),
        ("none*.npy", "No file matches"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(seedwise, arguments, message):
    for name, array in {"short": P[0, :70], "slim": P[0, :, :2], "nan": P[0] * np.nan}.items():
        np.save(name, array)
    result = seedwise(f"report {arguments} --json")
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert not Path("report.html").exists()


def test_text_stays_text_in_the_terminal(seedwise):
    np.save("[bold]\x1b[2J.npy", P.mean(0))
    assert r"Ship [bold]\x1b[2J:" in seedwise("select .").out


def test_importing_and_help_load_no_heavy_library():
    code = """
import sys, seedwise.cli
try:
    seedwise.cli.main(["fit", "--help"])
except SystemExit:
    assert not {"numpy", "sklearn", "matplotlib", "pandas"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, "--target" in result.stdout) == (0, True), result.stderr
