"""A phase diagram over a load-like and a temperature-like parameter (Martin and Mahoney 2017)."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, Unpack
from urllib.parse import quote

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import BACKENDS, get_active_backend
from torch import nn

from seedwise.core.errors import InputError
from seedwise.core.results import Finding, Plotted, Table
from seedwise.core.types import Location
from seedwise.display.grid import Grid, format_cell
from seedwise.display.html import Picture, render_page, render_plot
from seedwise.display.plots import Axes
from seedwise.display.text import format_list, humanise, number, pluralise
from seedwise.io.reports import PagedRecord
from seedwise.landscape.cells import MEASUREMENTS, Cell
from seedwise.landscape.cka import NOT_MIXED
from seedwise.landscape.curvature import PRODUCTS
from seedwise.landscape.curves import STEPS
from seedwise.landscape.fixed_batches import augmentation_findings
from seedwise.landscape.hyperparameters import CellConfig
from seedwise.landscape.phases import PHASES, Thresholds, classify
from seedwise.landscape.plots import plot_diagram
from seedwise.nets.batches import require_targets
from seedwise.nets.reading import in_memory
from seedwise.nets.types import DataSource
from seedwise.torch.training import TrainingOptions


class PhaseDiagram(PagedRecord, Plotted):
    """The errors, measurements and phase of each cell of a sweep.

    Attributes:
        load: The name of the load-like hyperparameter.
        temperature: The name of the temperature-like hyperparameter.
        n_members: The number of members that were trained in each cell.
        table: One row per cell: the two hyperparameters; ``train_error`` and ``test_error`` in
            percent; ``trace``, ``top``, ``mc``, ``barrier`` and ``cka`` as in ``phase``; the
            disagreement-error ratio ``der``; and the ``phase``.
        thresholds: The boundaries that were used. Pass them to ``phase`` to classify other members
            that were trained on the same data.
        findings: The cells that failed, collapsed or are undertrained, and any other caveats.
    """

    load: str
    temperature: str
    n_members: int
    table: Table
    thresholds: Thresholds

    @property
    def verdict(self) -> list[str]:
        table, limits = self.table, self.thresholds
        counts = Counter(name for name in table["phase"].tolist() if name)
        tally = ", ".join(f"{counts[name]} in phase {name}" for name in sorted(counts))
        best = list(table)[int(np.nanargmin(table["test_error"]))]
        phase = f"in phase {best['phase']}" if best["phase"] else "which has no phase"
        advice = f" {limits.advice(best['phase'], best['mc'])}" if best["phase"] in PHASES else ""
        sharp = "" if limits.trace is None else f"sharp above a trace of {number(limits.trace)}, "
        return [
            f"The sweep has {pluralise(len(table), 'cell')}: {tally or 'none has a phase'}.",
            f"The lowest test error, {best['test_error']:.1f}%, is at {self.load} "
            f"{best[self.load]} and {self.temperature} {best[self.temperature]}, {phase}.{advice}",
            f"A cell is {sharp}poorly connected below an mc of {limits.mc:g}, and its members are "
            f"alike above a CKA of {limits.cka:g}.",
        ]

    _figure_size = (9, 8.5)

    def _draw(self, ax: Axes) -> None:
        plot_diagram(self.table, self.load, self.temperature, ax)

    def to_html(self) -> str:
        """Render the diagram and its table as one self-contained HTML page."""
        picture = Picture("Errors, measurements and phases", "", render_plot(self._draw, 8))
        header = [humanise(name).capitalize() for name in self.table.columns]
        rows = [[*map(format_cell, row.values())] for row in self.table]
        grid = Grid("Cells", "Errors are in percent.", header, rows, range(len(header) - 1))
        subject = f"{self.load} against {self.temperature}, with {self.n_members} seeds per cell"
        return render_page("Phase diagram", humanise(subject), self, [picture], [grid])


def phase_diagram(
    build: Callable[..., nn.Module],
    data: DataSource,
    holdout: DataSource,
    load: Mapping[str, Iterable[Any]],
    temperature: Mapping[str, Iterable[Any]],
    n: int = 3,
    *,
    thresholds: Thresholds | None = None,
    products: int = PRODUCTS,
    steps: int = STEPS,
    rows: int | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    checkpoint: Location | None = None,
    progress: Callable[[int], None] | None = None,
    lr: float | None = None,
    label_noise: float | None = None,
    **recipe: Unpack[TrainingOptions],
) -> PhaseDiagram:
    """Train ``n`` members in each cell of a sweep, and measure the cell's errors and its phase.

    Args:
        build: A function that returns a new module.
        data: The training rows: a loader, a data set or ``(X, y)``. They are read into memory.
        holdout: Labelled test rows, in the same forms.
        load: One load-like hyperparameter and its values, such as ``{"width": [8, 32, 128]}``. It
            is ``"rows"``, ``"label_noise"``, ``"batch_size"``, ``"epochs"``, ``"lr"``, or an
            argument of ``build``.
        temperature: One temperature-like hyperparameter and its values, from the same choices.
        n: The number of members in each cell.
        thresholds: The boundaries between phases. By default, a cell is sharp if its trace is
            above the geometric mean of the sweep's traces.
        products: The number of Hessian-vector products for estimating each trace, at least 8.
        steps: The number of batches on which each curve between members is trained.
        rows: Measure each landscape on a random sample of this many training rows.
        seed: Fixes the training and the measurements.
        n_jobs: The number of cells to work on at once, or -1 for one per core. On a cluster or a
            GPU, cells run one after another, and this applies to each cell's members.
        checkpoint: A folder that keeps each member and each cell's measurements. The same call,
            or one with more values, computes only what is missing.
        progress: Called with the number of cells that have finished.
        lr: A learning rate to pass to the optimiser in every cell, if it is not swept.
        label_noise: The fraction of training labels to redraw at random, if it is not swept.
        **recipe: Passed to ``seedwise.torch.train``, which documents them: ``kind``, ``epochs``,
            ``batch_size``, ``optimizer``, ``scheduler``, ``loss``, ``device``, ``vectorise``,
            ``vary``, ``threshold``, ``positive``, ``metric``, ``ids`` and ``groups``.

    Returns:
        A table with one row per cell. ``plot`` draws it, and ``save`` writes it as HTML.

    Raises:
        InputError: If a hyperparameter is unknown or out of range, the hold-out has no targets,
            the checkpoint is from another run, or training diverges in every cell.
    """
    axes = dict([_axis(load, "load"), _axis(temperature, "temperature")])
    names, thresholds = [*load, *temperature], Thresholds.of(thresholds)
    if len({*names} - {*MEASUREMENTS, "phase"}) < 2:
        cause = f"The hyperparameters {format_list(names)} need names of their own in the table."
        raise InputError(cause, "Sweep two different ones that are not named like a measurement.")
    grid = [dict(zip(names, point, strict=True)) for point in product(*axes.values())]
    fixed = {k: v for k, v in {"lr": lr, "label_noise": label_noise}.items() if v is not None}
    # No module exists yet to name a padding token.
    training, test = (in_memory(part, nn.Identity()) for part in (data, holdout))
    require_targets(test.target, "The hold-out")
    local = isinstance(get_active_backend()[0], BACKENDS["loky"])
    parallel_cells = local and str(recipe.get("device", "cpu")) == "cpu"
    phase_options = {"products": products, "steps": steps, "rows": rows, "seed": seed}
    cells = []
    for point in grid:
        config = CellConfig(build, training, recipe, seed)
        for name, value in (fixed | point).items():
            config = config.with_value(name, value)
        subfolder = quote(_label(point), "=,")
        folder = None if checkpoint is None else Path(checkpoint, subfolder).absolute()
        cells.append(Cell(config, test, n, phase_options, folder, 1 if parallel_cells else n_jobs))
    results = []
    parallel = Parallel(n_jobs if parallel_cells else 1, return_as="generator")
    for result in parallel(delayed(Cell.run)(cell) for cell in cells):
        results.append(result)
        if progress:
            progress(len(results))
    if not any(results):
        remedy = "Lower the learning rate, or scale the inputs."
        raise InputError("Training diverged in every cell.", remedy)
    columns = {name: np.array([_display_value(point[name]) for point in grid]) for name in names}
    columns |= {name: np.array([r.get(name) for r in results], float) for name in MEASUREMENTS}
    learnt = np.array([not result.get("collapsed", True) for result in results])
    thresholds = thresholds.for_sweep(columns["trace"][learnt])
    trace, mc, cka = (np.where(learnt, columns[name], np.nan) for name in ("trace", "mc", "cka"))
    findings = (*_findings(grid, results, n, thresholds), *augmentation_findings(data))
    return PhaseDiagram(
        load=names[0],
        temperature=names[1],
        n_members=n,
        table=Table(columns | {"phase": classify(trace, mc, cka, thresholds)}),
        thresholds=thresholds,
        findings=findings if test.is_real_valued else (*findings, NOT_MIXED),
    )


def _axis(given: object, role: str) -> tuple[str, list[Any]]:
    """The name and the values of one of the sweep's two hyperparameters."""
    if isinstance(given, Mapping) and len(given) == 1:
        ((name, values),) = given.items()
        several = values if np.iterable(values) and not isinstance(values, str) else ()
        values = [v.item() if isinstance(v, np.generic) else v for v in several]
        if values and len({*map(_display_value, values)}) == len(values):
            return name, values
    raise InputError(
        f"The {role} is not one hyperparameter with distinct values.",
        "Give a mapping such as {'width': [8, 32, 128]}.",
    )


def _display_value(value: Any) -> Any:
    return value if isinstance(value, int | float | str) else getattr(value, "__name__", str(value))


def _label(point: Mapping[str, Any]) -> str:
    return ",".join(f"{name}={_display_value(value)}" for name, value in point.items())


def _findings(
    grid: list[dict[str, Any]], results: list[dict[str, Any]], n: int, thresholds: Thresholds
) -> Iterator[Finding]:
    def where(applies: Callable[[dict[str, Any]], Any]) -> str:
        return format_list([_label(p) for p, r in zip(grid, results, strict=True) if applies(r)])

    if cells := where(lambda result: result.get("members", 0) < n):
        advice = "A cell needs two members to be measured."
        yield Finding("member_failed", f"Members diverged or failed at {cells}.", advice)
    if cells := where(lambda result: result.get("collapsed")):
        yield Finding("collapsed", f"Nothing was learnt at {cells}.", "Those cells have no phase.")
    if cells := where(lambda result: thresholds.is_undertrained(result.get("mc", 0))):
        message = f"A curve between the members fits better than they do at {cells}."
        yield Finding("undertrained", message, "Train those cells longer.")
    if thresholds.trace is None:
        yield Finding(
            "sharpness_relative",
            "The traces are within a factor of two, so no cell can be called sharp or flat.",
            "Sweep a wider range of temperatures, or give Thresholds(trace=...).",
        )
