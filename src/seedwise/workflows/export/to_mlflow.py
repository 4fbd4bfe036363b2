"""Write a run as an MLflow model. Its code is one short script, which needs no seedwise."""

import os
import warnings
from importlib import import_module
from importlib.metadata import packages_distributions, version
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from seedwise.core.errors import missing_extra
from seedwise.io import models
from seedwise.io.runs import SKOPS, Run
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.registry import family_of
from seedwise.tabular.encoding import members_of
from seedwise.workflows.export.written import Served, Written, cannot_hold
from seedwise.workflows.predict import classes_of

_REQUIRED = ("mlflow", "numpy", "pandas", "sklearn", "skops")


def write(run: Run, path: Path) -> Written:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    with missing_extra("mlflow", "An MLflow export"):
        mlflow = import_module("mlflow")
    schema, classes = run.schema, classes_of(run)
    if schema.offset is not None:
        raise cannot_hold("An MLflow model", f"the offset {schema.offset!r}", "Export it as ONNX.")
    names = schema.order or schema.features
    by_class = [f"p_{label}" for label in classes if hasattr(run.model, "predict_proba")]
    code, stored = (
        path.with_name(f"{path.name}.sources") / "model.py",
        models.to_bytes(run.model, "Serve its pickle with its own code."),
    )
    code.parent.mkdir()
    code.write_bytes((files(__package__) / "mlflow_model.py.txt").read_bytes())
    code.with_name(SKOPS).write_bytes(stored)
    with warnings.catch_warnings(action="ignore"):  # It asks for an example row.
        mlflow.pyfunc.save_model(
            str(path),
            python_model=str(code),
            artifacts={"model": str(code.with_name(SKOPS))},
            model_config={"trusted": sorted(models.TRUSTED)},
            signature=_signature(names, classes, by_class),
            pip_requirements=_requirements(run),
        )
        loaded = mlflow.pyfunc.load_model(str(path))

    def serve(X: pd.DataFrame) -> Served:
        found = loaded.predict(X)
        return Served(
            found["prediction"].to_numpy(), found[by_class].to_numpy() if by_class else None
        )

    return Written("mlflow.pyfunc", serve, {name: name for name in names})


def _signature(names: list[str], classes: Any, by_class: list[str]) -> Any:
    """The inputs take any type, and the Pipeline converts them.

    pandas types a column by the rows at hand, and MLflow refuses whole numbers for a double.
    """
    types = import_module("mlflow.types.schema")
    kinds = {str: "string", bool: "boolean", int: "long"}
    prediction = types.ColSpec(kinds[type(classes[0])] if classes else "double", "prediction")
    return import_module("mlflow.models").ModelSignature(
        types.Schema([types.ColSpec(types.AnyType(), name) for name in names]),
        types.Schema([prediction, *(types.ColSpec("double", name) for name in by_class)]),
    )


def _requirements(run: Run) -> list[str]:
    family = family_of(Unwrapped.of(members_of(run.model)[0]).learner)
    modules, providers = (
        [*_REQUIRED, *([family.name] if family.native else [])],
        packages_distributions(),
    )
    return [f"{providers[module][0]}=={version(providers[module][0])}" for module in modules]
