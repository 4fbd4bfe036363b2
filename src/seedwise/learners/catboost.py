"""CatBoost's scikit-learn interface. Its ``get_params`` omits whatever is unset."""

from importlib import import_module

from seedwise.core.types import Estimator
from seedwise.learners.family import Family


def _build(classifier: bool) -> Estimator:
    library = import_module("catboost")
    return library.CatBoostClassifier() if classifier else library.CatBoostRegressor()


FAMILY = Family(
    name="catboost",
    modules=("catboost.",),
    build=_build,
    extra="catboost",
    seed="random_seed",
    threads=("thread_count",),
    defaults={
        ("verbose", "verbose_eval", "silent", "logging_level"): False,
        ("allow_writing_files", "train_dir"): False,
    },
)
