import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seedwise as sw
from seedwise.io.tables.writing import write_table

from tests.samples import members

P, Y = members(3, 40)
CLASSES = np.array(["ant", "bee", "cat"])
IDS = np.array([f"{i:03}" for i in range(40)])

pytestmark = pytest.mark.usefixtures("here")


def frame(m, shuffle=True):
    table = pd.DataFrame(P[m], columns=[f"p_{c}" for c in CLASSES]).assign(id=IDS)
    return table.sample(frac=1, random_state=m).iloc[:, ::-1] if m and shuffle else table


def write_truth(**extra):
    truth = pd.DataFrame({"id": IDS, "label": CLASSES[Y], **extra})
    truth.sample(frac=1, random_state=9).to_csv("truth.csv", index=False)


WRITERS = {
    "csv": lambda t, path: t.to_csv(path, index=False),
    "csv.gz": lambda t, path: t.to_csv(path, sep=";", decimal=","),
    "parquet": write_table,
    "json": lambda t, path: t.to_json(path, orient="records", double_precision=15),
    "jsonl": lambda t, path: t.to_json(path, orient="records", lines=True, double_precision=15),
    "npz": lambda t, path: np.savez(
        path,
        probs=t.drop(columns="id").to_numpy(),
        ids=t["id"].to_numpy(str),
        classes=[name[2:] for name in t.drop(columns="id")],
    ),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_rows_are_joined_by_id_and_classes_by_label(suffix):
    for m in range(3):
        WRITERS[suffix](frame(m), f"run{m}.{suffix}")
    write_truth()
    pool = sw.read(f"*.{suffix}", truth="truth.csv")
    np.testing.assert_allclose(pool.predictions, P)
    assert (pool.members, pool.classes) == (("run0", "run1", "run2"), tuple(CLASSES))
    assert (pool.ids.tolist(), pool.target.tolist()) == (IDS.tolist(), Y.tolist())


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("npy", np.save),
        ("txt", np.savetxt),
        ("csv", lambda path, p: pd.DataFrame(p).to_csv(path)),
        ("json", lambda path, p: Path(path).write_text(json.dumps(p.tolist()))),
        ("json", lambda path, p: Path(path).write_text(json.dumps(dict(enumerate(p.tolist()))))),
    ],
)
@pytest.mark.parametrize("p", [P, P.argmax(2)], ids=["probabilities", "labels"])
def test_bare_arrays_come_in_natural_order(suffix, write, p):
    for number, member in zip((1, 2, 10), p, strict=True):
        write(f"model_{number}.{suffix}", member)
    np.savetxt("y.csv", Y, fmt="%d")
    pool = sw.read(f"model_*.{suffix}", truth="y.csv")
    assert pool.members == ("model_1", "model_2", "model_10")
    np.testing.assert_allclose(pool.predictions, p)
    assert pool.target.tolist() == Y.tolist()


def test_a_folder_with_one_name_in_many_subfolders():
    for m in range(3):
        Path(f"runs/seed{m}").mkdir(parents=True)
        np.save(f"runs/seed{m}/test.npy", P[m])
    Path("runs/notes.txt").write_text("Three runs.")
    pool = sw.read("runs")
    assert pool.members == ("seed0/test", "seed1/test", "seed2/test")
    assert "'notes.txt'" in pool.findings[0].message


def test_the_truth_is_never_guessed_from_a_name():
    for m in range(3):
        table = pd.DataFrame({"pairID": IDS, "gold_label": CLASSES[P[m].argmax(1)]})
        table[:: -1 if m else 1].to_csv(f"{m}.txt", index=False)
    pool = sw.read("*.txt")
    assert pool.y is None
    assert pool.predictions.tolist() == CLASSES[P.argmax(2)].tolist()


def test_a_truth_column_beside_the_predictions():
    for m in range(3):
        pd.DataFrame({"actual": Y, "guess": P[m].argmax(1)}).to_csv(f"{m}.csv", index=False)
    assert sw.read("*.csv", truth="actual").target.tolist() == Y.tolist()
    without = sw.read("*.csv")
    assert without.predictions.tolist() == P.argmax(2).tolist()
    assert without.findings[0].code == "columns_skipped"


def test_one_wide_table_or_one_archive():
    values = 10 * np.log(P[..., 0])
    table = pd.DataFrame(values.T, index=IDS, columns=["net 1", "net 2", "Real price"])
    table.assign(blend=values[:2].mean(0)).to_csv("wide.csv")
    pool = sw.read("wide.csv", truth="Real price", columns="net *")
    assert (pool.kind, pool.members, pool.ids[7]) == ("values", ("net 1", "net 2"), "007")
    np.testing.assert_allclose(pool.y, values[2])
    np.savez("all.npz", predictions=P, y=Y, members=["a", "b", "c"])
    pool = sw.read("all.npz", truth="y")
    assert (pool.members, pool.target.tolist()) == (("a", "b", "c"), Y.tolist())


def test_headers_in_another_letter_case_match_the_truth():
    for m in range(2):
        frame(m).rename(columns=str.upper).to_csv(f"run{m}.csv", index=False)
    write_truth()
    assert sw.read("run*.csv", truth="truth.csv").target.tolist() == Y.tolist()


def test_a_member_that_never_saw_a_class():
    frame(0).to_csv("a.csv", index=False)
    pd.DataFrame({"id": IDS, "p_cat": 0.25, "p_ant": 0.75}).to_csv("b.csv", index=False)
    assert sw.read("*.csv").predictions[1, 0].tolist() == [0.75, 0, 0.25]


def test_a_single_score_belongs_to_the_class_it_is_named_for():
    for m in range(2):
        pd.DataFrame({"p_bad": P[m, :, 0]}).to_csv(f"{m}.csv", index=False)
    assert sw.read("*.csv", truth=np.where(Y == 0, "bad", "good")).classes == ("good", "bad")


def test_multilabel_truth_is_matched_by_name():
    for m in range(3):
        pd.DataFrame(P[m] / 2, columns=CLASSES).to_csv(f"run{m}.csv", index=False)
    marks = pd.DataFrame(P[0] > 0.3, columns=CLASSES).astype(int)
    marks.iloc[:, ::-1].to_csv("truth.csv", index=False)
    pool = sw.read("*.csv", truth="truth.csv")
    assert pool.kind == "multilabel"
    np.testing.assert_array_equal(pool.target, marks)


def test_the_truth_may_be_one_column_of_a_larger_table():
    for m in range(2):
        frame(m)[lambda t: t["id"] < "030"].to_csv(f"run{m}.csv", index=False)
    write_truth(age=7)
    with pytest.raises(sw.InputError, match="which is the truth is unclear"):
        sw.read("run*.csv", truth="truth.csv")
    assert sw.read("run*.csv", truth="truth.csv", target="label").target.tolist() == [*Y[:30]]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (frame(1).replace(P[1, 4, 0], "#DIV/0!"), r"b\.csv.*'#DIV/0!' is missing"),
        (frame(1)[1:], r"b\.csv lacks 1 id that a\.csv has"),
        (frame(1).assign(id="x"), r"b\.csv has the id 'x' more than once"),
        (frame(1).drop(columns="id"), r"a\.csv has row ids, but b\.csv has none"),
        (frame(1, False).replace(P[1, 4, 0], np.nan), r"b\.csv, data row 5, column 'p_ant'"),
        (frame(1).rename(columns=lambda n: n.replace("p_", "p_x")), r"b\.csv has the classes"),
    ],
)
def test_files_that_do_not_match_are_named(second, message):
    frame(0).to_csv("a.csv", index=False)
    second.to_csv("b.csv", index=False)
    with pytest.raises(sw.InputError, match=message):
        sw.read("*.csv")


def test_truth_without_ids_cannot_join_files_in_different_orders():
    for m in range(2):
        frame(m).to_csv(f"run{m}.csv", index=False)
    pd.DataFrame({"label": CLASSES[Y]}).to_csv("truth.csv", index=False)
    with pytest.raises(sw.InputError, match="different orders"):
        sw.read("run*.csv", truth="truth.csv")


@pytest.mark.parametrize("name", ["a.npy", "a.csv"])
def test_one_file_of_probabilities_is_one_member(name):
    np.save("a.npy", P[0])
    frame(0).to_csv("a.csv", index=False)
    with pytest.raises(sw.InputError, match="only one member"):
        sw.read(name)


def test_pickled_arrays_are_not_opened():
    np.save("a.npy", np.array([{}, {}]))
    with pytest.raises(sw.InputError, match=r"a\.npy cannot be read as NumPy arrays"):
        sw.read("a.npy")


def test_labels_in_two_spellings_are_two_classes_only_if_both_are_listed():
    Path("runs.csv").write_text("a,b\nyes,yes\nno,no\nYes,yes\nno,yes\n")
    with pytest.raises(sw.InputError, match="both 'Yes' and 'yes'"):
        sw.read("runs.csv")
    assert sw.stability(sw.read("runs.csv", classes=["Yes", "no", "yes"])).flip_rate == 0.5


@pytest.mark.parametrize(
    ("texts", "argument", "flag"),
    [
        (["id,p\na,0.2\na,0.3\n"] * 2, "id=False", "--by-position"),
        (["p\n0.2\n0.3\n"] * 2, "kind=", "--kind"),
        (["id,u,v\na,x,1\nb,x,1\n", "id,u,v\na,y,2\nb,y,2\n"], "columns=", "--column"),
        (["id;p\na;1.234\nb;2.345\n"] * 2, "decimal=','", "--decimal ,"),
        (["label\nyes\nno\nYes\n"] * 2, "classes=", "--classes"),
    ],
)
def test_advice_names_the_argument_in_python_and_the_flag_in_a_command(
    texts, argument, flag, seedwise
):
    for m, text in enumerate(texts):
        Path(f"{m}.csv").write_text(text)
    in_command = seedwise("select 0.csv 1.csv").err
    with pytest.raises(sw.InputError) as in_python:
        sw.read("*.csv")
    assert argument in in_python.value.remedy
    assert "--" not in str(in_python.value)
    assert flag in in_command
    assert "=" not in in_command
