"""The copies of modules on which a landscape is measured, so that the originals never change."""

from torch import nn

from seedwise.core.errors import InputError
from seedwise.core.types import Kind
from seedwise.nets.modes import to_eval, trainable_copy
from seedwise.nets.types import Device, ModuleSources
from seedwise.torch.loading import known_kind, resolve_members


def working_copy(module: nn.Module, device: Device | None) -> nn.Module:
    """Make a copy in evaluation mode, in at least single precision, and with dense gradients.

    The landscape is that of the trainable weights, so a wholly frozen module is unfrozen.
    """
    if not isinstance(module, nn.Module) or next(module.parameters(), None) is None:
        raise InputError(f"This {type(module).__name__} has no weights.", "Give a PyTorch module.")
    copy = to_eval(trainable_copy(module, device))
    if not all(weight.isfinite().all() for weight in copy.parameters()):
        raise InputError("A module's weights hold NaN or infinity.", "Its training diverged.")
    if not any(weight.requires_grad for weight in copy.parameters()):
        for weight in copy.parameters():
            weight.requires_grad_(weight.is_floating_point())
    for part in copy.modules():
        if isinstance(part, nn.Embedding | nn.EmbeddingBag):
            part.sparse = False
    return copy.float() if any(weight.itemsize < 4 for weight in copy.parameters()) else copy


class WorkingCopies:
    """The members to measure. Indexing loads one, and returns a new working copy of it."""

    def __init__(
        self,
        members: ModuleSources,
        like: nn.Module | None,
        device: Device | None,
        kind: Kind | None,
    ) -> None:
        self.names, self._modules = resolve_members(members, like)
        self._device, self.kind = device, kind or known_kind(members)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> nn.Module:
        return working_copy(self._modules[index], self._device)

    def pair_names(self, pairs: list[tuple[int, int]]) -> list[str]:
        return [f"{self.names[a]} and {self.names[b]}" for a, b in pairs]
