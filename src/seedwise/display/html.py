"""Render a result as a self-contained HTML page, or as a notebook view."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from seedwise import __version__
from seedwise.display.grid import Grid
from seedwise.display.plots import Axes
from seedwise.display.summary import Summary

_TEMPLATES = Environment(
    loader=PackageLoader("seedwise.display"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Picture:
    """A plot on a page. ``source`` is its data URL, and ``conclusion`` is shown above it."""

    title: str
    caption: str
    source: str
    conclusion: str = ""


def notebook_view(record: Summary) -> str:
    return _TEMPLATES.get_template("verdict.html").render(record=record)


def render_page(
    title: str, subject: str, record: Summary, pictures: list[Picture], grids: list[Grid]
) -> str:
    parts = {"record": record, "pictures": pictures, "grids": grids, "version": __version__}
    return _TEMPLATES.get_template("report.html").render(title=title, subject=subject, **parts)


def render_plot(draw: Callable[[Axes], object], height: float) -> str:
    """Draw a plot as an SVG data URL. Browsers run no script of an SVG in an ``img`` element."""
    import matplotlib
    from matplotlib.figure import Figure

    stream = io.BytesIO()
    # The salt makes element ids repeatable. Text stays text, so that the browser's fonts draw it.
    style = {"svg.hashsalt": "seedwise", "svg.fonttype": "none"}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((8, height), layout="compressed")
        draw(figure.add_subplot())
        figure.savefig(stream, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
