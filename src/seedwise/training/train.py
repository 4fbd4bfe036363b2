"""Train the same model several times, and keep its predictions as a pool."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from seedwise.core.decisions import Decider, Threshold
from seedwise.core.errors import InputError, check_choice
from seedwise.core.labels import distinct, ordered
from seedwise.core.pool import MOST_MEMBERS, Pool
from seedwise.core.results import Finding
from seedwise.core.types import Array, Estimator, Label, Metric
from seedwise.learners.outputs import aligned
from seedwise.learners.settings import ignores_seed
from seedwise.training.fitting import Data, Fitted, row_count, stack_size
from seedwise.training.members import SUBSAMPLE, Member, plan
from seedwise.training.workers import fit_all, worker_count

# Two members count as identical when they differ by less than this share of how rows differ.
_NEGLIGIBLE = 1e-3

_SEED_IGNORED = Finding(
    "seed_ignored",
    f"A new seed does not change this model, so each member got its own {SUBSAMPLE:.0%} of the "
    "training rows.",
    "Read the figures as the effect of slightly different data.",
)
_NOT_CONVERGED = Finding(
    "not_converged",
    "Some members reached their iteration limit before they converged.",
    "Longer training may change the scores and the flips.",
)


def train(
    model: Estimator | Callable[[int], Estimator],
    X: Any,
    y: Any,
    holdout: Any,
    n: int = 12,
    vary: str = "auto",
    seed: int = 0,
    n_jobs: int | None = None,
    *,
    fit_params: Mapping[str, Any] | None = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
    ids: Any = None,
    groups: Any = None,
    progress: Callable[[int], None] | None = None,
) -> Pool:
    """Train ``n`` members, and return their models and their predictions for the hold-out.

    Args:
        model: A scikit-learn estimator or Pipeline, whose every nested seed is replaced; or a
            function from a seed to one, whose unset seeds are filled in.
        X, y: The training rows.
        holdout: ``(X_val, y_val)``, or ``X_val`` alone.
        vary: ``"seed"``; ``"subsample"``, which also gives each member its own 95% of the rows;
            or ``"auto"``, which is ``"seed"`` unless the seed changes nothing.
        seed: Fixes the whole pool.
        n_jobs: The budget of cores; -1 is all. By default all, or one for a small table. The pool
            is the same for any value.
        fit_params: Passed to each ``fit``.
        threshold, positive, metric: Kept with the pool, as the defaults of every analysis.
        ids, groups: For the hold-out's rows. The ids default to a data frame's index.
        progress: Called with the number of members finished so far.
    """
    check_choice("vary", vary, ("auto", "seed", "subsample"))
    if not 2 <= n <= MOST_MEMBERS or seed < 0:
        raise InputError(
            f"Cannot train {n} members from seed {seed}.",
            f"Ask for 2 to {MOST_MEMBERS:,} members, and a seed of 0 or more.",
        )
    X_val, y_val = holdout if isinstance(holdout, tuple) else (holdout, None)
    _check_rows("training data", X, y)
    _check_target(y)
    _check_rows("hold-out", X_val, y_val)
    data = Data(X, y, X_val, fit_params or {})
    members = plan(model, n, seed)
    if np.ndim(y) == 1 and hasattr(members[0].model, "predict_proba"):  # Refuse before training.
        Decider("probabilities", classes_of("probabilities", y, y_val) or (), threshold, positive)
    fitted, varied = _fit(members, data, vary, n_jobs, progress or (lambda done: None))

    findings = [_SEED_IGNORED] if (vary, varied) == ("auto", "subsample") else []
    for category, message in dict.fromkeys(w for member in fitted for w in member.warnings):
        if issubclass(category, ConvergenceWarning):
            findings.append(_NOT_CONVERGED)
        else:
            warnings.warn(message, category, stacklevel=2)
    classes = classes_of(fitted[0].kind, y, y_val)
    index = getattr(X_val, "index", None)
    return Pool(
        _predictions(fitted, classes),
        None if y_val is None else np.asarray(y_val),
        fitted[0].kind,
        classes,
        [member.name for member in members],
        index if ids is None and not callable(index) else ids,
        groups=groups,
        models=[member.model for member in fitted],
        threshold=threshold,
        positive=positive,
        metric=metric,
        varied=varied,
        findings=findings,
    )


def _fit(
    members: Sequence[Member],
    data: Data,
    vary: str,
    n_jobs: int | None,
    progress: Callable[[int], None],
) -> tuple[list[Fitted], str]:
    """The fitted members, and what was varied between them."""
    rows = len(data.y)
    if vary == "auto" and all(ignores_seed(member.model, rows) for member in members):
        vary = "subsample"
    if vary == "subsample":
        members = [member.subsampled(rows) for member in members]
    workers, stack = worker_count(n_jobs, members, data), stack_size(members, data)

    # On "auto", a first wave shows whether the seed matters before the rest are paid for.
    first = max(2, workers) if vary == "auto" and not stack else len(members)
    fitted: list[Fitted] = []
    progress(0)
    for wave in (members[:first], members[first:]):
        for member in fit_all(wave, data, workers, stack):
            fitted.append(member)
            progress(len(fitted))
        # Labels and other coarse outputs often agree by chance, so there every member must.
        decided = len(fitted) == len(members) or _fine_grained(fitted[0])
        if vary == "auto" and decided and all(_identical(fitted[0], m) for m in fitted[1:]):
            return _fit(members, data, "subsample", n_jobs, progress)
    return fitted, "seed" if vary == "auto" else vary


def _fine_grained(member: Fitted) -> bool:
    outputs = member.predictions
    return member.kind != "labels" and len(np.unique(outputs, axis=0)) > len(outputs) / 2


def _identical(first: Fitted, second: Fitted) -> bool:
    a, b = first.predictions, second.predictions
    if first.kind == "labels" or a.shape != b.shape:
        return np.array_equal(a, b)
    return bool(np.mean(np.square(a - b)) <= _NEGLIGIBLE**2 * np.mean(np.var(a, axis=0)))


def _check_target(y: Any) -> None:
    if y is None or (np.ndim(y) == 2 and np.shape(y)[1] > 1 and not np.isin(y, (0, 1)).all()):
        raise InputError(
            "There is no target." if y is None else "The target has several columns of values.",
            "Give one label or value a row, or one column of 0 and 1 for each label.",
        )


def _check_rows(what: str, X: Any, y: Any) -> None:
    rows = row_count(X)
    if rows is None or rows < 2:
        raise InputError(
            f"The {what} has n_samples={rows or 0}.", "Give two rows or more, as an array or frame."
        )
    if y is not None and len(y) != rows:
        raise InputError(
            f"The {what} has {rows:,} rows but {len(y):,} targets.", "Give one target a row."
        )


def classes_of(kind: str, y: Any, y_val: Any) -> Sequence[Label] | None:
    if kind == "multilabel":
        return list(y.columns) if hasattr(y, "columns") else None
    if kind == "values":
        return None
    parts = [y] if y_val is None else [y, y_val]
    return ordered(label for part in parts for label in distinct(np.asarray(part))[0])


def _predictions(fitted: Sequence[Fitted], classes: Sequence[Label] | None) -> list[Array]:
    if fitted[0].kind != "probabilities" or classes is None:
        return [member.predictions for member in fitted]
    return [aligned(m.predictions, getattr(m.model, "classes_", classes), classes) for m in fitted]
