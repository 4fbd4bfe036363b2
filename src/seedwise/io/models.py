"""Store fitted models so that opening them runs no code from the file."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from seedwise.core.errors import InputError, first_line
from seedwise.core.words import listed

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

    if foreign := _foreign(data, also):
        raise InputError(
            f"{path} holds {listed(foreign)}, which is not a trusted type, so it was not opened.",
            "seedwise never writes such a file: find out where it came from.",
        )
    try:
        return skops.io.loads(data, trusted=[*TRUSTED, *also])
    except ModuleNotFoundError as error:
        raise InputError(f"{path} needs {error.name}.", f"Run: pip install {error.name}") from error


def own_types(model: Any) -> list[str]:
    """The classes and functions in a model that are not trusted in a stranger's file."""
    return _foreign(_dumped(model), ())


def _dumped(model: Any) -> bytes:
    from zipfile import ZIP_DEFLATED

    import skops.io

    return bytes(skops.io.dumps(model, compression=ZIP_DEFLATED, compresslevel=1))


def _foreign(data: bytes, also: Collection[str]) -> list[str]:
    import skops.io

    return sorted(set(skops.io.get_untrusted_types(data=data)) - TRUSTED - set(also))
