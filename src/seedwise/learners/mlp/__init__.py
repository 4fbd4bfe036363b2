"""scikit-learn's multi-layer perceptrons."""

from itertools import pairwise

import numpy as np
from scipy.sparse import issparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler

from seedwise.core.types import Model
from seedwise.learners.base.family import Family, FitJob, Stacking
from seedwise.learners.base.layers import Layers
from seedwise.learners.base.steadier import Level
from seedwise.learners.base.students import StudentFitter
from seedwise.learners.mlp.compatibility import can_stack
from seedwise.learners.mlp.student import fit_student
from seedwise.learners.mlp.trainer import fit_stacked

_PENALTY = 0.1  # scikit-learn's 0.0001 overfits tables, and gives overconfident probabilities.
_STEADIER_PENALTIES = (1.5, 0.4, 0.05)
_SHARE_IN_FOLDS = 0.7  # Of the rows, that a fit in cross-validation is trained on.
_TRANSFER_ROWS = 60_000
_MAX_STACK_BYTES = 2_700_000  # A larger stack loses more to cache misses than it gains.


def _build(classifier: bool) -> Model:
    if classifier:
        return MLPClassifier(alpha=_PENALTY)
    return TransformedTargetRegressor(MLPRegressor(alpha=_PENALTY), transformer=StandardScaler())


def _stack_size(job: FitJob) -> int:
    """How many members' activations, weights and optimiser state fit in the cache together."""
    if issparse(job.X) or np.ndim(job.X) != 2:
        return 0
    first_row = np.asarray(job.X[:1])
    hidden = np.atleast_1d(job.model.hidden_layer_sizes).tolist()
    widths = [first_row.shape[1], *hidden]
    batch = min(200 if job.model.batch_size == "auto" else job.model.batch_size, len(job.X))
    cells = batch * (widths[0] + 4 * sum(hidden)) + 5 * sum(a * b for a, b in pairwise(widths))
    return max(1, int(_MAX_STACK_BYTES / (cells * (4 if first_row.dtype == np.float32 else 8))))


def _levels(model: Model) -> list[Level]:
    alphas = (alpha for alpha in _STEADIER_PENALTIES if alpha > 2 * model.alpha)
    return [Level({"alpha": a}, {"alpha": a}, {"alpha": a / _SHARE_IN_FOLDS}) for a in alphas]


def _layers(model: Model) -> Layers:
    link = {"logistic": "logit", "exp": "log"}.get(model.out_activation_, model.out_activation_)
    return Layers(model.coefs_, model.intercepts_, model.activation, link)


FAMILY = Family(
    name="mlp",
    modules=("sklearn.neural_network._multilayer_perceptron",),
    build=_build,
    streams=("init", "batches"),
    stacking=Stacking(covers=can_stack, size=_stack_size, fit=fit_stacked),
    weight_bytes=lambda model: sum(part.nbytes for part in model.coefs_ + model.intercepts_),
    levels=_levels,
    arithmetic=_layers,
    seed_is_enough=True,
    student_fitters=[
        StudentFitter(lambda learner, X: True, lambda real, classes: _TRANSFER_ROWS, fit_student)
    ],
)
