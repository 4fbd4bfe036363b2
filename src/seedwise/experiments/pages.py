"""The HTML pages of an audit and of the sources of change."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from seedwise.display.html import Picture, render_page, render_plot

if TYPE_CHECKING:
    from seedwise.experiments.audit import Audit
    from seedwise.experiments.sources import Sources


def audit_page(audit: Audit) -> str:
    from seedwise.experiments.grids import audit_grids
    from seedwise.experiments.plots import strategies

    subject = f"{audit.repeats} repeats of each strategy, with pools of {audit.n_members}"
    caption = "Each strategy, repeated from scratch. The bars are 95% intervals."
    picture = Picture(
        "Steadiness, score and cost", caption, render_plot(partial(strategies, audit), 5.4)
    )
    return render_page(
        "Stability audit", subject, audit, [picture], audit_grids(audit, intervals=True)
    )


def sources_page(sources: Sources) -> str:
    from seedwise.experiments.grids import sources_grids
    from seedwise.experiments.plots import causes

    subject = f"Up to {sources.n_members} runs for each source"
    caption = "One thing was changed at a time. The lines are 95% intervals."
    picture = Picture(
        "What each source causes", caption, render_plot(partial(causes, sources), 3.6)
    )
    grids = sources_grids(sources, intervals=True)
    return render_page("Sources of change", subject, sources, [picture], grids)
