"""The loss that a model was trained to minimise. Each library has a file of objectives."""

from dataclasses import dataclass

from seedwise.core.errors import InputError


@dataclass(frozen=True)
class Objective:
    """What seedwise needs to know about a training objective.

    Attributes:
        metric: The name of its loss as a metric. None stands for log loss or squared error.
        predicts_target: Whether predictions are in the target's units, so that the model can be
            refitted with them as its target. Ranking scores and hazard ratios are not.
        known: False for a custom function, or an objective that is not listed.
        ranks: Whether it compares the rows within each query.
        usual_link: Whether its link is the identity, log, logit or softmax, which offsets need.
    """

    metric: str | None = None
    predicts_target: bool = True
    known: bool = True
    ranks: bool = False
    usual_link: bool = True


STANDARD = Objective()
UNKNOWN = Objective(predicts_target=False, known=False)
ABSOLUTE_ERROR = Objective("mean_absolute_error")
POISSON, GAMMA = Objective("mean_poisson_deviance"), Objective("mean_gamma_deviance")
CROSS_ENTROPY = Objective("cross_entropy")
RELATIVE_ERROR = Objective("relative_absolute_error")


def with_parameter(loss: str, *values: float | str, predicts_target: bool = True) -> Objective:
    """An objective whose loss takes parameters.

    >>> with_parameter("pinball_loss", "0.90").metric
    'pinball_loss(0.9)'
    """
    return Objective(f"{loss}({', '.join(f'{float(v):g}' for v in values)})", predicts_target)


def ranking(exponential_gain: bool) -> Objective:
    metric = "ndcg_exponential" if exponential_gain else "ndcg"
    return Objective(metric, predicts_target=False, ranks=True)


def not_probabilities_error(objective: object) -> InputError:
    return InputError(
        f"With the objective {getattr(objective, '__name__', objective)!r}, this classifier's "
        "predict_proba gives scores that are not probabilities.",
        "Use a classification objective, or the library's regressor.",
    )


def several_outputs_error(objective: object) -> InputError:
    return InputError(
        f"With the objective {objective!r}, this regressor predicts several numbers per row.",
        "Train one model for each output. To predict classes, use the library's classifier.",
    )
