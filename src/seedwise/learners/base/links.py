"""Inverse link functions, which turn a model's margins (raw scores) into its predictions."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, softmax

from seedwise.core.errors import InputError
from seedwise.core.types import Array

LINKS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda margins: margins,
    "log": lambda margins: np.exp(np.minimum(margins, 700)),
    "logit": lambda margins: expit(np.hstack([-margins, margins])),
    "softmax": lambda margins: softmax(margins, axis=1),
    "sigmoid": lambda margins: expit(margins[:, :1]),
}


def infer_link(margins: Array, outputs: Array) -> str | None:
    """The name of the link that turns these margins into these outputs, if there is one."""
    outputs = np.reshape(outputs, (len(margins), -1))
    for name, link in LINKS.items():
        linked = link(margins)
        if linked.shape == outputs.shape and np.allclose(linked, outputs, 1e-4, 1e-6):
            return name
    return None


def apply_offset(margins: Array, outputs: Array, offset: Array) -> Array:
    """A model's outputs with offsets added to its margins, given its results without them."""
    margins = np.reshape(margins, (len(offset), -1))
    if (link := infer_link(margins, outputs)) is None:
        raise InputError(
            "Offsets cannot be applied under this model's link function.",
            "Use an objective with the identity, log, logit or softmax link.",
        )
    linked = LINKS[link](margins + offset.reshape(len(offset), -1))
    return linked.reshape(np.shape(outputs))
