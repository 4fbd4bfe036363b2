"""Train several modules as one vectorised model, with the results of their own loops.

Small networks spend most of their time in Python, and ``vmap`` shares that cost among the members.
On a CPU the arithmetic itself gets no faster, and convolutions get slower, so larger modules are
trained one by one. So is any module that a stack would train differently. A trial step detects most
of those, and a stack that shows a difference only later is discarded.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import torch
from sklearn.base import clone
from torch import Tensor, nn, optim
from torch.func import functional_call, stack_module_state, vmap
from torch.overrides import TorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode

from seedwise.core.errors import ModelError
from seedwise.learners.base.family import FitJob
from seedwise.learners.base.identity import stacking_key
from seedwise.learners.network.loop import TrainingState, train_alone
from seedwise.learners.network.state import global_generators, python_state
from seedwise.nets.batches import Batch, backward, concat_batches, forward_errors
from seedwise.nets.hooks import has_hooks
from seedwise.nets.modes import copy_module, threads, to_eval
from seedwise.nets.outputs import module_scores, scores_in

_GRADIENT_TOLERANCE = 1e-3
_MAX_CPU_FLOPS = 3_000_000  # This counts one member's forward pass over a batch.
_MAX_MEMBERS, _MAX_WEIGHTS, _MAX_FLOPS = 64, 50_000_000, 200_000_000_000
# These optimisers update each weight from its own gradient alone, so they cannot mix members.
_ELEMENTWISE = (
    optim.SGD,
    optim.Adam,
    optim.AdamW,
    optim.Adamax,
    optim.NAdam,
    optim.RAdam,
    optim.RMSprop,
    optim.Adagrad,
    optim.Adadelta,
)


class _NotVectorisableError(Exception):
    """The stack would not give its members the results of their own loops."""


def stack_size(job: FitJob) -> int:
    """How many members to stack. Zero if that would be no faster, or would change the result."""
    generators = global_generators()
    first = clone(job.model).set_params(random_state=0).prepare(job.X, job.y)
    module = first.model.module_
    probe = to_eval(copy_module(module))
    with FlopCounterMode(display=False) as counter:
        module_scores(probe, first.rows.rows(next(first.batches())))
    flops, weights = counter.get_total_flops(), sum(p.numel() for p in module.parameters())
    size = int(min(_MAX_MEMBERS, _MAX_WEIGHTS // max(1, weights), _MAX_FLOPS // max(1, flops)))
    on_cpu = torch.device(job.model.device or "cpu").type == "cpu"
    if size < 2 or (job.model.vectorise == "auto" and on_cpu and flops > _MAX_CPU_FLOPS):
        return 0
    # Under vmap, padding_idx protects only the first member, and one trial batch may not show it.
    padded = any(getattr(part, "padding_idx", None) is not None for part in module.modules())
    if padded or "attention_mask" in first.rows.inputs:
        return 0
    second = clone(job.model).set_params(random_state=1).prepare(job.X, job.y)
    # Under vmap, the module fails if it branches on its data or draws random numbers itself.
    with suppress(ModelError, _NotVectorisableError):
        with warnings.catch_warnings(action="error"):  # vmap warns when it falls back to a loop.
            matches = _matches_its_loop(_Stack([first, second]), second)
        return size if matches and global_generators() == generators else 0
    return 0


def _matches_its_loop(stack: "_Stack", last: TrainingState) -> bool:
    """Whether the stack's last member gets the optimiser and first gradient of its own loop."""
    alone = dict(last.model.module_.named_parameters())
    if _groups(last, stack.parameters) != _groups(last, alone):
        return False
    backward(next(stack.losses()))
    stack.check_shared_state()
    with last.unstacked_losses() as losses, _RefuseHooks():
        backward(next(losses))
    own = {name: p.grad for name, p in alone.items() if p.grad is not None}
    mapped = {name: p.grad[-1] for name, p in stack.parameters.items() if p.grad is not None}
    if not own or own.keys() != mapped.keys() or any(grad.is_sparse for grad in own.values()):
        return False
    difference = max((mapped[name] - grad).abs().max() for name, grad in own.items())
    return bool(difference <= _GRADIENT_TOLERANCE * max(grad.abs().max() for grad in own.values()))


class _RefuseHooks(TorchFunctionMode):
    """Detects a forward pass that puts hooks on its activations, which vmap would not run."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.register_hook, Tensor.register_post_accumulate_grad_hook):
            raise _NotVectorisableError
        return func(*args, **kwargs or {})


def _groups(member: TrainingState, parameters: Mapping[str, Tensor]) -> list[dict[str, Any]]:
    """The names and settings of the optimiser's groups, which may depend on a tensor's shape."""
    optimiser = member.build_optimiser(parameters.values())
    # The hooks are private. If a release renames them, the optimiser is assumed to have some.
    hooks = (getattr(optimiser, f"_optimizer_step_{when}_hooks", True) for when in ("pre", "post"))
    if type(optimiser) not in _ELEMENTWISE or any(hooks):
        raise _NotVectorisableError
    names = {id(p): name for name, p in parameters.items()}
    return [
        group | {"params": [names.get(id(p), object()) for p in group["params"]]}
        for group in optimiser.param_groups
    ]


def fit_together(jobs: Sequence[FitJob]) -> None:
    """Fit estimators in place. Those with the same settings and shapes share a stack."""
    stacks: dict[object, list[TrainingState]] = {}
    with threads(jobs[0].model.n_jobs):
        for job in jobs:
            member = job.model.prepare(job.X, job.y)
            key = (stacking_key(job.model), repr(job.model.module_), member.rows.size)
            stacks.setdefault(key, []).append(member)
        for members in stacks.values():
            if not _train_stacked(members):
                for member in members:
                    train_alone(member)


def _train_stacked(members: Sequence[TrainingState]) -> bool:
    """Train a stack. If it proves inexact, leave the members untrained and return False."""
    generators = global_generators()
    try:
        stack = _Stack(members)
        stack.first.optimise(stack.parameters.values(), stack.losses())
        stack.check_shared_state()
    except (ModelError, _NotVectorisableError):
        return False
    if global_generators() != generators:
        return False
    stack.unstack()
    return True


class _Stack:
    """The members' parameters and buffers, and a copy of the first member that runs them all."""

    def __init__(self, members: Sequence[TrainingState]) -> None:
        self.members = members
        modules = [member.model.module_ for member in members]
        nn.ModuleList(modules).train()
        states = [*map(_shared_state, members)]
        if any(map(has_hooks, modules)) or any(state != states[0] for state in states[1:]):
            raise _NotVectorisableError
        self.parameters, buffers = stack_module_state(modules)
        self.tensors = self.parameters | buffers
        self.first = members[0].scratch_copy()
        self.template = self.first.model.module_
        self.masks = _DropoutMasks(self.template, [member.dropout_seed for member in members])
        self.state = _shared_state(self.first)

    def check_shared_state(self) -> None:
        if _shared_state(self.first) != self.state:
            raise _NotVectorisableError

    def losses(self) -> Iterator[Tensor]:
        """For each step, the sum of the members' losses."""
        rows, starts = self._rows()
        mapped: Any = vmap(self._loss)
        for indices in zip(*(member.batches() for member in self.members), strict=True):
            batch = rows.rows(torch.stack(indices) + starts).like(self.template)
            masks = self.masks.draw(batch.rows(0))
            yield mapped(self.tensors, batch.inputs, batch.target, masks).sum()

    def unstack(self) -> None:
        for k, member in enumerate(self.members):
            for name, values in _tensors(to_eval(member.model.module_)):
                values.data.copy_(self.tensors[name][k].detach())

    def _loss(self, tensors: Any, inputs: Any, target: Tensor, masks: list[Tensor]) -> Tensor:
        self.masks.pending = iter(masks)
        args, kwargs = Batch(inputs).arguments(self.template)
        after = dict(tensors)  # functional_call writes here what the module assigns.
        with forward_errors():
            output = functional_call(self.template, after, args, kwargs)
        if any(after[name] is not values for name, values in tensors.items()):
            raise _NotVectorisableError
        return self.first.loss(scores_in(output, len(target)), target)

    def _rows(self) -> tuple[Batch, Tensor]:
        """All the members' rows, and each member's first index. Shared rows are held once."""
        first, *others = parts = [member.rows for member in self.members]

        def columns(part: Batch) -> list[Any]:
            return [*part.inputs.values(), part.target]

        if all(all(map(torch.equal, columns(first), columns(other))) for other in others):
            return first, torch.zeros(len(parts), 1, dtype=torch.long)
        return concat_batches(parts), first.size * torch.arange(len(parts))[:, None]


def _tensors(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    return chain(module.named_parameters(), module.named_buffers())


def _shared_state(member: TrainingState) -> object:
    """What must be equal between the members, and never change while they train.

    That includes which tensors there are, since a buffer may start as None.
    """
    module = member.model.module_
    layout = [(name, t.shape, t.dtype, t.requires_grad) for name, t in _tensors(module)]
    return type(module), layout, python_state(module, member.model.loss)


class _DropoutMasks:
    """Takes over a module's ``nn.Dropout`` layers, so that each member keeps its own stream.

    The masks are those that the layers would draw from that member's seed.
    """

    def __init__(self, template: nn.Module, seeds: Sequence[int]) -> None:
        self.template, self.device = template, next(template.parameters()).device
        self.generators = [torch.Generator(self.device).manual_seed(seed) for seed in seeds]
        self.pending: Iterator[Tensor] | None = None
        self.inputs_by_size: dict[int, list[tuple[Tensor, float]]] = {}
        layers = [part for part in template.modules() if type(part) is nn.Dropout and part.p]
        for layer in layers:
            layer.register_forward_hook(self._apply)
            layer.eval()
        self.has_dropout = bool(layers)

    def draw(self, example: Batch) -> list[Tensor]:
        """A mask for each call of a layer, in order, shaped as members x that call's input."""
        if self.has_dropout and example.size not in self.inputs_by_size:
            self.pending, self.recorded = None, self.inputs_by_size.setdefault(example.size, [])
            with torch.no_grad():
                module_scores(self.template, example)
        inputs = self.inputs_by_size.get(example.size, ())
        return [_draw_masks(x, keep, self.generators) for x, keep in inputs]

    def _apply(self, layer: Any, inputs: Any, output: Tensor) -> Tensor:
        if self.pending is not None:
            return output * next(self.pending)
        self.recorded.append((output, 1 - layer.p))
        return output


def _draw_masks(like: Tensor, keep: float, generators: Sequence[torch.Generator]) -> Tensor:
    if like.is_cuda:  # On CUDA, dropout has its own private kernel, which draws in another order.
        if not hasattr(torch, "_fused_dropout"):
            raise _NotVectorisableError
        kept = [torch._fused_dropout(like, keep, generator)[1] for generator in generators]
    else:
        kept = [torch.empty_like(like).bernoulli_(keep, generator=g) for g in generators]
    return torch.stack(kept).to(like.dtype) / keep
