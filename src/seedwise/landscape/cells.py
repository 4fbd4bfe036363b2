"""One cell of a phase diagram: its members are trained, and then measured."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seedwise import __version__
from seedwise.core.pool import Pool
from seedwise.io.atomic import write_text
from seedwise.io.opening import file_inside
from seedwise.landscape.error import chance_error, error_of
from seedwise.landscape.hyperparameters import Setting
from seedwise.landscape.members import Members
from seedwise.landscape.regime import phase
from seedwise.landscape.surface import exploring
from seedwise.measure.ensembles.gain import ensemble_gain
from seedwise.nets.batches import Batch
from seedwise.nets.modes import threads
from seedwise.torch.training import train
from seedwise.training.fitting import DivergedError
from seedwise.training.signature import digest

FIGURES = ("train_error", "test_error", "trace", "top", "mc", "barrier", "cka", "der")

_COLLAPSED = 0.95  # Of the error of a constant answer.
_MEASURED = "landscape.json"


class Cell(NamedTuple):
    """``effort`` goes to ``phase``, and ``n_jobs`` to training."""

    setting: Setting
    holdout: Batch
    n: int
    effort: Mapping[str, Any]
    folder: Path | None
    n_jobs: int

    def figures(self) -> dict[str, Any]:
        """Empty if training diverged. Stored figures are used if they are of the same members."""
        setting, rows = self.setting, self.setting.training_rows()
        options: dict[str, Any] = {
            "seed": setting.seed,
            "n_jobs": self.n_jobs,
            "checkpoint": self.folder,
        }
        try:
            pool = train(setting.build, rows, self.holdout, self.n, **options, **setting.recipe)
        except DivergedError:
            return {}
        if self.folder is None:
            return self._measured(pool, rows)
        key = digest((pool.predictions, self.holdout.target, dict(self.effort), __version__))
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(file_inside(self.folder, _MEASURED).read_bytes())[key]
            return {name: float(stored[name]) for name in (*FIGURES, "members", "collapsed")}
        figures = self._measured(pool, rows)
        write_text(self.folder / _MEASURED, json.dumps({key: figures}))
        return figures

    def _measured(self, pool: Pool, rows: Batch) -> dict[str, Any]:
        with threads(1 if self.n_jobs == 1 else None), exploring(self.setting.seed):
            found = phase(pool, rows, self.setting.recipe.get("loss"), **self.effort)
            members = Members.of(pool, None, None, None)
            surfaces = [members.surface(part, None, None) for part in (rows, self.holdout)]
            errors = [
                np.mean([error_of(members[i], s) for i in range(len(members))]) for s in surfaces
            ]
        return {
            **dict(zip(FIGURES, errors, strict=False)),
            **{name: getattr(found, name) for name in FIGURES[2:-1]},
            "der": np.nan if (der := ensemble_gain(pool).der) is None else der,
            "members": len(members),
            "collapsed": bool(errors[0] > _COLLAPSED * chance_error(surfaces[0])),
        }
