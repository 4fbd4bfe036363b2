"""Plain models to set beside the saved one, without those that would make it look good."""

from collections.abc import Callable, Mapping, Sequence

from sklearn.dummy import DummyClassifier, DummyRegressor

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.types import Model
from seedwise.display.text import humanise, number
from seedwise.measure.scores import Scorer
from seedwise.tabular.rows import Rows
from seedwise.workflows.scoreboard import pool_on

_FAR_WORSE = 2  # A few huge errors leave a paired test in doubt, however large the mean loss.


def constant_model(rows: Rows, classifier: bool) -> Model:
    """It predicts these rows' class shares, or their mean."""
    return (DummyClassifier if classifier else DummyRegressor)().fit(rows.X, rows.y)


def fair_baselines(
    fits: Mapping[str, Callable[[], Model]], constant: Model, scored_on: Sequence[Rows]
) -> tuple[dict[str, Model], list[Finding]]:
    """The baselines that work on every set of rows, and a finding for each of the others."""
    models, findings = {}, []
    for name, fit in fits.items():
        try:
            model = fit()
            faults = (_fault(name, model, constant, rows) for rows in scored_on)
            fault = next(filter(None, faults), None)
        except InputError as error:
            fault = f"failed: {error.cause.rstrip('.')}"
        if fault is None:
            models[name] = model
        else:
            advice = "It would be no fair comparison, so it is left out."
            findings.append(Finding("baseline_failed", f"The plain {name} {fault}.", advice))
    return models, findings


def _fault(name: str, model: Model, constant: Model, rows: Rows) -> str | None:
    """By log loss or squared error whatever the metric, since a constant can win some metrics."""
    kind = "probabilities" if hasattr(constant, "predict_proba") else "values"
    scores = Scorer(pool_on({name: model, "constant": constant}, rows, kind)).overall
    loss, least = scores.values
    if scores.against(1).tied[0] and loss <= _FAR_WORSE * least:
        return None
    measure = humanise(scores.measure.name)
    return (
        f"does worse than a constant prediction: {measure} {number(loss)} against {number(least)}"
    )
