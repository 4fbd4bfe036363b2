"""A linear model or a multi-layer perceptron as plain arrays."""

from collections.abc import Sequence
from typing import NamedTuple

from seedwise.core.types import Array


class Layers(NamedTuple):
    """Dense layers, with an activation between them and a link after the last.

    Attributes:
        weights: Inputs x outputs, for each layer.
        activation: scikit-learn's name for it.
        link: A key of ``links.LINKS``.
    """

    weights: Sequence[Array]
    biases: Sequence[Array]
    activation: str
    link: str
