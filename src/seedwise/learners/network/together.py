"""Train several modules as one vectorised model, each to the result of its own loop.

Small networks spend their time in Python, which ``vmap`` shares among the members. On a CPU the
arithmetic itself gets no faster, and for convolutions slower, so larger modules keep to the loop.
So does a module that a stack would train differently. Most such modules are found by a trial step,
and a stack that shows a difference only later is discarded.
"""

import copy
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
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
from seedwise.learners.network.loop import Trainee, train_alone
from seedwise.learners.network.state import global_generators, python_state
from seedwise.nets.batches import Batch, backward_errors, forward_errors
from seedwise.nets.hooks import has_hooks
from seedwise.nets.modes import copy_module, threads
from seedwise.nets.outputs import module_scores, scores_in

_ROUNDING = 1e-3
_MOST_CPU_FLOPS = 3_000_000  # In one member's forward pass over a batch.
_MOST_MEMBERS, _MOST_WEIGHTS, _MOST_FLOPS = 64, 50_000_000, 200_000_000_000
# Those that update each weight from its own gradient alone, and so cannot mix members.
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
    """Zero for a module that is too large to gain, or that would train differently when mapped."""
    generators = global_generators()
    first = clone(job.model).set_params(random_state=0).begin(job.X, job.y)
    module = first.model.module_
    probe = copy_module(module).eval()
    with FlopCounterMode(display=False) as counter:
        module_scores(probe, first.rows.rows(next(first.batches())))
    flops, weights = counter.get_total_flops(), sum(p.numel() for p in module.parameters())
    size = int(min(_MOST_MEMBERS, _MOST_WEIGHTS // max(1, weights), _MOST_FLOPS // max(1, flops)))
    on_cpu = torch.device(job.model.device or "cpu").type == "cpu"
    if size < 2 or (job.model.vectorise == "auto" and on_cpu and flops > _MOST_CPU_FLOPS):
        return 0
    # A mapped embedding guards only the first member's padding, which one batch may not show.
    padded = any(getattr(part, "padding_idx", None) is not None for part in module.modules())
    if padded or "attention_mask" in first.rows.inputs:
        return 0
    second = clone(job.model).set_params(random_state=1).begin(job.X, job.y)
    # Under vmap, the module fails if it branches on its data or draws random numbers itself.
    with suppress(ModelError, _NotVectorisableError):
        with warnings.catch_warnings(action="error"):  # Such as that vmap falls back to a loop.
            matches = _matches_its_loop(_Stack([first, second]), second)
        return size if matches and global_generators() == generators else 0
    return 0


def _matches_its_loop(stack: "_Stack", last: Trainee) -> bool:
    """Whether the stack's last member gets the optimiser and first gradient that it would alone."""
    alone = dict(last.model.module_.named_parameters())
    if _groups(last, stack.parameters) != _groups(last, alone):
        return False
    loss = next(stack.losses())
    with backward_errors():
        loss.backward()
    stack.check_python_state()
    with last.alone() as losses, _RefuseHooks():
        loss = next(losses)
        with backward_errors():
            loss.backward()
    own = {name: p.grad for name, p in alone.items() if p.grad is not None}
    mapped = {name: p.grad[-1] for name, p in stack.parameters.items() if p.grad is not None}
    if not own or own.keys() != mapped.keys() or any(grad.is_sparse for grad in own.values()):
        return False
    apart = max((mapped[name] - grad).abs().max() for name, grad in own.items())
    return bool(apart <= _ROUNDING * max(grad.abs().max() for grad in own.values()))


class _RefuseHooks(TorchFunctionMode):
    """Finds a forward pass that puts hooks on its activations, which vmap would not run."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.register_hook, Tensor.register_post_accumulate_grad_hook):
            raise _NotVectorisableError
        return func(*args, **kwargs or {})


def _groups(trainee: Trainee, parameters: Mapping[str, Tensor]) -> list[dict[str, Any]]:
    """The names and settings of the optimiser's groups, which may go by a tensor's shape."""
    optimiser = trainee.optimiser(parameters.values())
    hooks = optimiser._optimizer_step_pre_hooks or optimiser._optimizer_step_post_hooks
    if type(optimiser) not in _ELEMENTWISE or hooks:
        raise _NotVectorisableError
    names = {id(p): name for name, p in parameters.items()}
    return [
        group | {"params": [names.get(id(p), object()) for p in group["params"]]}
        for group in optimiser.param_groups
    ]


def fit_together(jobs: Sequence[FitJob]) -> None:
    """Fit estimators in place. Those with the same settings and shapes share a stack."""
    alike: dict[object, list[Trainee]] = {}
    with threads(jobs[0].model.n_jobs):
        for job in jobs:
            trainee = job.model.begin(job.X, job.y)
            settings = repr(job.model.get_params() | {"random_state": None})
            alike.setdefault((settings, repr(job.model.module_), trainee.rows.size), []).append(
                trainee
            )
        for trainees in alike.values():
            if not _train_stacked(trainees):
                for trainee in trainees:
                    train_alone(trainee)


def _train_stacked(trainees: Sequence[Trainee]) -> bool:
    """False, with the members still untrained, if a later step does what the trial step did not."""
    generators = global_generators()
    try:
        stack = _Stack(trainees)
        stack.first.descend(stack.parameters.values(), stack.losses())
        stack.check_python_state()
    except (ModelError, _NotVectorisableError):
        return False
    if global_generators() != generators:
        return False
    stack.unstack()
    return True


class _Stack:
    """The members' parameters and buffers, and a copy of the first member that runs them all."""

    def __init__(self, trainees: Sequence[Trainee]) -> None:
        self.trainees = trainees
        modules = [trainee.model.module_.train() for trainee in trainees]
        states = [python_state(t.model.module_, t.model.loss) for t in trainees]
        layouts = [*map(_layout, modules)]
        if any(map(has_hooks, modules)) or not (_all_equal(states) and _all_equal(layouts)):
            raise _NotVectorisableError
        self.parameters, buffers = stack_module_state(modules)
        self.tensors = self.parameters | buffers
        self.template = copy_module(modules[0])
        model = copy.copy(trainees[0].model)
        model.module_, model.loss = self.template, clone(model.loss, safe=False)
        self.first = replace(trainees[0], model=model)
        self.masks = _Masks(self.template, [trainee.dropout_seed for trainee in trainees])
        self.state = self._python_state()

    def check_python_state(self) -> None:
        if self._python_state() != self.state:
            raise _NotVectorisableError

    def _python_state(self) -> object:
        names = [name for name, _ in _tensors(self.template)]  # A buffer may start as None.
        return names, python_state(self.template, self.first.model.loss)

    def losses(self) -> Iterator[Tensor]:
        """For each step, the sum of the members' losses."""
        rows, starts = self._rows()
        mapped: Any = vmap(self._loss)
        for numbers in zip(*(trainee.batches() for trainee in self.trainees), strict=True):
            batch = rows.rows(torch.stack(numbers) + starts).like(self.template)
            masks = self.masks.drawn(batch.rows(0))
            yield mapped(self.tensors, batch.inputs, batch.target, masks).sum()

    def unstack(self) -> None:
        for k, trainee in enumerate(self.trainees):
            for name, values in _tensors(trainee.model.module_.eval()):
                values.data.copy_(self.tensors[name][k].detach())

    def _loss(self, tensors: Any, inputs: Any, target: Tensor, masks: list[Tensor]) -> Tensor:
        self.masks.waiting = iter(masks)
        args, kwargs = Batch(inputs).arguments(self.template)
        after = dict(tensors)  # functional_call writes here what the module assigns.
        with forward_errors():
            output = functional_call(self.template, after, args, kwargs)
        if any(after[name] is not values for name, values in tensors.items()):
            raise _NotVectorisableError
        return self.first.loss(scores_in(output, len(target)), target)

    def _rows(self) -> tuple[Batch, Tensor]:
        """All members' rows, and where each one's begin. Equal rows are held once."""
        first, *others = parts = [trainee.rows for trainee in self.trainees]

        def columns(part: Batch) -> list[Any]:
            return [*part.inputs.values(), part.target]

        if all(all(map(torch.equal, columns(first), columns(other))) for other in others):
            return first, torch.zeros(len(parts), 1, dtype=torch.long)
        *inputs, target = map(torch.cat, zip(*map(columns, parts), strict=True))
        starts = first.size * torch.arange(len(parts))[:, None]
        return Batch(dict(zip(first.inputs, inputs, strict=True)), target), starts


def _tensors(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    return chain(module.named_parameters(), module.named_buffers())


def _layout(module: nn.Module) -> object:
    return type(module), [(name, t.shape, t.dtype, t.requires_grad) for name, t in _tensors(module)]


def _all_equal(values: Sequence[object]) -> bool:
    return all(value == values[0] for value in values[1:])


class _Masks:
    """Takes over a module's ``nn.Dropout`` layers, so that each member keeps its own stream.

    The masks are those that the layers would draw from that member's seed.
    """

    def __init__(self, template: nn.Module, seeds: Sequence[int]) -> None:
        self.template, self.device = template, next(template.parameters()).device
        self.generators = [torch.Generator(self.device).manual_seed(seed) for seed in seeds]
        self.waiting: Iterator[Tensor] | None = None
        self.needs: dict[int, list[tuple[Tensor, float]]] = {}
        layers = [part for part in template.modules() if type(part) is nn.Dropout and part.p]
        for layer in layers:
            layer.register_forward_hook(self._applied)
            layer.eval()
        self.any = bool(layers)

    def drawn(self, example: Batch) -> list[Tensor]:
        """Members x the shape of each layer's input, in the order of their use."""
        if self.any and example.size not in self.needs:
            self.waiting, self.noted = None, self.needs.setdefault(example.size, [])
            with torch.no_grad():
                module_scores(self.template, example)
        return [_masks(x, keep, self.generators) for x, keep in self.needs.get(example.size, ())]

    def _applied(self, layer: Any, inputs: Any, output: Tensor) -> Tensor:
        if self.waiting is not None:
            return output * next(self.waiting)
        self.noted.append((output, 1 - layer.p))
        return output


def _masks(like: Tensor, keep: float, generators: Sequence[torch.Generator]) -> Tensor:
    if like.is_cuda:  # There, dropout has a kernel of its own, which draws in another order.
        kept = [torch._fused_dropout(like, keep, generator)[1] for generator in generators]
    else:
        kept = [torch.empty_like(like).bernoulli_(keep, generator=g) for g in generators]
    return torch.stack(kept).to(like.dtype) / keep
