from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.stats import spearmanr

import seedwise as sw
from seedwise.io.tables.files import read_table
from seedwise.spectra.scores import read_scores


@pytest.fixture
def model(tailed):
    return lambda alpha: {f"layer.{i}.weight": tailed(200, 100, alpha) for i in range(4)}


def test_seeds_tie_and_noise_comes_last(model, rng):
    noise = [rng.normal(size=(12, 12)) for _ in range(4)]
    ranked = sw.spectra.rank({"noise": noise, "light": model(4), "a": model(2), "b": model(2)})
    assert {ranked.best, *ranked.tied} == {"a", "b"}
    assert ranked.table["name"].tolist()[2:] == ["light", "noise"]
    assert [f.code for f in ranked.findings] == ["noise", "architectures"]
    assert "within the uncertainty" in ranked.verdict[1]
    assert "not checked" in ranked.verdict[2]
    assert sw.spectra.rank([noise, noise]).best is None


def test_simpsons_paradox(model):
    alphas = np.array([1.6, 1.8, 2.0, 2.6, 3.0, 3.5])
    scores, families = np.array([3, 2, 1, 13, 12, 11]), list("aaabbb")
    found = [sw.spectra.analyze(model(alpha)) for alpha in alphas]
    ranked = sw.spectra.rank(found, scores, families)
    row = next(iter(ranked.correlations))
    assert (row["metric"], row["within"], row["simpson"]) == ("alpha", pytest.approx(-1), True)
    assert row["overall"] == pytest.approx(spearmanr(alphas, scores).statistic)
    assert "simpsons_paradox" in [f.code for f in ranked.findings]
    assert not sw.spectra.rank(found, -alphas, families).correlations["simpson"][0]
    assert ranked.plot().get_ylabel() == "Score"
    with pytest.raises(sw.InputError, match="6 checkpoints"):
        sw.spectra.rank(found, [1, 2])


def test_the_command_line(seedwise, model):
    for name, alpha in {"a": 2, "b": 3, "c": 4}.items():
        Path(name).mkdir()
        save_file(model(alpha) | {"<b>$x^$": np.eye(9)}, f"{name}/model.safetensors")
    alone = seedwise("spectra a --json --out a.html").json
    assert alone["summary"]["alpha"] == sw.spectra.analyze("a").summary["alpha"]
    assert "<b>" not in Path("a.html").read_text()
    assert "layer.3" in seedwise("spectra a --traps").out
    assert seedwise("spectra a --out a.html").code == 2

    Path("scores.csv").write_text("Top 1;run;size\n0,7;c;x\n0,9;a;x\n0,8;b;x\n")
    files = " ".join(f"{name}/model.safetensors" for name in "abc")
    ranked = seedwise(f"spectra {files} --scores scores.csv --family size --json").json
    assert [row["score"] for row in ranked["table"]] == [0.9, 0.8, 0.7]
    assert "-1.00" in seedwise("spectra a b c --scores scores.csv --out all.html").out
    assert "no row for d" in seedwise("spectra a d --scores scores.csv").err


def test_the_page_with_families(model):
    ranked = sw.spectra.rank([model(a) for a in (2, 3, 4) * 2], [3, 2, 1, 6, 5, 4], list("aaabbb"))
    assert "Within families" in ranked.to_html()
    assert "a lower alpha goes with a higher score" in ranked.verdict[-1]


def test_a_page_says_which_layers_it_leaves_out(model, monkeypatch):
    ranked = sw.spectra.rank({"a": model(2), "b": model(4)})
    monkeypatch.setattr("seedwise.spectra.pages._MAX_PANELS", 3)
    page = ranked.to_html()
    assert "the first 3 layers" in page
    assert "only for those ranked above b" in page


def test_a_diverged_checkpoint_is_never_best(model):
    partly = model(1.6) | {"last": np.full((9, 9), np.nan)}
    given = {"partly": partly, "wholly": np.full((9, 9), np.nan), "sound": model(3)}
    ranked = sw.spectra.rank(given, [1, 2, 3])
    assert ranked.verdict[0] == "Only sound can be ranked."
    assert (ranked.table["score"].tolist(), ranked.findings[0].code) == ([3, 1], "not_ranked")


def test_scores_are_never_joined_by_the_wrong_column(here):
    names, file = ["r/1", "r/2/model.pt", "r/3"], Path("s.csv")
    file.write_text("depth,run,acc\n3,1,0.7\n2,2,0.8\n1,3,0.9\n")
    with pytest.raises(sw.InputError, match="either 'depth' or 'run'"):
        read_scores(read_table(file), names, "acc", None)
    assert read_scores(read_table(file), names, "acc", "depth")[0].tolist() == [0.7, 0.8, 0.9]
    file.write_text("depth,run,acc\n3,/data/r/1,0.7\n2,/data/r/2,0.8\n1,/data/r/3,0.9\n")
    assert read_scores(read_table(file), names, "acc", None)[0].tolist() == [0.7, 0.8, 0.9]
