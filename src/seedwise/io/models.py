"""Store fitted models so that opening them runs no code from the file."""

import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from seedwise.core.errors import InputError, ModelError, first_line
from seedwise.display.text import format_list
from seedwise.io.failures import DamagedFileError, parsing
from seedwise.io.limits import check_archive

TRUSTED = frozenset(
    {
        "catboost.core.CatBoostClassifier",
        "catboost.core.CatBoostRegressor",
        "collections.OrderedDict",
        "functools.partial",
        "lightgbm.basic.Booster",
        "lightgbm.sklearn.LGBMClassifier",
        "lightgbm.sklearn.LGBMRegressor",
        "numpy.asarray",
        "numpy.dtype",
        "numpy.strings.lower",
        "numpy.strings.replace",
        "numpy.strings.strip",
        "pandas.DataFrame",
        "pandas.core.frame.DataFrame",
        "pandas.core.reshape.tile.cut",
        "pandas.cut",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.feature_selection._univariate_selection.f_classif",
        "sklearn.feature_selection._univariate_selection.f_regression",
        "sklearn.model_selection._split.KFold",
        "sklearn.model_selection._split.StratifiedKFold",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
        "sklearn.tree._tree.Tree",
        "sklearn.utils._bunch.Bunch",
        "sklearn.utils.validation.check_array",
        "xgboost.core.Booster",
        "xgboost.sklearn.XGBClassifier",
        "xgboost.sklearn.XGBRegressor",
    }
)
"""The types that may be loaded from a file, besides the estimators and arrays that skops trusts."""

# InconsistentVersionWarning comes only while loading, which is too late to explain a refused type.
_SAVED_BY = re.compile(rb'"_sklearn_version":.{0,200}?"content": "\\"([\w.]+)', re.DOTALL)
_WHAT = "a stored model"


class NotStorableError(InputError):
    """A model cannot be written in skops format, or would not open again as it was."""


class UntrustedTypeError(InputError):
    """A file holds a type that is not trusted."""


@cache
def _skops() -> Any:
    """Import skops. It walks through all of scikit-learn, which would load PyTorch and Dask."""
    packages = (f"sklearn.externals.array_api_compat.{name}" for name in ("torch", "dask", "cupy"))
    blocked = {name: None for name in packages if name not in sys.modules}
    sys.modules.update(blocked)  # type: ignore[arg-type]
    try:
        return import_module("skops.io")
    finally:
        for name in blocked:
            del sys.modules[name]


def to_bytes(model: Any, remedy: str, also: Collection[str] = ()) -> bytes:
    """Serialise a model in skops format. Refuse it unless ``from_bytes`` would load it."""
    data, types = _dump(model, remedy)
    if untrusted := _untrusted(types, also):
        names = format_list(untrusted)
        cause = f"The model holds {names}, which cannot be opened without running code."
        raise NotStorableError(cause, remedy)
    return data


def from_bytes(data: bytes, path: Path, also: Collection[str] = ()) -> Any:
    """Load a model. ``also`` names more types to trust, and must never come from the file."""
    check_archive(path, _WHAT, BytesIO(data))
    with parsing(path, _WHAT), ZipFile(BytesIO(data)) as archive:
        schema = archive.read("schema.json")
    saved = _SAVED_BY.search(schema)
    with version_errors(saved and saved[1].decode(), path):
        with parsing(path, _WHAT):
            types = _skops().get_untrusted_types(data=data)
        if untrusted := _untrusted(types, also):
            raise UntrustedTypeError(
                f"{path} was not opened: it holds {format_list(untrusted)}, which is not a "
                "trusted type.",
                "seedwise never writes such a file: find out where it came from.",
            )
        with parsing(path, _WHAT):
            try:
                return _skops().loads(data, trusted=[*TRUSTED, *also])
            except ModuleNotFoundError as error:
                if "." in str(error.name):
                    raise
                remedy = f"Run: pip install {error.name}"
                raise InputError(f"{path} needs {error.name}.", remedy) from error


@contextmanager
def version_errors(release: str | None, what: object) -> Iterator[None]:
    """Say what to install when a model from another scikit-learn fails to open or to predict."""
    try:
        yield
    except (DamagedFileError, UntrustedTypeError, ModelError) as error:
        own = version("scikit-learn")
        if release in (None, own):
            raise
        cause = f"{what} was saved by scikit-learn {release}, and fails under {own}: {error.cause}"
        raise InputError(cause, f"Run: pip install scikit-learn=={release}") from error


@contextmanager
def storing(remedy: str) -> Iterator[None]:
    """Report any failure as ``NotStorableError``. Wrap only serialising, or testing the copy."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = f"The model cannot be stored: {first_line(error)}."
        raise NotStorableError(cause, remedy) from error


def own_types(model: Any) -> list[str]:
    """The classes and functions in a model that would not be trusted in someone else's file."""
    return _untrusted(_dump(model, "")[1], ())


def _dump(model: Any, remedy: str) -> tuple[bytes, list[str]]:
    """The model's bytes, and the types in them that skops itself does not trust."""
    with storing(remedy):
        data = bytes(_skops().dumps(model, compression=ZIP_DEFLATED, compresslevel=1))
        return data, _skops().get_untrusted_types(data=data)


def _untrusted(types: Collection[str], also: Collection[str]) -> list[str]:
    return sorted(set(types) - TRUSTED - set(also))
