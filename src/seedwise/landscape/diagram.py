"""A phase diagram: a load-like knob against a temperature-like one (Martin and Mahoney 2017)."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import BACKENDS, get_active_backend
from torch import nn

from seedwise.core.errors import InputError
from seedwise.core.results import Finding, Plotted, Table
from seedwise.core.types import Location
from seedwise.display.text import format_list, number
from seedwise.io.reports import PagedRecord
from seedwise.landscape.cells import FIGURES, Cell
from seedwise.landscape.cka import UNMIXED
from seedwise.landscape.curvature import PRODUCTS
from seedwise.landscape.curves import STEPS
from seedwise.landscape.hyperparameters import Setting
from seedwise.landscape.phases import PHASES, Thresholds, classify
from seedwise.landscape.sample import redrawn
from seedwise.torch.reading import in_memory

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PhaseDiagram(PagedRecord, Plotted):
    """The errors, measurements and phase of each cell of a sweep.

    Attributes:
        load, temperature: The names of the two knobs.
        table: A row for each cell: the knobs, ``train_error`` and ``test_error`` in percent, the
            measurements of ``phase``, the disagreement-error ratio ``der``, and the ``phase``.
        thresholds: Those that were used. They place further members on the same data.
    """

    load: str
    temperature: str
    n_members: int
    table: Table
    thresholds: Thresholds

    @property
    def verdict(self) -> list[str]:
        table, borders = self.table, self.thresholds
        counts = Counter(name for name in table["phase"].tolist() if name)
        tally = (
            ", ".join(f"{counts[name]} in {name}" for name in sorted(counts)) or "none in a phase"
        )
        best = list(table)[int(np.nanargmin(table["test_error"]))]
        sharp = "" if borders.trace is None else f"sharp above a trace of {number(borders.trace)}, "
        return [
            f"Of {len(table)} cells there are {tally}.",
            f"The least test error, {best['test_error']:.1f}%, is at {self.load} {best[self.load]} "
            f"and {self.temperature} {best[self.temperature]}, in phase {best['phase'] or 'none'}."
            + (f" {borders.advice(best['phase'], best['mc'])}" if best["phase"] in PHASES else ""),
            f"A cell is {sharp}poorly connected below an mc of {borders.mc:g}, and its members "
            f"alike above a CKA of {borders.cka:g}.",
        ]

    _figure_size = (9, 8.5)

    def _draw(self, ax: "Axes") -> None:
        from seedwise.landscape.plots import diagram

        diagram(self, ax)

    def to_html(self) -> str:
        from seedwise.landscape.page import diagram_page

        return diagram_page(self)


def phase_diagram(
    build: Callable[..., nn.Module],
    data: Any,
    holdout: Any,
    load: Mapping[str, Sequence[Any]],
    temperature: Mapping[str, Sequence[Any]],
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
    **recipe: Any,
) -> PhaseDiagram:
    """Train ``n`` members in each cell of a sweep, and measure its errors and its phase.

    Args:
        build, data, holdout, recipe: As for ``seedwise.torch.train``. The hold-out needs targets.
        load, temperature: Each is one knob with its values, such as ``{"width": [8, 32, 128]}``. A
            knob is ``"rows"``, ``"label_noise"``, ``"batch_size"``, ``"epochs"``, ``"lr"``, or
            an argument of ``build``.
        thresholds, products, steps, rows: As for ``phase``.
        n_jobs: Cells that are worked on at once. On a cluster or a GPU, a cell's members are.
        checkpoint: A folder that keeps each member and each cell's figures. The same call, or one
            with more values, does only what is missing.
        progress: Called with the number of cells that are done.
    """
    knobs = [_knob(load, "load"), _knob(temperature, "temperature")]
    names, borders = [name for name, _ in knobs], Thresholds.of(thresholds)
    if len({*names} - {*FIGURES, "phase"}) < 2:
        cause = f"The knobs {format_list(names)} need names of their own in the table."
        raise InputError(cause, "Turn two different ones, not named like a measurement.")
    fixed = {name: recipe.pop(name) for name in ("lr", "label_noise") if name in recipe}
    places = [dict(zip(names, v, strict=True)) for v in product(*(values for _, values in knobs))]
    any_size = nn.Identity()
    base, test = (
        Setting(build, in_memory(data, any_size), recipe, seed),
        in_memory(holdout, any_size),
    )
    if test.target is None:
        raise InputError("The hold-out has no targets.", "Give (X, y), or labelled batches.")
    local = isinstance(get_active_backend()[0], BACKENDS["loky"])
    apart = local and str(recipe.get("device", "cpu")) == "cpu"
    effort = {"products": products, "steps": steps, "rows": rows, "seed": seed}
    cells = []
    for place in places:
        setting = reduce(lambda s, knob: s.turned(*knob), (fixed | place).items(), base)
        folder = (
            None if checkpoint is None else Path(checkpoint, quote(_label(place), "=,")).absolute()
        )
        cells.append(Cell(setting, test, n, effort, folder, 1 if apart else n_jobs))
    found = []
    work = Parallel(n_jobs if apart else 1, return_as="generator")
    for figures in work(delayed(Cell.figures)(cell) for cell in cells):
        found.append(figures)
        if progress:
            progress(len(found))
    if not any(found):
        raise InputError("Training diverged in every cell.", "Lower the rate, or scale the inputs.")
    columns = {name: np.array([cell.get(name) for cell in found], float) for name in FIGURES}
    learnt = np.array([not cell.get("collapsed", True) for cell in found])
    borders = borders.for_sweep(columns["trace"][learnt])
    trace, mc, cka = (np.where(learnt, columns[name], np.nan) for name in ("trace", "mc", "cka"))
    phases = classify(trace, mc, cka, borders)
    columns["phase"] = phases
    tokens = not all(values.is_floating_point() for values in test.inputs.values())
    return PhaseDiagram(
        load=names[0],
        temperature=names[1],
        n_members=n,
        table=Table({name: [_shown(place[name]) for place in places] for name in names} | columns),
        thresholds=borders,
        findings=(*_findings(places, found, n, borders), *redrawn(data), *[UNMIXED] * tokens),
    )


def _knob(given: Any, role: str) -> tuple[str, list[Any]]:
    if isinstance(given, Mapping) and len(given) == 1:
        ((name, values),) = given.items()
        several = values if np.iterable(values) and not isinstance(values, str) else ()
        values = [v.item() if isinstance(v, np.generic) else v for v in several]
        if values and len({*map(_shown, values)}) == len(values):
            return name, values
    raise InputError(
        f"The {role} is not one knob with different values.",
        "Give a mapping such as {'width': [8, 32, 128]}.",
    )


def _shown(value: Any) -> Any:
    return value if isinstance(value, int | float | str) else getattr(value, "__name__", str(value))


def _label(place: Mapping[str, Any]) -> str:
    return ",".join(f"{name}={_shown(value)}" for name, value in place.items())


def _findings(
    places: list[dict[str, Any]], found: list[dict[str, Any]], n: int, borders: Thresholds
) -> Iterator[Finding]:
    cases: list[tuple[str, Callable[[dict[str, Any]], Any], str, str]] = [
        (
            "member_failed",
            lambda c: c.get("members", 0) < n,
            "Members diverged or failed",
            "A cell needs two.",
        ),
        ("collapsed", lambda c: c.get("collapsed"), "Nothing was learnt", "Those have no phase."),
        (
            "undertrained",
            lambda c: c.get("mc", 0) > -borders.mc,
            "A curve beats its ends",
            "Train those longer.",
        ),
    ]
    for code, applies, what, advice in cases:
        if where := [_label(p) for p, cell in zip(places, found, strict=True) if applies(cell)]:
            yield Finding(code, f"{what} at {format_list(where)}.", advice)
    if borders.trace is None:
        yield Finding(
            "sharpness_relative",
            "The traces are within a factor of two, so this sweep cannot say what is sharp.",
            "Turn the temperature further, or give Thresholds(trace=...).",
        )
