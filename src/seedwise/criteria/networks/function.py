"""A network on fixed rows, as a function from one flat vector of weights to its free outputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from seedwise.core.errors import InputError, first_line
from seedwise.core.results import Finding
from seedwise.criteria.designs import targets
from seedwise.criteria.factorisation import first_copies, merged_targets
from seedwise.nets.batches import Batch, array_of, batches_of, concat_batches
from seedwise.nets.modes import copy_module, differentiable, seeded
from seedwise.nets.outputs import Head, module_scores, scores_in

FREEZE = "Freeze some of the weights, or use a smaller network."


@dataclass(frozen=True)
class Function:
    """Holds a copy of the module in evaluation mode. Frozen weights are no part of the vector.

    Attributes:
        width, free: Its outputs a row, and how many are free: a softmax fixes its last one.
    """

    module: nn.Module
    rows: Batch
    width: int
    free: int

    @classmethod
    def of(cls, module: nn.Module, X: Any) -> Self:
        try:
            own = copy_module(module).eval()
        except (RuntimeError, AttributeError) as error:
            cause = f"The model is not a module that can be copied: {first_line(error)}."
            raise InputError(
                cause, "Give a PyTorch module, with any pruning made permanent."
            ) from error
        if not any(weight.requires_grad for weight in own.parameters()):
            raise InputError("No weight of the module is trainable.", "Unfreeze some of them.")
        first = next(own.parameters())  # In single precision, a GPU may keep only three digits.
        own.to(torch.double if first.is_cuda else torch.promote_types(first.dtype, torch.float32))
        with seeded(0):
            rows = Batch(concat_batches(batches_of(X)).inputs).like(own)
        if not all(values.isfinite().all() for values in rows.inputs.values()):
            raise InputError(
                "Some inputs are missing or infinite.", "Fill them, or leave them out."
            )
        head = Head.of(own, _fresh(rows.rows(slice(2))), "probabilities")
        with torch.no_grad():
            few, more = (module_scores(own, _fresh(rows.rows(slice(count)))) for count in (2, 8))
        if (few - more[:2]).abs().max() > 1e-3 * more.abs().max():
            cause = "The module's answer for one row depends on the others in its batch."
            raise InputError(cause, "Give one that, in evaluation mode, treats rows one by one.")
        if head.width > 1 and more.logsumexp(dim=1).abs().max() < 1e-5:
            raise InputError("The module gives log probabilities.", "Take off its last LogSoftmax.")
        softmax = (
            head.has_activation
            and head.width > 1
            and bool((more.sum(dim=1) - 1).abs().max() < 1e-4)
        )
        return cls(own, rows, head.width, head.width - softmax)

    @property
    def size(self) -> int:
        """The constraints: rows times free outputs."""
        return self.rows.size * self.free

    @cached_property
    def parameters(self) -> dict[str, Tensor]:
        return {name: p for name, p in self.module.named_parameters() if p.requires_grad}

    @cached_property
    def weights(self) -> Tensor:
        return self.flat(self.parameters)

    @cached_property
    def precise(self) -> "Function":
        module = copy_module(self.module).double()
        return replace(self, module=module, rows=self.rows.like(module))

    def flat(self, state: Mapping[str, Tensor] | nn.Module) -> Tensor:
        state = state.state_dict() if isinstance(state, nn.Module) else state
        if any(
            name not in state or state[name].shape != p.shape for name, p in self.parameters.items()
        ):
            raise InputError("The start has other weights than the module.", "Give its state dict.")
        return torch.cat(
            [state[name].detach().to(p).ravel() for name, p in self.parameters.items()]
        )

    def named(self, weights: Tensor) -> dict[str, Tensor]:
        parts = weights.split([p.numel() for p in self.parameters.values()])
        return {
            name: part.view_as(p)
            for (name, p), part in zip(self.parameters.items(), parts, strict=True)
        }

    def outputs(self, weights: Tensor | None = None, rows: Batch | None = None) -> Tensor:
        """Rows x free outputs, at these weights or at the module's own."""
        rows = self.rows if rows is None else rows
        args, kwargs = _fresh(rows).arguments(self.module)
        named = {} if weights is None else self.named(weights)
        with differentiable(self.module):
            output = functional_call(self.module, named, args, kwargs)
        return scores_in(output, rows.size)[:, : self.free]

    def products(self) -> tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]:
        """v to J v and u to J' u, both by reverse mode, which every layer has."""
        weights = self.weights.clone().requires_grad_()
        outputs = self.outputs(weights).ravel()
        seed = torch.zeros_like(outputs, requires_grad=True)
        pulled = gradient(outputs, weights, seed, create_graph=True)
        return lambda v: gradient(pulled, seed, v), lambda u: gradient(outputs, weights, u)

    def fitting(
        self, y: Any
    ) -> tuple["Function", Tensor, np.ndarray[Any, Any], tuple[Finding, ...]]:
        """On the distinct rows, with their targets and each row's place among them."""
        wanted = self.targets_of(y)[:, : self.free]
        cells = [array_of(v).reshape(self.rows.size, -1) for v in self.rows.inputs.values()]
        first, place = first_copies(np.hstack(cells))
        means, finding = merged_targets(wanted, place)
        distinct = replace(self, rows=self.rows.rows(torch.from_numpy(first)))
        findings = (finding,) * (len(first) < len(place))
        return distinct, torch.from_numpy(means).to(self.weights.device), place, findings

    def targets_of(self, y: Any) -> np.ndarray[Any, Any]:
        """Class numbers become one-hot."""
        y = array_of(y) if isinstance(y, Tensor) else np.asarray(y)
        if y.dtype.kind not in "biuf":
            raise InputError("A network's targets must be numbers.", "Number the classes from 0.")
        wanted = targets(y.astype(float))
        if self.width > 1 and wanted.shape[1] == 1 and np.isin(wanted, range(self.width)).all():
            wanted = 1.0 * (wanted == np.arange(self.width))
        if wanted.shape != (self.rows.size, self.width):
            raise InputError(
                f"The targets have shape {wanted.shape}, not {self.rows.size, self.width}.",
                "Give one target an output, or class numbers.",
            )
        return wanted


def _fresh(rows: Batch) -> Batch:
    """A copy, since a module may work on its input in place."""
    return Batch({name: values.clone() for name, values in rows.inputs.items()})


def gradient(
    output: Tensor, wrt: Tensor, along: Tensor | None = None, *, create_graph: bool = False
) -> Tensor:
    """Zero where the output does not depend on it. The graph is kept for further products."""
    if not output.requires_grad:
        return torch.zeros_like(wrt)
    options = {"retain_graph": True, "create_graph": create_graph, "materialize_grads": True}
    return torch.autograd.grad(output, wrt, along, **options)[0]
