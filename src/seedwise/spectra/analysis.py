"""Analyse one checkpoint: its layers, their summary, and the tensors that were left out."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import field
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np
from threadpoolctl import ThreadpoolController

from seedwise.core.errors import InputError, check_choice
from seedwise.core.results import UNEXPORTED, Finding, Interval, Plotted, Table
from seedwise.core.types import Array, Location, Predictor, Shaped
from seedwise.display.plots import Axes
from seedwise.display.text import format_list, pluralise
from seedwise.io.reports import PagedRecord
from seedwise.spectra import matrices, noise
from seedwise.spectra.adapters import Adapter
from seedwise.spectra.grids import layer_grids
from seedwise.spectra.layers import NOT_FINITE, Layer, measure_layer
from seedwise.spectra.matrices import NOT_A_MATRIX, Inventory, Matrix, layer_label
from seedwise.spectra.plots import plot_depth
from seedwise.spectra.tails import NO_TAIL, Tail
from seedwise.spectra.weights import open_weights

if TYPE_CHECKING:
    from torch import nn

Convention: TypeAlias = Literal["seedwise", "weightwatcher"]
WeightSource: TypeAlias = "Location | nn.Module | Predictor | Shaped | Iterable[object]"

_SHAPE_METRICS = ("alpha", "alpha_corrected", "truncated_beta", "truncated_lambda", "stable_rank")
METRICS = (*_SHAPE_METRICS, "alpha_weighted", "log_alpha_norm", "log_norm", "log_spectral_norm")
UNNAMED = "The model"

_MAX_BYTES = 2**30  # The memory for all the layers that are analysed in parallel.
_SHARD = re.compile(r"-\d{5}-of-(?!00001)\d{5}\.\w+$")


class NoLayersError(InputError):
    """The checkpoint was read, but every tensor in it was left out."""


class Spectra(PagedRecord, Plotted):
    """The spectra of a model's layers.

    Attributes:
        name: The name that was given, or else the checkpoint's path.
        convention: ``"seedwise"`` or ``"weightwatcher"``.
        summary: The mean of each statistic over the layers that have it; the number of ``layers``
            and of ``traps``; and the fractions of layers that are ``heavy_tailed`` and ``noise``.
        layers: One row for each layer, from the input to the output. ``alpha`` is the exponent of
            the power law in the tail of its eigenvalues.
        left_out: The ``name`` of every other tensor, with the ``reason``.
        eigenvalues: The eigenvalues of each layer, largest first.
    """

    name: str
    convention: Convention
    summary: Mapping[str, Any]
    layers: Table
    left_out: Table
    eigenvalues: Sequence[Array] = field(metadata=UNEXPORTED)

    @property
    def mostly_noise(self) -> bool:
        """Whether most layers cannot be told from noise."""
        return bool(self.summary["noise"] > 0.5)

    @property
    def diverged(self) -> bool:
        """Whether any layer holds NaN or infinite weights."""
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

    def _draw(self, ax: Axes) -> None:
        plot_depth(self.layers, ax)

    def to_html(self) -> str:
        """Render one page with alpha against depth, each layer's spectrum, and the tables."""
        from seedwise.spectra.pages import spectra_page

        grids = layer_grids(self.layers, self.left_out, full=True)
        return spectra_page(self, self.convention, (self.layers, self.eigenvalues), grids)


def analyze(
    source: WeightSource,
    convention: Convention = "seedwise",
    *,
    traps: bool = False,
    name: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Spectra:
    """Fit a power law to the eigenvalues of each layer's weights, without any data.

    Training gives the eigenvalues of a layer's W'W a tail with density proportional to x^-alpha.
    Among models of one architecture, a lower alpha tends to go with a better model (Martin and
    Mahoney 2021).

    Args:
        source: A checkpoint's file or folder, a Hugging Face name, a PyTorch module or state dict,
            a scikit-learn MLP, or NumPy matrices: one, a list, or a mapping by name.
        convention: ``"seedwise"``, or ``"weightwatcher"`` to reproduce that tool's choice of layers
            and its statistics, faults included.
        traps: Whether to count correlation traps too: spikes in the spectrum that survive shuffling
            the entries. This takes a shuffled copy of each layer.
        name: What to call the model in the result. By default, the path if there is one.
        progress: A function that is called with the number of layers done, and their total.

    Returns:
        The statistics of each layer, their means, and the tensors that were left out.

    Raises:
        InputError: If the source cannot be read, or the convention is unknown.
        NoLayersError: If it holds no matrix of real weights of at least 8 by 8. This is a kind of
            ``InputError``.

    Examples:
        >>> weights = np.random.default_rng(0).normal(size=(200, 100))
        >>> analyze(weights).layers["verdict"].tolist()
        ['noise']
    """
    check_choice("convention", convention, get_args(Convention))
    as_weightwatcher = convention == "weightwatcher"
    name = name or (os.fspath(source) if isinstance(source, str | os.PathLike) else UNNAMED)
    find = matrices.find_weightwatcher_matrices if as_weightwatcher else matrices.find_matrices
    inventory, layers = find(open_weights(source)), []
    measure = partial(measure_layer, as_weightwatcher=as_weightwatcher, traps=traps)
    for matrix, result in _measure_all(measure, inventory.matrices, progress):
        if isinstance(result, str):
            inventory.left_out[layer_label(matrix.key, matrix.part)] = result
        else:
            layers.append(result)
    if not layers:
        reasons = [f"{key} is left out ({why})" for key, why in _skipped_matrices(inventory)[:3]]
        cause = f"{name} has no layer to analyse: {'; '.join(reasons) or 'it holds no matrix'}."
        raise NoLayersError(cause, "Spectra need a matrix of real weights, at least 8 by 8.")
    table = Table({key: [layer.row[key] for layer in layers] for key in layers[0].row})
    in_mean = np.isfinite(table["alpha"])
    # Nearly orthogonal weights have an alpha in the tens, which would swamp the mean.
    if not as_weightwatcher and (not_light := in_mean & (table["verdict"] != noise.LIGHT)).any():
        in_mean = not_light
    return Spectra(
        name=name,
        convention=convention,
        summary=_summarise(table, in_mean),
        layers=table,
        left_out=Table({"name": [*inventory.left_out], "reason": [*inventory.left_out.values()]}),
        eigenvalues=[layer.eigenvalues for layer in layers],
        intervals=_mean_alpha_interval([layer.tail for layer in compress(layers, in_mean)]),
        findings=tuple(_findings(name, inventory, table)),
    )


def _measure_all(
    measure: Callable[[Matrix], Layer | str],
    layers: list[Matrix],
    progress: Callable[[int, int], None] | None,
) -> list[tuple[Matrix, Layer | str]]:
    """Measure the layers in parallel, which uses the cores better than one eigensolver does."""
    blas = ThreadpoolController().select(user_api="blas")
    cores = max((library["num_threads"] for library in blas.info()), default=1)
    largest = max((min(matrix.values.shape) for matrix in layers), default=1)
    workers = max(1, min(cores, len(layers), _MAX_BYTES // (48 * largest**2)))
    costly_first = sorted(layers, key=lambda m: -max(m.values.shape) * min(m.values.shape) ** 2)
    done: dict[int, Layer | str] = {}
    with blas.limit(limits=cores // workers), ThreadPoolExecutor(workers) as pool:
        for matrix, result in zip(costly_first, pool.map(measure, costly_first), strict=True):
            done[id(matrix)] = result
            if progress:
                progress(len(done), len(layers))
    return [(matrix, done[id(matrix)]) for matrix in layers]


def _summarise(layers: Table, in_mean: Array) -> dict[str, Any]:
    """Average the statistics. Those of the tail use only the layers that ``in_mean`` marks."""

    def finite(name: str) -> Array:
        values = layers[name][in_mean] if "alpha" in name or "truncated" in name else layers[name]
        return np.asarray(values[np.isfinite(values)])

    return {
        **{name: float(finite(name).mean()) if len(finite(name)) else None for name in METRICS},
        "layers": len(layers),
        "heavy_tailed": float(layers["heavy_tailed"].mean()),
        "noise": float(np.mean(layers["verdict"] == noise.NOISE)),
        "traps": int(finite("traps").sum()) if len(finite("traps")) else None,
    }


def _mean_alpha_interval(tails: list[Tail]) -> dict[str, Interval]:
    """Propagate the layers' standard errors to their mean, taking them as independent."""
    if not tails:
        return {}
    excess = np.array([tail.alpha - 1 for tail in tails])
    error = np.linalg.norm(excess * np.nan_to_num([t.log_error for t in tails])) / excess.sum()
    mean = NO_TAIL._replace(alpha=1 + float(excess.mean()), log_error=float(error))
    return {"alpha": Interval(*mean.interval, "each layer's eigenvalues and xmin")}


def _skipped_matrices(inventory: Inventory) -> list[tuple[str, str]]:
    return [(key, reason) for key, reason in inventory.left_out.items() if reason != NOT_A_MATRIX]


def _findings(name: str, inventory: Inventory, layers: Table) -> Iterator[Finding]:
    by_reason: dict[str, list[str]] = {}
    for key, reason in _skipped_matrices(inventory):
        by_reason.setdefault("a copy of another" if "same as" in reason else reason, []).append(key)
    for reason, keys in by_reason.items():
        message = f"Left out ({reason}): {format_list(keys, 3)}."
        yield Finding("left_out", message, "The report and left_out list them all.")
    if unsplit := format_list(inventory.unsplit, 3):
        message = f"The layers fused in {unsplit} have an unknown layout, so one alpha mixes them."
        yield Finding("fused", message, "Split them yourself, and give the parts as a mapping.")
    if unscaled := format_list(inventory.unscaled, 3):
        advice = "If they have any, these statistics are wrong: dequantise the weights first."
        yield Finding("unscaled", f"No scales were found for the fp8 weights {unscaled}.", advice)
    if scales := [m.values.scale for m in inventory.matrices if isinstance(m.values, Adapter)]:
        message = "An adapter's statistics describe only its update, with no test against noise."
        if None in scales:
            message += " Its scale is not known, so its norms are for a scale of 1."
        yield Finding("adapter", message, "To judge the adapted model, merge the adapter into it.")
    if trapped := format_list(layers["name"][layers["traps"] > 0].tolist(), 3):
        advice = "They come from a few huge weights or from the mean, and not from what was learnt."
        yield Finding("traps", f"Spikes survive shuffling the entries of {trapped}.", advice)
    if _SHARD.search(name):
        yield Finding("shard", "The file is only one shard of a model.", "Give its folder instead.")
