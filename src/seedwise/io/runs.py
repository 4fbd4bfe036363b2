"""A run folder: the model to ship, what it needs from a table, its pool and its report."""

import hashlib
import json
import pickle
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from seedwise import __version__
from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.types import Estimator, Label
from seedwise.io import models
from seedwise.io.atomic import staging
from seedwise.io.opening import check_version, reading
from seedwise.io.pools import POOL_FILE, save_pool

VERSION = 1
MANIFEST, SKOPS, PICKLE = "run.json", "model.skops", "model.pkl"
REPORT_HTML, REPORT_JSON = "report.html", "report.json"

_FILES = (MANIFEST, SKOPS, PICKLE, POOL_FILE, REPORT_HTML, REPORT_JSON)
_USE_PICKLE = "Pass --pickle to save it as a pickle, which runs code when it is opened."


@dataclass(frozen=True)
class Contract:
    """What a saved model expects of a table, and how it decides."""

    target: str
    task: str
    numeric: list[str]
    text: list[str]
    id: str | None
    threshold: float | None
    positive: Label | None
    metric: str


def check_folder(folder: Path, overwrite: bool) -> None:
    """Refuse, before any training, a folder whose files would be replaced unasked."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file.", "Give a folder for the run.")
    taken = [name for name in _FILES if (folder / name).exists()]
    if taken and not overwrite:
        held = "an earlier run" if MANIFEST in taken else taken[0]
        raise InputError(f"{folder} holds {held}.", "Choose another --out, or pass --overwrite.")


def check_storable(model: Estimator) -> None:
    models.to_bytes(model, _USE_PICKLE)


def save_run(
    folder: Path,
    model: Estimator,
    contract: Contract,
    pool: Pool,
    reports: Mapping[str, str],
    as_pickle: bool,
) -> None:
    """Write every file aside, then move them in. Other files in the folder are left alone."""
    name = PICKLE if as_pickle else SKOPS
    data = pickle.dumps(model) if as_pickle else models.to_bytes(model, _USE_PICKLE)
    manifest = {
        "version": VERSION,
        "seedwise": __version__,
        "scikit_learn": version("scikit-learn"),
        "pickled": as_pickle,
        "sha256": hashlib.sha256(data).hexdigest(),
        **asdict(contract),
    }
    texts = {**reports, MANIFEST: json.dumps(manifest, indent=2) + "\n"}
    with staging(folder if folder.exists() else folder.parent) as scratch:
        staged = scratch / "run"
        staged.mkdir()
        (staged / name).write_bytes(data)
        save_pool(pool, staged / POOL_FILE, models=False)
        for file, text in texts.items():
            (staged / file).write_text(text, encoding="utf-8")
        if not folder.exists():
            staged.rename(folder)
            return
        for file in (name, POOL_FILE, *texts):
            (staged / file).replace(folder / file)
        (folder / (SKOPS if as_pickle else PICKLE)).unlink(missing_ok=True)


def load_run(folder: Path, allow_pickle: bool = False) -> tuple[Estimator, Contract]:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a run folder.", "Give the --out of seedwise fit.")
    with reading(folder / MANIFEST, "a run's description"):
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        check_version(folder, manifest["version"], VERSION)
        contract = Contract(**{name: manifest[name] for name in Contract.__dataclass_fields__})
        pickled, digest, needs = (manifest[k] for k in ("pickled", "sha256", "scikit_learn"))
    path = folder / (PICKLE if pickled else SKOPS)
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
        return pickle.loads(data) if pickled else models.from_bytes(data, path), contract
