"""Store fitted models so that opening them runs no code from the file."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from seedwise.core.errors import InputError, first_line
from seedwise.core.words import listed
from seedwise.io.limits import check_archive

TRUSTED = frozenset(
    {
        "catboost.core.CatBoostClassifier",
        "catboost.core.CatBoostRegressor",
        "collections.OrderedDict",
        "lightgbm.basic.Booster",
        "lightgbm.sklearn.LGBMClassifier",
        "lightgbm.sklearn.LGBMRegressor",
        "numpy.asarray",
        "numpy.dtype",
        "numpy.strings.lower",
        "numpy.strings.strip",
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
        "xgboost.core.Booster",
        "xgboost.sklearn.XGBClassifier",
        "xgboost.sklearn.XGBRegressor",
    }
)
"""What may be rebuilt from a file, beside the estimators and arrays that skops itself trusts."""

_SAVED_BY = re.compile(rb'"_sklearn_version":.{0,200}?"content": "\\"([\w.]+)', re.DOTALL)


def to_bytes(model: Any, remedy: str, also: Collection[str] = ()) -> bytes:
    """The model in skops format, refused unless ``from_bytes`` would open it."""
    try:
        data = _dumped(model)
    except Exception as error:
        raise InputError(f"The model cannot be stored: {first_line(error)}.", remedy) from error
    if foreign := _foreign(data, also):
        cause = f"The model holds {listed(foreign)}, which cannot be opened without running code."
        raise InputError(cause, remedy)
    return data


def from_bytes(data: bytes, path: Path, also: Collection[str] = ()) -> Any:
    """``also`` names more types to trust, which must not come from the file."""
    import skops.io

    check_archive(path, BytesIO(data))
    with ZipFile(BytesIO(data)) as archive:
        saved = _SAVED_BY.search(archive.read("schema.json"))
    with saved_by(saved and saved[1].decode(), path):
        if foreign := _foreign(data, also):
            raise InputError(
                f"{path} was not opened: it holds {listed(foreign)}, which is not a trusted type.",
                "seedwise never writes such a file: find out where it came from.",
            )
        try:
            return skops.io.loads(data, trusted=[*TRUSTED, *also])
        except ModuleNotFoundError as error:
            if "." in str(error.name):
                raise
            remedy = f"Run: pip install {error.name}"
            raise InputError(f"{path} needs {error.name}.", remedy) from error


@contextmanager
def saved_by(release: str | None, what: object) -> Iterator[None]:
    """Under another scikit-learn than a stored model's, a failure says what to install."""
    own = version("scikit-learn")
    if release is None or release == own or not re.fullmatch(r"[\w.]+", release):
        yield
        return
    remedy = f"Run: pip install scikit-learn=={release}"
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) and "pip install" in error.remedy:
            raise
        detail = error.cause if isinstance(error, InputError) else f"{first_line(error)}."
        cause = f"{what} was saved by scikit-learn {release}, and fails under {own}: {detail}"
        raise InputError(cause, remedy) from error


def own_types(model: Any) -> list[str]:
    """The classes and functions in a model that are not trusted in a stranger's file."""
    return _foreign(_dumped(model), ())


def _dumped(model: Any) -> bytes:
    import skops.io

    return bytes(skops.io.dumps(model, compression=ZIP_DEFLATED, compresslevel=1))


def _foreign(data: bytes, also: Collection[str]) -> list[str]:
    import skops.io

    return sorted(set(skops.io.get_untrusted_types(data=data)) - TRUSTED - set(also))
