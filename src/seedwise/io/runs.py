"""A run folder: the model to ship, what it needs from a table, its pool and its report."""

import hashlib
import json
import pickle
import re
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from seedwise import __version__
from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Estimator, Label
from seedwise.io import models
from seedwise.io.atomic import check_could_be_folder, replacing_all, settled
from seedwise.io.opening import check_version, inside, load_archive, reading
from seedwise.io.pools import POOL_FILE, save_pool

VERSION = 1
MANIFEST, SKOPS, PICKLE = "run.json", "model.skops", "model.pkl"
ROWS, CHECKPOINT = "rows.npz", "checkpoint"
REPORT_HTML, REPORT_JSON = "report.html", "report.json"

_FILES = (MANIFEST, SKOPS, PICKLE, POOL_FILE, ROWS, REPORT_HTML, REPORT_JSON)
_NOISE = ("measure", "value", "low", "high", "source")
_USE_PICKLE = "Pass --pickle to save it as a pickle, which runs code when it is opened."


@dataclass(frozen=True)
class Contract:
    """What a saved model expects of a table, and how it decides.

    Attributes:
        model: What ``--model`` was.
        key: The id or group column that decided each row's place, if one did.
        dropped: The columns that the user left out.
        time: The column by which the latest rows were held out, if one was.
    """

    target: str
    task: str
    numeric: list[str]
    text: list[str]
    id: str | None
    threshold: float | None
    positive: Label | None
    metric: str
    model: str
    strategy: str
    key: str | None
    dropped: list[str]
    time: str | None = None

    @property
    def features(self) -> list[str]:
        return [*self.numeric, *self.text]


@dataclass(frozen=True)
class Run:
    """A saved model, and what a later run needs to know about it.

    Attributes:
        noise: The fields of the ``Noise`` between reruns of its strategy.
        training_keys, holdout_keys: Hashes of the rows on each side of its split.
        scikit_learn: The version that saved it, once it has been opened again.
    """

    model: Estimator
    contract: Contract
    noise: Mapping[str, Any]
    training_keys: Array
    holdout_keys: Array
    scikit_learn: str | None = field(default=None, kw_only=True)


def check_folder(folder: Path, overwrite: bool) -> None:
    """Refuse, before any training, a folder whose files would be replaced unasked."""
    check_could_be_folder(folder, "run")
    taken = [name for name in _FILES if (settled(folder) / name).exists()]
    if taken and not overwrite:
        held = "an earlier run" if MANIFEST in taken else taken[0]
        raise InputError(f"{folder} holds {held}.", "Choose another --out, or pass --overwrite.")


def check_storable(model: Estimator) -> None:
    models.to_bytes(model, _USE_PICKLE)


def save_run(
    folder: Path,
    run: Run,
    pool: Pool,
    reports: Mapping[str, str],
    as_pickle: bool,
) -> None:
    """Write every file aside, then move them in. Other files in the folder are left alone."""
    name = PICKLE if as_pickle else SKOPS
    data = pickle.dumps(run.model) if as_pickle else models.to_bytes(run.model, _USE_PICKLE)
    manifest = {
        "version": VERSION,
        "seedwise": __version__,
        "scikit_learn": version("scikit-learn"),
        "pickled": as_pickle,
        "sha256": hashlib.sha256(data).hexdigest(),
        **asdict(run.contract),
        "noise": run.noise,
    }
    texts = {**reports, MANIFEST: json.dumps(manifest, indent=2) + "\n"}
    with replacing_all(folder, _FILES) as staged:
        (staged / name).write_bytes(data)
        save_pool(pool, staged / POOL_FILE, models=False)
        np.savez(staged / ROWS, training=run.training_keys, holdout=run.holdout_keys)
        for file, text in texts.items():
            (staged / file).write_text(text, encoding="utf-8")


def load_run(folder: Path, allow_pickle: bool = False) -> Run:
    folder = settled(folder)
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a run folder.", "Give the --out of seedwise fit.")
    with reading(inside(folder, MANIFEST), "a run's description"):
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        check_version(folder, manifest["version"], VERSION)
        contract = _contract(manifest)
        pickled, digest, needs = (manifest[k] for k in ("pickled", "sha256", "scikit_learn"))
        noise = dict(manifest["noise"])
        if missing := [name for name in _NOISE if name not in noise]:
            raise ValueError(f"its noise has no {missing[0]}")
        if not re.fullmatch(r"[\w.]+", needs):
            raise ValueError(f"its scikit_learn is {needs!r}")
    with reading(inside(folder, ROWS), "a run's row hashes"):
        rows = load_archive(folder / ROWS)
        keys = rows["training"], rows["holdout"]
    path = inside(folder, PICKLE if pickled else SKOPS)
    if pickled and not allow_pickle:
        raise InputError(
            f"{path} is a pickle, and opening one runs code from it.",
            "If you trust where it came from, pass --allow-pickle.",
        )
    with reading(path, f"a model saved by scikit-learn {needs}"):
        data = path.read_bytes()
        if hashlib.sha256(data).hexdigest() != digest:
            raise InputError(
                f"{path} is not the model that {MANIFEST} describes.",
                "Copy the whole run folder again, or rerun seedwise fit.",
            )
        with models.saved_by(needs, path), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Trying to unpickle")  # It is said once, below.
            model = pickle.loads(data) if pickled else models.from_bytes(data, path)
    if needs != (own := version("scikit-learn")):
        warnings.warn(
            f"{folder} was saved by scikit-learn {needs}, and this is {own}. To be sure of the "
            f"same answers, run: pip install scikit-learn=={needs}",
            stacklevel=2,
        )
    return Run(model, contract, noise, *keys, scikit_learn=needs)


def _contract(manifest: Mapping[str, Any]) -> Contract:
    fields = {name: manifest[name] for name in Contract.__dataclass_fields__ if name in manifest}
    for name, expected in get_type_hints(Contract).items():
        value = fields.get(name)
        if expected == list[str]:
            fits = isinstance(value, list) and all(isinstance(item, str) for item in value)
        else:
            fits = isinstance(value, expected) or (name == "threshold" and isinstance(value, int))
        if not fits:
            raise ValueError(f"its {name} is {value!r}")
    return Contract(**fields)
