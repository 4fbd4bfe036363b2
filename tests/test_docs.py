"""The manual's examples run, its links lead somewhere, and its API reference is current."""

import glob
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

import seedwise as sw

from tests.samples import members, table_for

pytestmark = pytest.mark.usefixtures("small_students")

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
}
BLOCK = re.compile(r"```(sh(?=\n[^`]*^seedwise)|python)\n(.*?)```", re.DOTALL | re.MULTILINE)
QUICKER = {  # An example's own options come later, and override these.
    "fit": "-n 2",
    "sources": "-n 2 --repeats 2 --model linear",
    "audit": "-n 2 --repeats 3 --model linear",
}
NEEDS_A_NETWORK = ("--cluster", "distilbert/")


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def files(here, rng):
    """Small ones, under the names that the manual uses."""
    table = table_for("churn", 120).rename(columns={"churn": "defaulted", "plan": "region"})
    for name in ("loans", "new", "february", "march", "applicants"):
        table.to_csv(f"{name}.csv", index=False)
    Path("examples").mkdir()
    for name in ("examples/credit", "next_month", "new_rows"):
        pd.read_csv(ROOT / "examples/credit.csv", nrows=120).to_csv(f"{name}.csv", index=False)
    predictions, y = members(3, 40)
    pd.DataFrame({"label": y}).to_csv("labels.csv", index=False)
    for folder in ("runs", "checkpoints"):
        Path(folder).mkdir()
    for m, said in enumerate(predictions):
        pd.DataFrame(said).add_prefix("p_").to_csv(f"runs/{m}.csv", index=False)
        for path in ("model.safetensors", f"checkpoints/run_{m}.safetensors"):
            save_file({"layer.weight": rng.standard_t(3, (64, 64)).astype(np.float32)}, path)
    scores = {"run": [f"run_{m}" for m in range(3)], "accuracy": [0.7, 0.8, 0.9], "depth": 2}
    pd.DataFrame(scores).to_csv("runs.csv", index=False)


def commands(block):
    for line in block.splitlines():
        if line.startswith("seedwise") and not any(part in line for part in NEEDS_A_NETWORK):
            _, verb, *words = shlex.split(line, comments=True)
            words = [path for word in words for path in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
            yield f"{verb} {QUICKER.get(verb, '')}", *words


@each([page for page, text in PAGES.items() if BLOCK.search(text)])
def test_examples_run(page, files, seedwise):
    names = {}
    for language, block in BLOCK.findall(PAGES[page]):
        if language == "python":
            exec(block, names)
            continue
        for command in commands(block):
            outcome = seedwise(*command)
            assert outcome.code in ((0, 1) if "--max-rate" in command else (0,)), outcome.err
            assert outcome.out


@each(PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / (path or page.name)).resolve()
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[target].lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_api_reference_lists_every_public_name():
    listed = set(re.findall(r"^::: (\S+)", PAGES[ROOT / "docs/api.md"], re.MULTILINE))
    for package in (sw, sw.torch, sw.criteria, sw.spectra, sw.landscape):
        assert {f"{package.__name__}.{name}" for name in package.__all__} <= listed


def test_the_architecture_names_real_files_and_functions():
    page = PAGES[ROOT / "docs/architecture.md"]
    for file, name in re.findall(r"`(\w+/[\w/]*(?:\.py)?)(?:: (\w+))?`", page):
        path = ROOT / file if file.startswith(("src", "tests")) else ROOT / "src/seedwise" / file
        assert path.exists()
        assert not name or re.search(rf"^(def|class) {name}\b", path.read_text("utf-8"), re.M)
