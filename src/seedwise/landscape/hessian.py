"""Hessian-vector products of the mean loss. The Hessian itself is never built."""

import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError, model_errors
from seedwise.landscape.surface import Surface
from seedwise.nets.hooks import remove_gradient_hooks
from seedwise.nets.modes import differentiable

_REMEDY = "Every layer needs a second derivative. If memory ran out, give smaller batches."


class Hessian:
    """The Hessian with respect to the trainable weights.

    Gradient hooks are removed, since they would change the derivatives but not the loss.
    """

    def __init__(self, module: nn.Module, surface: Surface) -> None:
        remove_gradient_hooks(module)
        self.module, self.surface = module, surface
        self.weights = [weight for weight in module.parameters() if weight.requires_grad]
        self.size = sum(weight.numel() for weight in self.weights)

    def __call__(self, vectors: Tensor) -> Tensor:
        """Multiply each row of ``vectors``. A batch's graph is built once for all of them."""
        result = torch.zeros_like(vectors)
        for batch, fraction in self.surface.weighted_batches():
            with differentiable(self.module):
                loss = self.surface.loss(self.module, batch) * fraction
            gradient = self._differentiate(loss, None, create_graph=True)
            for total, vector in zip(result, vectors, strict=True):
                total += self._differentiate(gradient, vector, create_graph=False)
        if not result.isfinite().all():
            raise InputError("The Hessian is not finite.", "Check the rows for NaN.")
        return result

    def _differentiate(self, output: Tensor, vector: Tensor | None, create_graph: bool) -> Tensor:
        if not output.requires_grad:  # The gradient of a loss that is linear in the weights.
            return output.new_zeros(self.size)
        options = {"retain_graph": True, "create_graph": create_graph, "materialize_grads": True}
        with model_errors("Differentiating the loss twice", _REMEDY):
            parts = torch.autograd.grad(output, self.weights, vector, **options)
        return torch.cat([part.reshape(-1) for part in parts])
