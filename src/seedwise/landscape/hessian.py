"""Products with the Hessian of the mean loss, which is never built."""

import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError, model_errors
from seedwise.landscape.surface import Surface
from seedwise.nets.batches import Batch
from seedwise.nets.hooks import remove_gradient_hooks
from seedwise.nets.modes import differentiable

_REMEDY = "Every layer needs a second derivative. If memory ran out, give smaller batches."


class Hessian:
    """In the weights that are trained, or in all if the module is frozen whole.

    The module loses its gradient hooks, which would change the derivatives but not the loss.
    """

    def __init__(self, module: nn.Module, surface: Surface) -> None:
        if not any(weight.requires_grad for weight in module.parameters()):
            for weight in module.parameters():
                weight.requires_grad_(weight.is_floating_point())
        remove_gradient_hooks(module)
        self.module, self.surface = module, surface
        self.weights = [weight for weight in module.parameters() if weight.requires_grad]
        self.size = sum(weight.numel() for weight in self.weights)
        self.products = 0

    def __call__(self, vectors: Tensor) -> Tensor:
        """Of each row. A batch's graph is built once for all of them."""
        result = torch.zeros_like(vectors)
        for batch, share in self.surface.shares():
            gradient = self._gradient(batch, share)
            for total, vector in zip(result, vectors, strict=True):
                total += self._derivative(gradient, vector, False)
        if not result.isfinite().all():
            raise InputError("The Hessian is not finite.", "Check the rows for NaN.")
        self.products += len(vectors)
        return result

    def _gradient(self, batch: Batch, share: float) -> Tensor:
        with differentiable(self.module):
            loss = self.surface.loss(self.module, batch) * share
        return self._derivative(loss, None, True)

    def _derivative(self, of: Tensor, along: Tensor | None, again: bool) -> Tensor:
        if not of.requires_grad:  # The gradient of a loss that is linear in the weights.
            return of.new_zeros(self.size)
        options = {"retain_graph": True, "create_graph": again, "materialize_grads": True}
        with model_errors("Differentiating the loss twice", _REMEDY):
            parts = torch.autograd.grad(of, self.weights, along, **options)
        return torch.cat([part.reshape(-1) for part in parts])
