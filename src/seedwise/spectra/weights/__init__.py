"""A model's weights as named tensors, from a file, a folder, the Hub or memory."""

from os import PathLike
from pathlib import Path

from seedwise.spectra.weights import hub
from seedwise.spectra.weights.files import read_weights
from seedwise.spectra.weights.objects import weights_in
from seedwise.spectra.weights.tensors import LazyTensor, Weights

__all__ = ["LazyTensor", "Weights", "open_weights"]


def open_weights(source: object) -> Weights:
    if isinstance(source, str) and hub.is_repository_name(source):
        return read_weights(hub.download(source))
    if isinstance(source, str | PathLike):
        return read_weights(Path(source).expanduser())
    return weights_in(source)
