import json
from dataclasses import dataclass

import matplotlib
import numpy as np
import pytest
from hypothesis import settings

from seedwise.cli import main
from seedwise.learners.common.settings import levels_of
from seedwise.learners.network.plans import Plan
from seedwise.ship.distillation.synthetic import Synthesiser

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def small_students(monkeypatch):
    """Use far fewer rows, steps, folds and levels, where a student's quality is not tested."""
    draw = Synthesiser.draw
    monkeypatch.setattr(Synthesiser, "draw", lambda s, n, *more: draw(s, min(n, 4000), *more))
    monkeypatch.setattr("seedwise.learners.mlp.student._STEPS", 400)
    monkeypatch.setattr("seedwise.ship.candidates.validation._ROWS_TO_SCORE", 1)  # One fold.
    monkeypatch.setattr("seedwise.ship.candidates.validation._RARE_ROWS_TO_SCORE", 1)
    monkeypatch.setattr("seedwise.ship.candidates.fits.levels_of", lambda *m: levels_of(*m)[:2])
    monkeypatch.setattr(Plan, "rows", lambda plan, real: 20 * plan.batch)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def seedwise(here, capsys):
    """Run the command line in an empty working folder."""

    def run(line, *more):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *map(str, more)])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
