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
from seedwise.landscape.error import chance_error, percent_error
from seedwise.landscape.hyperparameters import CellConfig
from seedwise.landscape.regime import phase
from seedwise.landscape.surface import Surface, measurement_mode
from seedwise.landscape.working_copies import WorkingCopies
from seedwise.measure.ensembles.gain import ensemble_gain
from seedwise.nets.batches import Batch
from seedwise.nets.modes import threads
from seedwise.torch.training import train
from seedwise.training.fitting import DivergedError
from seedwise.training.signature import digest

_FROM_PHASE = ("trace", "top", "mc", "barrier", "cka")
MEASUREMENTS = ("train_error", "test_error", *_FROM_PHASE, "der")

_COLLAPSED = 0.95  # A cell has collapsed if its error exceeds this fraction of a constant's.
_CACHE_FILE = "landscape.json"


class Cell(NamedTuple):
    """The work for one cell. ``phase_options`` go to ``phase``, and ``n_jobs`` to training."""

    config: CellConfig
    holdout: Batch
    n: int
    phase_options: Mapping[str, Any]
    folder: Path | None
    n_jobs: int

    def run(self) -> dict[str, Any]:
        """Train and measure, or reuse stored results. The result is empty if training diverged."""
        config, rows = self.config, self.config.training_rows()
        options = {"seed": config.seed, "n_jobs": self.n_jobs, "checkpoint": self.folder}
        try:
            pool = train(config.build, rows, self.holdout, self.n, **{**options, **config.recipe})
        except DivergedError:
            return {}
        if self.folder is None:
            return self._measure(pool, rows)
        key = digest((pool.predictions, self.holdout.target, dict(self.phase_options), __version__))
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(file_inside(self.folder, _CACHE_FILE).read_bytes())[key]
            return {name: float(stored[name]) for name in (*MEASUREMENTS, "members", "collapsed")}
        measurements = self._measure(pool, rows)
        write_text(self.folder / _CACHE_FILE, json.dumps({key: measurements}))
        return measurements

    def _measure(self, pool: Pool, rows: Batch) -> dict[str, Any]:
        with threads(1 if self.n_jobs == 1 else None), measurement_mode(self.config.seed):
            result = phase(pool, rows, self.config.recipe.get("loss"), **self.phase_options)
            copies = WorkingCopies(pool, None, None, None)
            surfaces = [Surface(copies[0], x, None, None, pool.kind) for x in (rows, self.holdout)]
            train_error, test_error = (
                np.mean([percent_error(copies[i], s) for i in range(len(pool))]) for s in surfaces
            )
        return {
            "train_error": train_error,
            "test_error": test_error,
            **{name: getattr(result, name) for name in _FROM_PHASE},
            "der": np.nan if (der := ensemble_gain(pool).der) is None else der,
            "members": len(pool),
            "collapsed": bool(train_error > _COLLAPSED * chance_error(surfaces[0])),
        }
