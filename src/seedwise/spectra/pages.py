"""The HTML pages of weight spectra."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from seedwise.display.html import Picture, render_page, render_plot
from seedwise.display.text import pluralise

if TYPE_CHECKING:
    from seedwise.spectra.analysis import Spectra
    from seedwise.spectra.ranking import Checkpoints


_MOST_SPECTRA = 1200  # On one page. Each adds about 2 kB.


_DEPTH = "With 95% intervals. For a safetensors file, the order is read from the layers' names."


def spectra_page(spectra: Spectra) -> str:
    from seedwise.spectra.grids import spectra_grids
    from seedwise.spectra.plots import depth

    pictures = [
        Picture("Alpha against depth", _DEPTH, render_plot(partial(depth, spectra), 3.8)),
        _each_layer("Each layer's spectrum and fit", spectra),
    ]
    subject = f"By {spectra.convention}'s conventions"
    return render_page(
        "Weight spectra", subject, spectra, pictures, spectra_grids(spectra, full=True)
    )


def checkpoints_page(ranked: Checkpoints) -> str:
    from seedwise.spectra import plots
    from seedwise.spectra.grids import spectra_grids

    count = len(ranked.table)
    title = "Mean alpha" + " against the score" * (ranked.correlations is not None)
    height = 4.2 if ranked.correlations else 1.4 + min(count, 30) / 5
    pictures = [
        Picture(title, "With 95% intervals.", render_plot(partial(plots.ranking, ranked), height)),
        Picture("Alpha against depth", "", render_plot(partial(plots.depths, ranked), 3.8)),
    ]
    room = _MOST_SPECTRA
    for name, spectra in ranked.checkpoints.items():
        if room > 0:
            pictures.append(_each_layer(f"The layers of {name}", spectra))
        room -= len(spectra.layers)
    subject = pluralise(count, "checkpoint") + "; layers are drawn for the first" * (room < 0)
    return render_page(
        "Weight spectra", subject, ranked, pictures, spectra_grids(ranked, full=True)
    )


def _each_layer(title: str, spectra: Spectra) -> Picture:
    from seedwise.spectra.plots import ACROSS, sheet

    count = min(len(spectra.layers), _MOST_SPECTRA)
    caption = (
        "Eigenvalues (across) against their rank (up), both on log scales, so that a power law is "
        "a straight line. The fit is orange, and noise would end at the dashed line."
    ) + f" These are the first {count:,} layers." * (count < len(spectra.layers))
    return Picture(
        title, caption, render_plot(partial(sheet, spectra, count), 1.6 * -(-count // ACROSS))
    )
