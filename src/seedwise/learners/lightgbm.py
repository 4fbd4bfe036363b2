"""LightGBM's scikit-learn interface."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from seedwise.core.types import Estimator
from seedwise.learners.family import Family

# LightGBM also takes its native parameters, under many aliases. Any other is left to trial.
_HARMLESS = {
    *("boosting_type", "class_weight", "colsample_bytree", "importance_type", "learning_rate"),
    *("max_depth", "min_child_samples", "min_child_weight", "min_split_gain", "n_estimators"),
    *("n_jobs", "num_leaves", "objective", "random_state", "reg_alpha", "reg_lambda", "subsample"),
    *("subsample_for_bin", "subsample_freq", "verbose", "verbosity", "force_col_wise"),
}


def _build(classifier: bool) -> Estimator:
    library = import_module("lightgbm")
    return library.LGBMClassifier() if classifier else library.LGBMRegressor()


def _ignores_seed(params: Mapping[str, Any], rows: int) -> bool:
    return bool(
        params.keys() <= _HARMLESS
        and params["boosting_type"] == "gbdt"
        and params["colsample_bytree"] == 1
        and (params["subsample"] == 1 or params["subsample_freq"] <= 0)
        and rows <= params["subsample_for_bin"]
    )


FAMILY = Family(
    name="lightgbm",
    modules=("lightgbm.",),
    build=_build,
    extra="lightgbm",
    threads=("n_jobs", "num_threads", "num_thread", "nthread", "nthreads"),
    defaults={
        ("verbose", "verbosity"): -1,
        # Unset, the histogram layout is chosen by a timing test, so it can differ between runs.
        ("force_col_wise", "force_row_wise"): True,
    },
    ignores_seed=_ignores_seed,
)
