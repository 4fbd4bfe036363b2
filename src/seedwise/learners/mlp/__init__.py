"""scikit-learn's multi-layer perceptrons."""

from itertools import pairwise

import numpy as np
import sklearn
from scipy.sparse import issparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler

from seedwise.core.types import Model
from seedwise.learners.base.family import Family, FitJob, Stacking
from seedwise.learners.base.students import StudentFitter
from seedwise.learners.mlp.student import fit_student
from seedwise.learners.mlp.trainer import fit_stacked

# The stack calls private methods, so it runs only on releases whose results it is known to match.
_MATCHED_RELEASES = ("1.7.", "1.8.", "1.9.")
_REPLACED = (
    "fit",
    "_fit",
    "_fit_stochastic",
    "_backprop",
    "_forward_pass",
    "_compute_loss_grad",
)
_PENALTY = 0.1  # scikit-learn's 0.0001 overfits tables, and leaves the probabilities too sure.
_TRANSFER_ROWS = 60_000
_STACK_BYTES = 2_700_000  # Past this, a stack's buffers cost more in cache misses than it saves.


def _build(classifier: bool) -> Model:
    if classifier:
        return MLPClassifier(alpha=_PENALTY)
    return TransformedTargetRegressor(MLPRegressor(alpha=_PENALTY), transformer=StandardScaler())


def _covers(model: Model) -> bool:
    return (
        sklearn.__version__.startswith(_MATCHED_RELEASES)
        and isinstance(model, MLPClassifier | MLPRegressor)
        and any(
            all(getattr(type(model), name) is getattr(base, name) for name in _REPLACED)
            for base in (MLPClassifier, MLPRegressor)
        )
        and model.solver in ("sgd", "adam")
        and not (model.verbose or model.warm_start)
    )


def _size(job: FitJob) -> int:
    if issparse(job.X) or np.ndim(job.X) != 2:
        return 0
    first_row = np.asarray(job.X[:1])
    hidden = np.atleast_1d(job.model.hidden_layer_sizes).tolist()
    units = [first_row.shape[1], *hidden]
    batch = min(200 if job.model.batch_size == "auto" else job.model.batch_size, len(job.X))
    cells = batch * (units[0] + 4 * sum(hidden)) + 5 * sum(a * b for a, b in pairwise(units))
    return max(1, int(_STACK_BYTES / (cells * (4 if first_row.dtype == np.float32 else 8))))


FAMILY = Family(
    name="mlp",
    modules=("sklearn.neural_network._multilayer_perceptron",),
    build=_build,
    streams=("init", "batches"),
    stacking=Stacking(covers=_covers, size=_size, fit=fit_stacked),
    weight_bytes=lambda model: sum(part.nbytes for part in model.coefs_ + model.intercepts_),
    student_fitters=[
        StudentFitter(lambda learner, X: True, lambda real, classes: _TRANSFER_ROWS, fit_student)
    ],
)
