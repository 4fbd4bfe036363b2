"""The pictures. Each draws on the axes it is given and touches no global state."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from seedwise.reporting.plots import criteria, ensembles, landscape, pools, retrains, spectra

# By the record's name, so that drawing one does not import the code behind the others.
_PICTURES: dict[str, tuple[Callable[[Any, Axes], None], tuple[float, float] | None]] = {
    "Stability": (pools.pairwise, None),
    "Comparison": (pools.shortfalls, None),
    "Selection": (pools.centrality, None),
    "Flips": (retrains.changes, None),
    "Audit": (retrains.strategies, (8, 5.4)),
    "Sources": (retrains.causes, (8, 3.6)),
    "Ranking": (criteria.ranking, (9, 4.5)),
    "Spectra": (spectra.depth, (8, 3.8)),
    "Checkpoints": (spectra.ranking, None),
    "Connectivity": (landscape.profile, None),
    "PhaseDiagram": (landscape.diagram, (9, 8.5)),
    "Gain": (ensembles.sizes, None),
    "Combination": (ensembles.weights, None),
}


def plot(record: Any, ax: Axes | None) -> Axes:
    draw, size = _PICTURES[type(record).__name__]
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained", figsize=size)[1]
    draw(record, ax)
    return ax
