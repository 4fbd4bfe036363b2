"""scikit-learn estimators that build and train a PyTorch module."""

import copy
import warnings
from collections.abc import Callable
from itertools import chain
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
import safetensors.torch
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from seedwise.core.errors import InputError, model_errors
from seedwise.core.frames import to_cpu
from seedwise.core.labels import is_missing
from seedwise.core.seeds import derive_seed
from seedwise.core.truth import check_no_padding
from seedwise.core.types import Array, Features, Kind
from seedwise.learners.network.loop import LOSS_REMEDY, TrainingState, train_alone
from seedwise.nets.batches import as_batch, batches_of
from seedwise.nets.modes import copy_module, threads, to_eval, torch_seed, trainable_copy
from seedwise.nets.outputs import Head
from seedwise.nets.pickling import picklable
from seedwise.nets.types import Device

_BUILD_REMEDY = "Give one without arguments, such as lambda: Net(), or the class itself."


class Network(BaseEstimator):  # type: ignore[misc]
    """What ``Classifier`` and ``Regressor`` share. They document the arguments."""

    def __init__(
        self,
        build: Callable[[], nn.Module],
        *,
        epochs: int = 20,
        batch_size: int = 64,
        optimizer: Callable[[list[Tensor]], torch.optim.Optimizer] | None = None,
        scheduler: Callable[[torch.optim.Optimizer, int], Any] | None = None,
        loss: Callable[[Tensor, Tensor], Tensor] | None = None,
        device: Device | None = "cpu",
        vectorise: bool | Literal["auto"] = "auto",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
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

    def fit(self, X: Features, y: ArrayLike) -> Self:
        """Build a new module and train it.

        Args:
            X: The rows, as an array or a tensor.
            y: A class or a value for each row. For multilabel classification, a column of 0 and 1
                for each label.

        Returns:
            The fitted estimator.

        Raises:
            InputError: If the targets are missing or do not match the module's outputs, or if the
                module, loss, optimiser or scheduler fails.
        """
        with threads(self.n_jobs):
            train_alone(self.prepare(X, y))
        return self

    def prepare(self, X: Any, y: Any) -> TrainingState:
        """Build the module and encode the targets, ready for training."""
        if min(self.epochs, self.batch_size) < 1:
            raise InputError("epochs or batch_size is less than 1.", "Give 1 or more for each.")
        init, batches, dropout = _stream_seeds(self.random_state)
        rows, y = as_batch((X,)), np.asarray(to_cpu(y))
        if is_missing(y).any():
            raise InputError("Some targets are missing or infinite.", "Leave those rows out.")
        self.module_ = self.build_module(init)
        # A trial pass would advance counters and trigger any data-dependent initialisation,
        # so it is made on a copy. A lazy module needs that pass, and draws its weights in it.
        probe = self.module_ if _is_lazy(self.module_) else copy_module(self.module_)
        with torch_seed(init):
            self.head_ = Head.of(probe, rows, self._kind(y))
        member = TrainingState(
            self, as_batch((rows.inputs, self._encode_targets(y))), batches, dropout
        )
        if self.loss is not None:
            _check_loss(member)
        return member

    def build_module(self, seed: int) -> nn.Module:
        with torch_seed(seed), model_errors("The function that builds the module", _BUILD_REMEDY):
            module = None if isinstance(self.build, nn.Module) else self.build()
        if not isinstance(module, nn.Module):
            raise InputError("The model is not a function that builds a module.", _BUILD_REMEDY)
        # It is copied because it may contain the caller's own modules, such as a backbone.
        return trainable_copy(module, self.device)

    def _outputs(self, X: Features) -> Array:
        check_is_fitted(self)
        with threads(self.n_jobs):
            return self.head_.predict(self.module_, batches_of((X,)))

    def _kind(self, y: Array) -> Kind:
        return "values"

    def _encode_targets(self, y: Array) -> Array:
        if y.size != len(y):
            raise InputError(f"The targets have shape {y.shape}.", "Regression has one target.")
        return y.astype(float).ravel()

    def _reads_by_position(self) -> bool:
        """Only a module that begins with a Linear layer is known to treat its columns alike."""
        first = self.build_module(0)
        while isinstance(first, nn.Sequential):
            first = first[0]
        return not isinstance(first, nn.Linear)

    def _dump(self) -> dict[str, Any]:
        """What the fitted estimator has learnt, as plain data."""
        tensors = {  # They are copied, because safetensors refuses tied weights.
            name: values.detach().cpu().clone(memory_format=torch.contiguous_format)
            for name, values in self.module_.state_dict().items()
        }
        state = {"weights": safetensors.torch.save(tensors), "head": [*vars(self.head_).values()]}
        return state | {"classes": getattr(self, "classes_", None)}

    def _restore(self, state: dict[str, Any]) -> Self:
        """A fitted clone of this estimator, given the result of ``_dump``."""
        model: Self = clone(self)
        model.module_, model.head_ = to_eval(model.build_module(0)), Head(*state["head"])
        model.module_.load_state_dict(safetensors.torch.load(state["weights"]))
        if state["classes"] is not None:
            model.classes_ = state["classes"]
        return model


class Classifier(ClassifierMixin, Network):  # type: ignore[misc]
    """A scikit-learn classifier that trains a PyTorch module.

    The module returns one logit for each class or label, or a single logit for two classes. The
    classifier can be used wherever seedwise takes a model.

    Args:
        build: A function without arguments, or a class, that returns a new module. It is called
            with PyTorch's generator seeded.
        epochs: The number of passes over the training rows.
        batch_size: The number of rows in each step.
        optimizer: A function from a list of parameters to an optimiser. The default is Adam with a
            learning rate of 0.001.
        scheduler: A function from the optimiser and the total number of steps to a learning-rate
            scheduler, which is stepped after every batch. By default the rate is constant.
        loss: A function from the scores and the targets to a scalar tensor. With one score per
            row, both are vectors. The default is cross-entropy.
        device: Where the module trains and predicts. None leaves it where ``build`` puts it.
        vectorise: Whether a pool's members train as one vectorised model, where that gives the
            same result. ``"auto"`` does so on an accelerator, and on a CPU for modules that are
            small enough to gain from it.
        n_jobs: The number of PyTorch threads. None keeps the current number.
        random_state: The seed from which three separate streams are derived: for the initial
            weights, the order of the batches, and dropout.

    Attributes:
        module_: The trained module, in evaluation mode.
        classes_: The class of each column of ``predict_proba``.

    Examples:
        >>> X = torch.linspace(-1, 1, 20)[:, None]
        >>> model = Classifier(lambda: nn.Linear(1, 2), epochs=2, random_state=0)
        >>> model.fit(X, X[:, 0] > 0).predict_proba(X).shape
        (20, 2)
    """

    def predict_proba(self, X: Features) -> Array:
        """Predict the probability of each class or label.

        Args:
            X: The rows, in the same form as for ``fit``.

        Returns:
            An array of rows x classes, or rows x labels.

        Raises:
            NotFittedError: If the classifier has not been fitted.
            InputError: If the module fails on these rows.
        """
        return self._outputs(X)

    def predict(self, X: Features) -> Array:
        """Predict the most probable class, or every label whose probability is 0.5 or more.

        Args:
            X: The rows, in the same form as for ``fit``.

        Returns:
            A class for each row, or an array of rows x labels that holds 0 and 1.

        Raises:
            NotFittedError: If the classifier has not been fitted.
            InputError: If the module fails on these rows.
        """
        probabilities = self._outputs(X)
        if self.head_.kind == "multilabel":
            return np.asarray(probabilities >= 0.5, int)
        return np.asarray(self.classes_[probabilities.argmax(axis=1)])

    def _kind(self, y: Array) -> Kind:
        return "multilabel" if y[0].size > 1 else "probabilities"

    def _encode_targets(self, y: Array) -> Array:
        """Encode the classes. If some are absent, integer targets are read as column indices."""
        check_no_padding(y, "The targets hold")
        self.classes_ = np.arange(self.head_.classes)
        if self.head_.kind == "multilabel":
            if y[0].size != self.head_.classes:
                cause = f"The module scores {self.head_.classes} labels, but there are {y[0].size}."
                raise InputError(cause, "Give it one output per label.")
            if y.dtype.kind not in "biuf" or y.min() < 0 or y.max() > 1:
                raise InputError(
                    "The targets have several columns, and not all lie between 0 and 1.",
                    "Give one class per row, or one column of 0 and 1 for each label.",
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
                "Give it one output per class, or number the classes by its columns.",
            )
        return y.astype(np.int64).ravel()


class Regressor(RegressorMixin, Network):  # type: ignore[misc]
    """A scikit-learn regressor that trains a PyTorch module.

    The module returns one value for each row. The regressor can be used wherever seedwise takes a
    model.

    Args:
        build: A function without arguments, or a class, that returns a new module. It is called
            with PyTorch's generator seeded.
        epochs: The number of passes over the training rows.
        batch_size: The number of rows in each step.
        optimizer: A function from a list of parameters to an optimiser. The default is Adam with a
            learning rate of 0.001.
        scheduler: A function from the optimiser and the total number of steps to a learning-rate
            scheduler, which is stepped after every batch. By default the rate is constant.
        loss: A function from the scores and the targets to a scalar tensor. Both are vectors.
            The default is the mean squared error.
        device: Where the module trains and predicts. None leaves it where ``build`` puts it.
        vectorise: Whether a pool's members train as one vectorised model, where that gives the
            same result. ``"auto"`` does so on an accelerator, and on a CPU for modules that are
            small enough to gain from it.
        n_jobs: The number of PyTorch threads. None keeps the current number.
        random_state: The seed from which three separate streams are derived: for the initial
            weights, the order of the batches, and dropout.

    Attributes:
        module_: The trained module, in evaluation mode.

    Examples:
        >>> X = torch.linspace(-1, 1, 20)[:, None]
        >>> model = Regressor(lambda: nn.Linear(1, 1), epochs=2, random_state=0)
        >>> model.fit(X, 3 * X[:, 0]).predict(X).shape
        (20,)
    """

    def predict(self, X: Features) -> Array:
        """Predict the target.

        Args:
            X: The rows, in the same form as for ``fit``.

        Returns:
            A value for each row.

        Raises:
            NotFittedError: If the regressor has not been fitted.
            InputError: If the module fails on these rows.
        """
        return self._outputs(X)[:, 0]


def _stream_seeds(random_state: Any) -> list[int]:
    """The seeds for the initial weights, the order of the batches, and dropout."""
    seeds = getattr(random_state, "seeds", None)  # ``sources`` gives each stream its own seed.
    if seeds is None:
        if not isinstance(random_state, Integral):
            random_state = check_random_state(random_state).randint(2**31)
        seeds = [random_state] * 3
    return [derive_seed(seed, stream) for stream, seed in enumerate(seeds)]


def _is_lazy(module: nn.Module) -> bool:
    return any(map(nn.parameter.is_lazy, chain(module.parameters(), module.buffers())))


def _check_loss(member: TrainingState) -> None:
    """Try the loss on two rows. If it broadcasts, PyTorch only warns, and nothing is learnt."""
    probe = member.scratch_copy()
    probe.model.module_.eval()
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("error", "Using a target size")
        loss = probe.loss_on(torch.arange(min(2, member.rows.size)))
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        raise InputError("The loss did not return a tensor of one number.", LOSS_REMEDY)
