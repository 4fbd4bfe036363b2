"""A network on fixed rows, as a function from one flat vector of weights to its free outputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from seedwise.core.errors import InputError, first_line
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.criteria.designs import encode_targets
from seedwise.criteria.factorisation import merge_targets, unique_rows
from seedwise.display.text import percent
from seedwise.nets.batches import Batch, array_of, batches_of, concat_batches
from seedwise.nets.modes import copy_module, differentiable, to_eval, torch_seed
from seedwise.nets.outputs import Head, module_scores, scores_in

Start: TypeAlias = nn.Module | Mapping[str, Tensor]
"""A module or its state dict before training."""

TensorMap: TypeAlias = Callable[[Tensor], Tensor]

FREEZE = "Freeze some of the weights, or use a smaller network."

_MAX_RESIDUAL = 0.05  # Up to this relative residual, a network counts as interpolating.


@dataclass(frozen=True)
class NetworkFunction:
    """A copy of a module in evaluation mode, with its rows. Frozen weights are constants.

    Attributes:
        width: The number of outputs for each row.
        free: How many of those are free. A softmax's last output follows from the others.
    """

    module: nn.Module
    rows: Batch
    width: int
    free: int

    @classmethod
    def of(cls, module: nn.Module, X: object) -> Self:
        try:
            module = to_eval(copy_module(module))
        except (RuntimeError, AttributeError) as error:
            cause = f"The model is not a module that can be copied: {first_line(error)}."
            remedy = "Give a PyTorch module, with any pruning made permanent."
            raise InputError(cause, remedy) from error
        if not any(weight.requires_grad for weight in module.parameters()):
            raise InputError("No weight of the module is trainable.", "Unfreeze some of them.")
        first = next(module.parameters())
        dtype = torch.promote_types(first.dtype, torch.float32)
        module.to(torch.double if first.is_cuda else dtype)  # A GPU's TF32 keeps only three digits.
        with torch_seed(0):
            rows = Batch(concat_batches(batches_of(X)).inputs).like(module)
        if not all(values.isfinite().all() for values in rows.inputs.values()):
            raise InputError("Some inputs are missing or infinite.", "Impute or drop those rows.")
        head = Head.of(module, _clone(rows.rows(slice(2))), "probabilities")
        with torch.no_grad():
            few, more = (module_scores(module, _clone(rows.rows(slice(n)))) for n in (2, 8))
        if (few - more[:2]).abs().max() > 1e-3 * more.abs().max():
            cause = "The module's output for one row depends on the others in its batch."
            raise InputError(cause, "Give one that treats rows independently in evaluation mode.")
        if head.width > 1 and more.logsumexp(dim=1).abs().max() < 1e-5:
            raise InputError("The module gives log probabilities.", "Remove its last LogSoftmax.")
        sums_to_one = (more.sum(dim=1) - 1).abs().max() < 1e-4
        softmax = head.has_activation and head.width > 1 and sums_to_one
        return cls(module, rows, head.width, head.width - 1 if softmax else head.width)

    @property
    def size(self) -> int:
        """The number of constraints: rows times free outputs."""
        return self.rows.size * self.free

    @property
    def kernel_bytes(self) -> int:
        return 8 * self.size**2

    @cached_property
    def parameters(self) -> dict[str, Tensor]:
        return {name: p for name, p in self.module.named_parameters() if p.requires_grad}

    @cached_property
    def weights(self) -> Tensor:
        return self.flatten(self.parameters)

    @cached_property
    def in_double(self) -> "NetworkFunction":
        module = copy_module(self.module).double()
        return replace(self, module=module, rows=self.rows.like(module))

    def flatten(self, state: Start) -> Tensor:
        state = state.state_dict() if isinstance(state, nn.Module) else state
        parameters = self.parameters.items()
        if any(name not in state or state[name].shape != p.shape for name, p in parameters):
            raise InputError("The start has other weights than the module.", "Give its state dict.")
        return torch.cat([state[name].detach().to(p).ravel() for name, p in parameters])

    def unflatten(self, weights: Tensor) -> dict[str, Tensor]:
        parts = weights.split([p.numel() for p in self.parameters.values()])
        pairs = zip(self.parameters.items(), parts, strict=True)
        return {name: part.view_as(p) for (name, p), part in pairs}

    def outputs(self, weights: Tensor | None = None, rows: Batch | None = None) -> Tensor:
        """Return rows x free outputs, at these weights or at the module's own."""
        rows = self.rows if rows is None else rows
        args, kwargs = _clone(rows).arguments(self.module)
        named = {} if weights is None else self.unflatten(weights)
        with differentiable(self.module):
            output = functional_call(self.module, named, args, kwargs)
        return scores_in(output, rows.size)[:, : self.free]

    def products(self) -> tuple[TensorMap, TensorMap]:
        """Return v -> J v and u -> J' u. Both use reverse mode, which every layer supports."""
        weights = self.weights.clone().requires_grad_()
        outputs = self.outputs(weights).ravel()
        cotangent = torch.zeros_like(outputs, requires_grad=True)
        vjp = gradient(outputs, weights, cotangent, create_graph=True)
        return lambda v: gradient(vjp, cotangent, v), lambda u: gradient(outputs, weights, u)

    def constraints(self, y: object) -> tuple[Self, Tensor, Array, tuple[Finding, ...]]:
        """Return the function on the distinct rows, their targets, and each row's index there.

        The network is refused if it has too few weights to fit those targets exactly.
        """
        targets = self.encode_targets(y)[:, : self.free]
        cells = [array_of(v).reshape(self.rows.size, -1) for v in self.rows.inputs.values()]
        first, index = unique_rows(np.hstack(cells))
        means, findings = merge_targets(targets, index)
        distinct = replace(self, rows=self.rows.rows(torch.from_numpy(first)))
        if (count := len(self.weights)) < distinct.size:
            raise InputError(
                f"The network has {count:,} weights for {distinct.size:,} targets, too few to fit.",
                "Use held-out rows, or give its last hidden layer as features= to bic or loo.",
            )
        return distinct, torch.from_numpy(means).to(self.weights.device), index, findings

    def encode_targets(self, y: object) -> Array:
        """Return rows x outputs. Class numbers become one-hot."""
        values = array_of(y) if isinstance(y, Tensor) else np.asarray(y)
        if values.dtype.kind not in "biuf":
            raise InputError("A network's targets must be numbers.", "Number the classes from 0.")
        targets = encode_targets(values.astype(float))
        if self.width > 1 and targets.shape[1] == 1 and np.isin(targets, range(self.width)).all():
            targets = (targets == np.arange(self.width)).astype(float)
        if targets.shape != (self.rows.size, self.width):
            cause = f"The targets have shape {targets.shape}, not {self.rows.size, self.width}."
            raise InputError(cause, "Give one target for each output, or class numbers.")
        return targets

    def relative_residual(self, targets: Tensor) -> tuple[float, tuple[Finding, ...]]:
        """Return |residuals| / |targets|, with a finding if the network does not interpolate."""
        with torch.no_grad():
            residual = float((self.outputs() - targets).norm() / (targets.norm() or 1))
        if residual <= _MAX_RESIDUAL:
            return residual, ()
        message = f"The network misses its targets by {percent(residual)} of their norm."
        advice = "The theory needs an exact fit: train longer on squared error, or use interpolate."
        return residual, (Finding("not_interpolating", message, advice),)


def _clone(rows: Batch) -> Batch:
    """Copy the inputs, since a module may change them in place."""
    return Batch({name: values.clone() for name, values in rows.inputs.items()})


def gradient(
    output: Tensor, wrt: Tensor, cotangent: Tensor | None = None, *, create_graph: bool = False
) -> Tensor:
    """Differentiate, keeping the graph. The result is zero where the output ignores ``wrt``."""
    if not output.requires_grad:
        return torch.zeros_like(wrt)
    options = {"retain_graph": True, "create_graph": create_graph, "materialize_grads": True}
    return torch.autograd.grad(output, wrt, cotangent, **options)[0]
