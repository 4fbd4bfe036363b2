"""A function that builds a module, with a way to train it, as a scikit-learn estimator."""

import copy
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from numbers import Integral
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from seedwise.core.errors import InputError, model_errors
from seedwise.core.frames import to_cpu
from seedwise.core.labels import is_missing
from seedwise.core.seeds import derive_seed
from seedwise.core.truth import check_no_padding
from seedwise.core.types import Array
from seedwise.learners.network.loop import LOSS_REMEDY, Trainee, train_alone
from seedwise.nets.batches import as_batch, batches_of
from seedwise.nets.modes import copy_module, seeded, threads, trainable_copy
from seedwise.nets.outputs import Head
from seedwise.nets.pickling import picklable
from seedwise.nets.weights import to_bytes

_BUILD_REMEDY = "Give one without arguments, such as lambda: Net(), or the class itself."


class Network(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        build: Callable[[], nn.Module],
        *,
        epochs: int = 20,
        batch_size: int = 64,
        optimizer: Callable[[Iterable[Tensor]], torch.optim.Optimizer] | None = None,
        scheduler: Callable[[torch.optim.Optimizer, int], Any] | None = None,
        loss: Callable[[Tensor, Tensor], Tensor] | None = None,
        device: Any = "cpu",
        vectorise: bool | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.build = build
        self.epochs = epochs
        self.batch_size = batch_size
        self.optimizer = optimizer
        self.scheduler = scheduler
        self.loss = loss
        self.device = device
        self.vectorise = vectorise
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {name: picklable(state[name]) for name in {"build", "module_"} & {*state}}

    def __copy__(self) -> Self:
        """A shallow copy must not go through the state that is prepared for pickling."""
        duplicate = object.__new__(type(self))
        duplicate.__dict__ = dict(vars(self))
        return duplicate

    def __sklearn_clone__(self) -> Self:
        """Clones share ``build``, since a deep copy would drop the hooks of a module it holds."""
        without_build = copy.copy(self).set_params(build=None)
        unfitted: Self = BaseEstimator.__sklearn_clone__(without_build)
        unfitted.build = self.build
        return unfitted

    def fit(self, X: Any, y: Any) -> Self:
        with threads(self.n_jobs):
            train_alone(self.begin(X, y))
        return self

    def begin(self, X: Any, y: Any) -> Trainee:
        """Build the module, and give it with its rows and the seeds of its other two streams."""
        if min(self.epochs, self.batch_size) < 1:
            raise InputError("The epochs or the batch size are under 1.", "Give 1 or more of each.")
        seed = self.random_state
        seeds = getattr(seed, "seeds", None)  # As ``sources`` splits them.
        if seeds is None:
            seeds = [
                seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
            ] * 3
        init, batches, dropout = (derive_seed(seed, i) for i, seed in enumerate(seeds))
        rows, y = as_batch((X,)), np.asarray(to_cpu(y))
        if is_missing(y).any():
            raise InputError("Some targets are missing or infinite.", "Leave those rows out.")
        self.module_ = self.built(init)
        # A trial pass would advance counters and set off any initialisation from the first batch,
        # so it is made on a copy. A lazy module needs that pass, and draws its weights in it.
        probe = self.module_ if _is_lazy(self.module_) else copy_module(self.module_)
        with seeded(init):
            self.head_ = Head.of(probe, rows, self._kind(y))
        trainee = Trainee(self, as_batch((rows.inputs, self._encoded(y))), batches, dropout)
        if self.loss is not None:
            _check_loss(trainee)
        return trainee

    def built(self, seed: int) -> nn.Module:
        with seeded(seed), model_errors("The function that builds the module", _BUILD_REMEDY):
            module = None if isinstance(self.build, nn.Module) else self.build()
        if not isinstance(module, nn.Module):
            raise InputError("The model is not a function that builds a module.", _BUILD_REMEDY)
        # A copy, since it may be built around parts that are the caller's, such as a backbone.
        return trainable_copy(module, self.device)

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self)
        with threads(self.n_jobs):
            return self.head_.answers(self.module_, batches_of((X,)))

    def _kind(self, y: Array) -> str:
        return "values"

    def _encoded(self, y: Array) -> Array:
        if y.size != len(y):
            raise InputError(f"The targets have shape {y.shape}.", "Regression has one target.")
        return y.astype(float).ravel()


class Classifier(ClassifierMixin, Network):  # type: ignore[misc]
    """Trains a module that gives one logit a class or label, or a single one for two classes.

    It works wherever seedwise takes a model. ``X`` is an array or a tensor.

    Args:
        build: Returns a new module. It is called with PyTorch's generator seeded.
        optimizer: From parameters to an optimiser. By default Adam, at a rate of 0.001.
        scheduler: From the optimiser and the number of steps to a scheduler, stepped every batch.
        loss: From the scores, as a vector if there is one a row, and the targets to a number. By
            default cross-entropy, or for regression the mean squared error.
        vectorise: Whether a pool's members train as one model where they can. ``"auto"`` does so on
            an accelerator, and on a CPU for modules so small that it is faster.
        n_jobs: PyTorch's threads.
        random_state: Seeds three separate streams: starting weights, batch order and dropout.

    Attributes:
        module_: The trained module, in evaluation mode.
    """

    def predict_proba(self, X: Any) -> Array:
        return self._outputs(X)

    def predict(self, X: Any) -> Array:
        chances = self._outputs(X)
        if self.head_.kind == "multilabel":
            return np.asarray(chances >= 0.5, int)
        return np.asarray(self.classes_[chances.argmax(axis=1)])

    def _kind(self, y: Array) -> str:
        return "multilabel" if y[0].size > 1 else "probabilities"

    def _encoded(self, y: Array) -> Array:
        """Whole numbers within the module's columns are those columns, as in PyTorch."""
        check_no_padding(y, "The targets hold")
        self.classes_ = np.arange(self.head_.classes)
        if self.head_.kind == "multilabel":
            if y[0].size != self.head_.classes:
                cause = f"The module scores {self.head_.classes} labels, but there are {y[0].size}."
                raise InputError(cause, "Give it one output a label.")
            if y.dtype.kind not in "biuf" or y.min() < 0 or y.max() > 1:
                raise InputError(
                    "The targets have several columns, and not all lie between 0 and 1.",
                    "Give one class a row, or one column of 0 and 1 for each label.",
                )
            return y.astype(float)
        found, codes = np.unique(y.ravel(), return_inverse=True)
        ignored = getattr(self.loss, "ignore_index", None)
        if ignored in found.tolist() and ignored not in range(self.head_.classes):
            cause = f"The targets hold {ignored}, which is the loss's ignore_index and not a class."
            raise InputError(cause, "Leave those rows out.")
        if len(found) == self.head_.classes:
            self.classes_ = found
            return codes
        if found.dtype.kind not in "iu" or not np.isin(found, self.classes_).all():
            raise InputError(
                f"The module scores {self.head_.classes} classes, but there are {len(found)}.",
                "Give it one output a class, or number the classes by its columns.",
            )
        return y.astype(np.int64).ravel()


class Regressor(RegressorMixin, Network):  # type: ignore[misc]
    """Trains a module that gives one value a row. The arguments are those of ``Classifier``."""

    def predict(self, X: Any) -> Array:
        return self._outputs(X)[:, 0]


def _is_lazy(module: nn.Module) -> bool:
    return any(map(nn.parameter.is_lazy, chain(module.parameters(), module.buffers())))


def _check_loss(trainee: Trainee) -> None:
    """PyTorch only warns when a loss broadcasts, and then learns nothing."""
    probe = copy.copy(trainee.model)
    probe.module_, probe.loss = copy_module(probe.module_).eval(), clone(probe.loss, safe=False)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("error", "Using a target size")
        loss = replace(trainee, model=probe).loss_on(torch.arange(min(2, trainee.rows.size)))
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        raise InputError("The loss did not return a tensor of one number.", LOSS_REMEDY)


def reads_by_position(model: Network) -> bool:
    """Only a module that begins with a Linear layer is known to treat its columns alike."""
    first = model.built(0)
    while isinstance(first, nn.Sequential):
        first = first[0]
    return not isinstance(first, nn.Linear)


def dumped(model: Network) -> dict[str, Any]:
    """What a fitted estimator has learnt, as plain data."""
    plain = {"weights": to_bytes(model.module_), "head": [*vars(model.head_).values()]}
    return plain | {"classes": getattr(model, "classes_", None)}


def restored(recipe: Network, plain: dict[str, Any]) -> Network:
    model: Network = clone(recipe)
    model.module_, model.head_ = model.built(0).eval(), Head(*plain["head"])
    model.module_.load_state_dict(safetensors.torch.load(plain["weights"]))
    if plain["classes"] is not None:
        model.classes_ = plain["classes"]
    return model
