"""A run folder: the model to ship, what it needs from a table, its pool and its report."""

import copy
import hashlib
import json
import pickle
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from seedwise import __version__
from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Label, Model
from seedwise.display.options import option
from seedwise.io import atomic, models
from seedwise.io.descriptions import check_fields, parse_description
from seedwise.io.failures import damaged_file, parsing
from seedwise.io.fingerprints import fingerprints
from seedwise.io.opening import file_inside, load_archive, reading
from seedwise.io.pools import POOL_FILE
from seedwise.io.redaction import drop_row_arrays

VERSION = 3
MANIFEST, SKOPS, PICKLE = "run.json", "model.skops", "model.pkl"
ROWS, CHECKPOINT = "rows.npz", "checkpoint"
WITHOUT_OFFSET = "without_offset"
REPORT_HTML, REPORT_JSON = "report.html", "report.json"

_FILES = (MANIFEST, SKOPS, PICKLE, POOL_FILE, ROWS, REPORT_HTML, REPORT_JSON)
_FIELDS = {"pickled": bool, "sha256": str, "scikit_learn": str, "noise": dict, "profile": dict}
_NOISE = {"measure": str, "value": float, "low": float, "high": float, "source": str}
_PROFILE = {
    "rows": int,
    **dict.fromkeys(("missing", "far"), float),
    **dict.fromkeys(("edges", "below", "sizes"), list[float]),
    **dict.fromkeys(("percent", "in_empty_row"), bool),
}
_ADDED_BY_FORMAT_3: dict[str, Any] = {
    **dict.fromkeys(("time", "weight", "offset")),
    **{name: [] for name in ("order", "with_na")},
    **{name: {} for name in ("params", "stopped", "profile")},
}
_LOCK = f"{atomic.SCRATCH}lock"
_DESCRIPTION = "a run's description"


@dataclass(frozen=True)
class RunSchema:
    """What a saved model expects of a table, and how it decides.

    Attributes:
        model: The name of the model, as the user gave it.
        key: The id or group column by which rows were assigned to the hold-out, if any.
        dropped: The columns that the user left out.
        time: The column by which the latest rows were held out, if any.
        order: The features in the order that a booster gets them. Empty before format 3.
        with_na: The text columns in which ``NA`` is a level.
        weight: The column of sample weights, if any.
        offset: The column that is added to the model's margin, if any. Predicting needs it too.
        params: The user's settings, with columns given by name.
        stopped: The settings that early stopping chose, if it was asked for.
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
    order: list[str] = field(default_factory=list)
    with_na: list[str] = field(default_factory=list)
    weight: str | None = None
    offset: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    stopped: dict[str, Any] = field(default_factory=dict)

    @property
    def features(self) -> list[str]:
        return [*self.numeric, *self.text]


@dataclass(frozen=True)
class Run:
    """A saved model, and what a later run needs to know about it.

    Attributes:
        noise: The fields of the ``Noise`` between reruns of its strategy.
        training_keys: The hashes of the distinct training rows. Only their fingerprints are saved.
            None if the run was loaded without them.
        profile: A summary of each feature's training values, by which new rows are checked.
        scikit_learn: The version of scikit-learn that saved the run, if it was loaded from disk.
    """

    model: Model
    schema: RunSchema
    noise: Mapping[str, Any]
    training_keys: Array | None
    profile: Mapping[str, Any] = field(default_factory=dict)
    scikit_learn: str | None = field(default=None, kw_only=True)


@contextmanager
def reserve_folder(folder: Path, overwrite: bool) -> Iterator[None]:
    """Check a run's folder before any training, and keep other commands from writing to it."""
    atomic.check_writable(folder)
    with atomic.lock_output(folder, folder / _LOCK):
        check_folder(folder, overwrite)
        yield


def check_folder(folder: Path, overwrite: bool) -> None:
    """Refuse a folder that already holds any of a run's files, unless ``overwrite`` is true."""
    present = [name for name in _FILES if (atomic.consistent_folder(folder) / name).exists()]
    if present and not overwrite:
        held = "an earlier run" if MANIFEST in present else present[0]
        raise atomic.overwrite_error(f"{folder} holds {held}.")


def check_storable(model: Model) -> None:
    """Refuse a model that cannot be saved in skops format."""
    _to_skops(model)


def _to_skops(model: Model) -> bytes:
    remedy = f"Pass {option('pickle', True)} to save it as a pickle, which runs code when opened."
    return models.to_bytes(model, remedy)


def save_run(
    folder: Path, run: Run, pool: Pool, reports: Mapping[str, str], as_pickle: bool
) -> None:
    """Replace all of a run's files at once. Other files in the folder are left alone."""
    assert run.training_keys is not None
    pool = copy.copy(pool)
    pool.groups = pool.group_codes()  # The groups' names are whole row hashes, which must not leak.
    drop_row_arrays(run.model)
    name = PICKLE if as_pickle else SKOPS
    # A Pipeline cannot add offsets. In a mapping, it cannot be served without them by mistake.
    stored = run.model if run.schema.offset is None else {WITHOUT_OFFSET: run.model}
    data = pickle.dumps(stored) if as_pickle else _to_skops(stored)
    manifest = {
        "version": VERSION,
        "seedwise": __version__,
        "scikit_learn": version("scikit-learn"),
        "pickled": as_pickle,
        "sha256": hashlib.sha256(data).hexdigest(),
        **asdict(run.schema),
        "noise": run.noise,
        "profile": run.profile,
    }
    texts = {**reports, MANIFEST: json.dumps(manifest, indent=2) + "\n"}
    with atomic.replacing_all(folder, _FILES) as staged:
        (staged / name).write_bytes(data)
        pool.save(staged / POOL_FILE, models=False)
        np.savez(staged / ROWS, training=fingerprints(run.training_keys))
        for file, text in texts.items():
            (staged / file).write_text(text, encoding="utf-8")


def load_run(folder: Path, allow_pickle: bool = False, *, with_rows: bool = True) -> Run:
    """Open a run. Its fingerprints are read if they are there, unless ``with_rows`` is false."""
    folder = atomic.consistent_folder(folder)
    manifest = _load_manifest(folder)
    schema = RunSchema(**{name: manifest[name] for name in RunSchema.__dataclass_fields__})
    has_rows = with_rows and (folder / ROWS).exists()
    keys = _load_fingerprints(file_inside(folder, ROWS)) if has_rows else None
    model, release = _load_model(folder, manifest, allow_pickle), manifest["scikit_learn"]
    if release != (own := version("scikit-learn")):
        warnings.warn(
            f"{folder} was saved by scikit-learn {release}, and this is {own}. To be sure of the "
            f"same predictions, run: pip install scikit-learn=={release}",
            stacklevel=2,
        )
    if schema.offset is not None:
        with parsing(folder / MANIFEST, _DESCRIPTION):
            model = model[WITHOUT_OFFSET]
    return Run(model, schema, manifest["noise"], keys, manifest["profile"], scikit_learn=release)


def _load_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a run folder.", "Give a folder that seedwise fit wrote.")
    path = file_inside(folder, MANIFEST)
    with reading(path, _DESCRIPTION):
        text = path.read_bytes()
    manifest = parse_description(text, path, _DESCRIPTION, VERSION)
    if manifest["version"] < 3:
        manifest = _ADDED_BY_FORMAT_3 | manifest
    check_fields(manifest, _FIELDS | get_type_hints(RunSchema), path, _DESCRIPTION)
    noise = {"limit": None} | manifest["noise"]  # Version 1 has no limit.
    check_fields(noise, _NOISE | {"limit": float | None}, path, _DESCRIPTION, "its noise")
    for name, column in manifest["profile"].items():
        check_fields({"profile": column}, {"profile": dict}, path, _DESCRIPTION)
        check_fields(column, _PROFILE, path, _DESCRIPTION, f"its profile of {name!r}")
    if not re.fullmatch(r"[\w.]+", manifest["scikit_learn"]):
        raise damaged_file(path, _DESCRIPTION, f"its scikit_learn is {manifest['scikit_learn']!r}")
    return manifest


def _load_fingerprints(path: Path) -> Array:
    """Load the training rows' fingerprints. Version 1 stored whole hashes, so truncate them."""
    what = "a run's row fingerprints"
    keys = load_archive(path, what).get("training")
    if keys is None or keys.dtype != np.uint64 or keys.ndim != 1:
        raise damaged_file(path, what, "it has no list of training rows")
    return fingerprints(keys)


def _load_model(folder: Path, manifest: Mapping[str, Any], allow_pickle: bool) -> Model:
    pickled, release = manifest["pickled"], manifest["scikit_learn"]
    path, what = file_inside(folder, PICKLE if pickled else SKOPS), "a stored model"
    if pickled and not allow_pickle:
        raise InputError(
            f"{path} is a pickle, and opening one runs code from it.",
            f"If you trust where it came from, pass {option('allow_pickle', True)}.",
        )
    with reading(path, what):
        data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != manifest["sha256"]:
        raise InputError(
            f"{path} is not the model that {MANIFEST} describes.",
            "Copy the whole run folder again, or rerun seedwise fit.",
        )
    with models.version_errors(release, path), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Trying to unpickle")  # load_run gives its own warning.
        if not pickled:
            return models.from_bytes(data, path)
        with parsing(path, what):
            return pickle.loads(data)
