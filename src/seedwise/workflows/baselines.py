"""Plain models to compare the saved model with. A baseline that is broken is left out."""

from collections.abc import Sequence

from sklearn.dummy import DummyClassifier, DummyRegressor

from seedwise.core.errors import InputError
from seedwise.core.results import Finding, Table
from seedwise.core.samples import Samples
from seedwise.core.types import Model
from seedwise.display.options import option
from seedwise.display.text import humanise, number
from seedwise.learners.common.outputs import kind_of
from seedwise.learners.registry import BASELINES
from seedwise.measure.scores import Scorer
from seedwise.tabular.dataset import Dataset
from seedwise.tabular.recipes import TableRecipe, make_recipe
from seedwise.training.fitting import fit_plain
from seedwise.workflows.scoreboard import predict_pool

# A few huge errors make a paired test inconclusive, so the ratio of mean losses is checked too.
_MAX_LOSS_RATIO = 2


def constant_model(data: Dataset) -> Model:
    """A model that predicts the class shares of the training rows, or their mean."""
    dummy = DummyClassifier() if data.is_classification else DummyRegressor()
    return dummy.fit(data.train.X, data.train.y, data.train.sample_weight)


def fit_baselines(
    own: TableRecipe, data: Dataset, seed: int, scored_on: Sequence[Samples], skip: str | None
) -> tuple[dict[str, Model], list[Finding]]:
    """The baselines that work on every set of rows, and a finding for each of the others.

    ``skip`` is a family that needs no baseline.
    """
    models, findings, constant = {}, [], constant_model(data)
    for name, family in BASELINES.items():
        if family == skip:
            continue
        try:
            recipe = make_recipe(family, data, own.encoding)
            model = fit_plain(recipe, recipe.rows(data.train), seed)
            faults = (_fault(name, model, constant, rows) for rows in scored_on)
            fault = next(filter(None, faults), None)
        except InputError as error:
            fault = f"failed: {error.cause.rstrip('.')}"
        if fault is None:
            models[name] = model
        else:
            advice = "It would not be a fair comparison, so it is left out."
            findings.append(Finding("baseline_failed", f"The plain {name} {fault}.", advice))
    return models, findings


def better_baselines(scores: Table, family: str) -> list[Finding]:
    """A finding for each baseline of another family that beats the first model."""
    return [
        Finding(
            "baseline_better",
            f"A plain {row['model']} scores measurably better than the {scores['model'][0]}.",
            f"Try {option('model', BASELINES[row['model']])}.",
        )
        for row in scores
        if row["beats_saved"] and BASELINES[row["model"]] != family
    ]


def _fault(name: str, model: Model, constant: Model, rows: Samples) -> str | None:
    """How a baseline does worse than a constant prediction, as a phrase, or None if it does not.

    They are compared by log loss or squared error, since a constant can win on other metrics.
    """
    kind = kind_of(constant, rows.y)
    scores = Scorer(predict_pool({name: model, "constant": constant}, rows, kind)).overall
    loss, least = scores.values
    if scores.against(1).tied[0] and loss <= _MAX_LOSS_RATIO * least:
        return None
    measure = humanise(scores.measure.name)
    return (
        f"does worse than a constant prediction: {measure} {number(loss)} against {number(least)}"
    )
