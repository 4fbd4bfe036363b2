"""One checkpoint: its layers, their summary, and what was left out."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import ThreadpoolController

from seedwise.core.errors import InputError, check_choice
from seedwise.core.results import UNEXPORTED, Finding, Interval, Plotted, Table
from seedwise.core.types import Array
from seedwise.display.text import format_list, pluralise
from seedwise.io.reports import PagedRecord
from seedwise.spectra import noise
from seedwise.spectra.adapters import Adapter
from seedwise.spectra.layers import NOT_FINITE, Layer, measure
from seedwise.spectra.matrices import VECTOR, Inventory, Matrix, as_weightwatcher, inventory
from seedwise.spectra.weights import open_weights

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHAPE = ("alpha", "alpha_corrected", "truncated_beta", "truncated_lambda", "stable_rank")
SCALE = ("log_norm", "log_spectral_norm")
MIXED = ("alpha_weighted", "log_alpha_norm")
UNNAMED = "The model"

_MEMORY = 2**30  # For the layers that are worked on side by side.
_SHARD = re.compile(r"-\d{5}-of-(?!00001)\d{5}\.\w+$")
_ONE_SHARD = Finding("shard", "The file is only one shard of a model.", "Give its folder instead.")


class NoLayersError(InputError):
    """The checkpoint was read, and everything in it was left out."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Spectra(PagedRecord, Plotted):
    """The spectra of a model's layers.

    Attributes:
        summary: Each figure's mean over the layers that have it, the share of ``layers`` that are
            ``heavy_tailed`` and that are ``noise``, and the number of ``traps``.
        layers: One row a layer, from the input to the output.
        left_out: The ``name`` of every other tensor, with the ``reason``.
        eigenvalues: Each layer's, largest first.
    """

    name: str
    convention: str
    summary: Mapping[str, Any]
    layers: Table
    left_out: Table
    eigenvalues: Sequence[Array] = field(metadata=UNEXPORTED)

    @property
    def mostly_noise(self) -> bool:
        return bool(self.summary["noise"] > 0.5)

    @property
    def diverged(self) -> bool:
        return NOT_FINITE in self.left_out["reason"].tolist()

    @property
    def verdict(self) -> list[str]:
        kinds, counts = np.unique(self.layers["verdict"], return_counts=True)
        tally = ", ".join(f"{counts[i]} {kinds[i]}" for i in np.argsort(-counts, kind="stable"))
        sentences = [f"{self.name} has {pluralise(len(self.layers), 'layer')}: {tally}."]
        if (alpha := self.summary["alpha"]) is None:
            return [*sentences, "No layer has a tail to fit, so there is no alpha."]
        low, high = self.intervals["alpha"]
        meaning = (
            "Most layers cannot be told from noise, so it says nothing about training."
            if self.mostly_noise
            else "Among models of one architecture, lower tends to be better trained."
        )
        return [*sentences, f"The mean alpha is {alpha:.2f} ({low:.2f} to {high:.2f}). {meaning}"]

    _figure_size = (8, 3.8)

    def _draw(self, ax: "Axes") -> None:
        from seedwise.spectra.plots import depth

        depth(self, ax)

    def to_html(self) -> str:
        from seedwise.spectra.pages import spectra_page

        return spectra_page(self)


def analyze(
    source: Any,
    convention: str = "seedwise",
    *,
    traps: bool = False,
    name: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Spectra:
    """Fit the eigenvalues of each layer's weights, with no data.

    Args:
        source: A checkpoint's file or folder, a Hugging Face name, a PyTorch module or state dict,
            a scikit-learn MLP, or NumPy matrices: one, a list, or a mapping by name.
        convention: ``"weightwatcher"`` gives that tool's layers and figures, with their faults.
        traps: Also count correlation traps, which takes a shuffled copy of each layer.
        progress: Called with the layers that are done, and their total.
    """
    check_choice("convention", convention, ("seedwise", "weightwatcher"))
    theirs = convention == "weightwatcher"
    name = name or (os.fspath(source) if isinstance(source, str | os.PathLike) else UNNAMED)
    found = (as_weightwatcher if theirs else inventory)(open_weights(source))
    layers = []
    work = partial(measure, as_weightwatcher=theirs, traps=traps)
    for matrix, result in zip(found.matrices, _each(work, found.matrices, progress), strict=True):
        if isinstance(result, str):
            found.left_out[matrix.key + f" ({matrix.part})" * bool(matrix.part)] = result
        else:
            layers.append(result)
    if not layers:
        reasons = [f"{key} is left out ({why})" for key, why in _notable(found)[:3]]
        raise NoLayersError(
            f"{name} has no layer to analyse: {'; '.join(reasons) or 'it holds no matrix'}.",
            "Spectra need a matrix of real weights, at least 8 by 8.",
        )
    table = Table({key: [layer.row[key] for layer in layers] for key in layers[0].row})
    tailed = fitted = np.isfinite(table["alpha"])
    # Nearly orthogonal weights have an alpha in the tens, which would swamp the mean.
    if not theirs and (fitted & (table["verdict"] != noise.LIGHT)).any():
        tailed = fitted & (table["verdict"] != noise.LIGHT)
    return Spectra(
        name=name,
        convention=convention,
        summary=_summary(table, tailed),
        layers=table,
        left_out=Table({"name": [*found.left_out], "reason": [*found.left_out.values()]}),
        eigenvalues=[layer.eigenvalues for layer in layers],
        intervals=_intervals([*compress(layers, tailed)]),
        findings=(*_findings(found, table), *[_ONE_SHARD] * bool(_SHARD.search(name))),
    )


def _each(
    work: Callable[[Matrix], Layer | str],
    matrices: list[Matrix],
    progress: Callable[[int, int], None] | None,
) -> list[Layer | str]:
    """Layers share out the cores better than one eigensolver does, as far as memory allows."""
    blas = ThreadpoolController().select(user_api="blas")
    cores = max((library["num_threads"] for library in blas.info()), default=1)
    largest = max((min(matrix.shape) for matrix in matrices), default=1)
    workers = max(1, min(cores, len(matrices), _MEMORY // (48 * largest**2)))
    costly_first = sorted(matrices, key=lambda m: -max(m.shape) * min(m.shape) ** 2)
    done: dict[int, Layer | str] = {}
    with blas.limit(limits=cores // workers), ThreadPoolExecutor(workers) as pool:
        for matrix, result in zip(costly_first, pool.map(work, costly_first), strict=True):
            done[id(matrix)] = result
            if progress:
                progress(len(done), len(matrices))
    return [done[id(matrix)] for matrix in matrices]


def _summary(layers: Table, tailed: Array) -> dict[str, Any]:
    def known(name: str) -> Array:
        own = layers[name][tailed] if "alpha" in name or "truncated" in name else layers[name]
        return np.asarray(own[np.isfinite(own)])

    return {
        **{n: float(known(n).mean()) if len(known(n)) else None for n in SHAPE + MIXED + SCALE},
        "layers": len(layers),
        "heavy_tailed": float(layers["heavy_tailed"].mean()),
        "noise": float(np.mean(layers["verdict"] == noise.NOISE)),
        "traps": int(known("traps").sum()) if len(known("traps")) else None,
    }


def _intervals(layers: list[Layer]) -> dict[str, Interval]:
    tails = [layer.tail for layer in layers]
    if not tails:
        return {}
    excess = np.array([tail.alpha - 1 for tail in tails])
    doubt = np.linalg.norm(excess * np.nan_to_num([tail.doubt for tail in tails])) / excess.sum()
    mean = tails[0]._replace(alpha=1 + float(excess.mean()), doubt=float(doubt))
    return {"alpha": Interval(*mean.interval, "each layer's eigenvalues and xmin")}


def _notable(found: Inventory) -> list[tuple[str, str]]:
    return [(key, reason) for key, reason in found.left_out.items() if reason != VECTOR]


def _findings(found: Inventory, layers: Table) -> Iterator[Finding]:
    by_reason: dict[str, list[str]] = {}
    for key, reason in _notable(found):
        by_reason.setdefault("a copy of another" if "same as" in reason else reason, []).append(key)
    for reason, keys in by_reason.items():
        message = f"Left out ({reason}): {format_list(keys, 3)}."
        yield Finding("left_out", message, "The report and left_out list them all.")
    if found.unsplit:
        yield Finding(
            "fused",
            f"Several layers share each of {format_list(found.unsplit, 3)}, in a layout "
            "that is not "
            "known, so one alpha mixes them.",
            "Split them yourself, and give the parts as a mapping.",
        )
    if found.unscaled:
        yield Finding(
            "unscaled",
            f"No scales were found for the fp8 weights {format_list(found.unscaled, 3)}.",
            "If they have any, these figures are wrong: dequantise them first.",
        )
    if adapters := [m.values for m in found.matrices if isinstance(m.values, Adapter)]:
        unscaled = any(adapter.scale is None for adapter in adapters)
        yield Finding(
            "adapter",
            "An adapter's figures are those of its update alone, which is not tested against noise."
            + " Its scale is not known, so its norms are for a scale of 1." * unscaled,
            "To judge the adapted model, merge the adapter into it.",
        )
    if len(trapped := layers["name"][layers["traps"] > 0]):
        yield Finding(
            "traps",
            f"Spikes survive shuffling the entries of {format_list(trapped.tolist(), 3)}.",
            "They come from a few huge weights or from the mean, and not from what was learnt.",
        )
