"""The HTML pages of weight spectra."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from seedwise.core.results import Record, Table
from seedwise.core.types import Array
from seedwise.display.grid import Grid
from seedwise.display.html import Picture, render_page, render_plot
from seedwise.display.text import pluralise
from seedwise.spectra import plots

LayerSpectra = tuple[Table, Sequence[Array]]
"""The table of a checkpoint's layers, and each layer's eigenvalues."""

_MAX_PANELS = 1200  # Each panel adds about 2 kB to the page.


def spectra_page(record: Record, convention: str, spectra: LayerSpectra, grids: list[Grid]) -> str:
    caption = "Bars are 95% intervals. In a safetensors file, the layers' names give their order."
    depth = render_plot(partial(plots.plot_depth, spectra[0]), 3.8)
    panels = _panels("Each layer's spectrum and fit", *spectra)
    pictures = [Picture("Alpha against depth", caption, depth), panels]
    return render_page("Weight spectra", f"By {convention}'s conventions", record, pictures, grids)


def checkpoints_page(
    record: Record, table: Table, checkpoints: Mapping[str, LayerSpectra], grids: list[Grid]
) -> str:
    title, height = "Mean alpha", 1.4 + min(len(table), 30) / 5
    if "score" in table.columns:
        title, height = "Mean alpha against the score", 4.2
    alphas = {name: layers["alpha"] for name, (layers, _) in checkpoints.items()}
    ranking = render_plot(partial(plots.plot_checkpoints, table), height)
    pictures = [
        Picture(title, "Bars are 95% intervals.", ranking),
        Picture("Alpha against depth", "", render_plot(partial(plots.plot_depths, alphas), 3.8)),
    ]
    subject, drawn = pluralise(len(table), "checkpoint"), 0
    for name, (layers, eigenvalues) in checkpoints.items():
        if drawn >= _MAX_PANELS:
            subject += f"; layers are drawn only for those ranked above {name}"
            break
        pictures.append(_panels(f"The layers of {name}", layers, eigenvalues))
        drawn += len(layers)
    return render_page("Weight spectra", subject, record, pictures, grids)


def _panels(title: str, layers: Table, eigenvalues: Sequence[Array]) -> Picture:
    shown = eigenvalues[:_MAX_PANELS]
    caption = (
        "Eigenvalues (across) against their rank (up), both on log scales, so that a power law is "
        "a straight line. The fit is orange, and noise would end at the dashed line."
    )
    if len(shown) < len(layers):
        caption += f" These are the first {len(shown):,} layers."
    height = 1.6 * math.ceil(len(shown) / plots.PANELS_PER_ROW)
    return Picture(title, caption, render_plot(partial(plots.plot_spectra, layers, shown), height))
