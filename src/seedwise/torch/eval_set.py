"""The rows on which modules are evaluated and compared."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.seeds import global_seed
from seedwise.core.truth import check_classes
from seedwise.core.types import Array, Kind, Label
from seedwise.nets.batches import Batch, array_of, concat_batches
from seedwise.nets.modes import to_device, torch_seed
from seedwise.nets.outputs import Head, check_class_numbers
from seedwise.nets.reading import read_batches
from seedwise.nets.types import DataSource, Device


class EvalSet:
    """Rows that are read once, so that every module predicts the same ones."""

    def __init__(
        self, data: DataSource, device: Device | None, kind: Kind | None = None, seed: int = 0
    ) -> None:
        with torch_seed(seed), global_seed(seed):
            self.batches = read_batches(data)
        if len({tuple(t.ndim for t in batch.inputs.values()) for batch in self.batches}) > 1:
            raise InputError(
                "A module cannot take these rows: the batches differ in their number of axes.",
                "A list is read as a list of batches. Give inputs and targets as a tuple (X, y).",
            )
        self.target = concat_batches(Batch({}, batch.target) for batch in self.batches).target
        self.device, self.kind, self.seed = device, kind, seed

    def predict(self, module: nn.Module) -> Array:
        """Predict the rows. The first module determines the kind of output for all the others."""
        module = to_device(module, self.device)
        with torch_seed(self.seed):
            head = Head.of(module, Batch(self.batches[0].inputs, self.target), self.kind)
            self.kind = head.kind
            return head.predict(module, self.batches)

    def pool(
        self,
        predictions: Sequence[Array],
        names: Sequence[str] | None = None,
        classes: Sequence[Label] | None = None,
        **options: Any,
    ) -> Pool:
        """Make a pool of predictions for these rows. ``options`` are passed to ``Pool``."""
        y = None if self.target is None else array_of(self.target)
        if self.kind == "probabilities":
            width = predictions[0].shape[1]
            classes = check_classes(
                range(width) if classes is None else classes, predictions[0][None], self.kind
            )
            if y is not None and y.size == len(y):
                check_class_numbers(y, width)
                y = np.asarray(classes)[y.ravel().astype(int)]
        return Pool(predictions, y, self.kind, classes, names, **options)
