"""The report's tables, with every value turned into the text that a reader sees."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from seedwise.core.results import Table
from seedwise.display.grid import Grid, format_cell
from seedwise.display.text import humanise, number, percent, pluralise
from seedwise.measure.ensembles.grids import gain_grids
from seedwise.measure.grids import flips_grids
from seedwise.measure.stability import Stability

if TYPE_CHECKING:
    from seedwise.ship.distillation.distill import Student
    from seedwise.workflows.report import Report


def grids(report: Report) -> list[Grid]:
    result = [_measures(report.stability), _members(report)]
    if (fit := report.fit) is not None:
        metric = fit.contract.metric
        note = "These rows chose the saved model, so they flatter it."
        result.append(_board("Baselines on the hold-out", note, fit.holdout, metric))
        if fit.test is not None:
            note = f"{pluralise(fit.test_rows or 0, 'row')} that chose nothing."
            result.append(_board("Baselines on the test rows", note, fit.test, metric))
        if fit.shipment.student is not None:
            result.insert(0, _student(fit.shipment.student))
        if fit.change is not None:
            against = (
                replace(g, title=f"Against the old model: {g.title.lower()}")
                for g in flips_grids(fit.change)
            )
            result = [*against, *result]
    return [*result, *gain_grids(report.gain), _rows(report.stability)]


def _between(*ends: float, show: Callable[[float], str] = number) -> str:
    return " to ".join(map(show, ends))


def _measures(stability: Stability) -> Grid:
    positive = "positive" if stability.positive is None else repr(stability.positive)
    multilabel = stability.kind == "multilabel"
    any_label, unit = (" on any label", "labels") if multilabel else ("", "decisions")
    differently = f"Chance that two members decide a row differently{any_label}"
    known: list[tuple[str, str, str, Callable[[float], str]]] = [
        ("flip_rate", "Flip rate", differently, percent),
        (
            "disagreement",
            "Disagreement",
            "Rows that are not unanimous; grows with the pool",
            percent,
        ),
        ("positive_rate", "Positive rate", f"{unit.capitalize()} that are {positive}", percent),
        (
            "flips_per_positive",
            "Flips per positive",
            f"Flips against {positive} {unit}",
            percent,
        ),
        ("variance", "Variance", "Across members, averaged over rows and classes", number),
        ("rmse", "RMSE", "How far apart two members' outputs sit", number),
        (
            "top_k_overlap",
            "Top-k overlap",
            f"Shared by two members' top {stability.top_k}",
            percent,
        ),
    ]
    if stability.metric not in (None, "log_loss"):
        title = humanise(str(stability.metric)).capitalize()
        known.append(("score", title, "The average member's", number))
    known.append(("log_loss", "Log loss", "The average member's", number))
    rows = [
        (
            title,
            show(getattr(stability, name)),
            _between(*stability.intervals[name], show=show),
            meaning,
        )
        for name, title, meaning, show in known
        if name in stability.intervals
    ]
    if stability.flip_rate is None:
        noise, meaning = stability.noise, "Mean absolute difference between two members' values"
        rows.insert(0, ("Move", number(noise.value), _between(noise.low, noise.high), meaning))
    note = f"The intervals allow for the sampling of {stability.intervals['variance'].resampled}."
    if stability.flip_rate is None:
        note += " Flips were not measured: regression values need a threshold."
    return Grid("Stability", note, ("Measure", "Value", "95% interval", "Meaning"), rows, (1, 2))


def _student(student: Student) -> Grid:
    show = "{:.1%}".format if student.decides else "{:.4f}".format
    rows = [
        ("Student", show(student.fidelity), number(student.distance)),
        ("Central member", show(student.member_fidelity), number(student.member_distance)),
    ]
    header = ("Model", "Same decision" if student.decides else "R²", "Squared distance")
    note = (
        f"Against the pool's mean, on {pluralise(student.rows, 'row')} that neither was fitted to."
    )
    return Grid("Fidelity to the pool", note, header, rows, (1, 2))


def _members(report: Report) -> Grid:
    chosen = report.selection
    ranked = sorted(chosen.table, key=lambda row: row["distance"])
    header = ["Member", "Distance from the mean"]
    rows = [[row["member"], number(row["distance"])] for row in ranked]
    note = "Nearest the pool's mean first."
    if (comparison := report.comparison) is not None:
        tested = {row["member"]: row for row in comparison.table}
        header += [humanise(comparison.metric).capitalize(), "Behind the best by", "95% interval"]
        for row in rows:
            test = tested[row[0]]
            behind = [number(test["shortfall"]), _between(test["low"], test["high"])]
            if test["status"] != "counted":
                behind[1] = "not tested"
            row += [number(test["score"]), *(["best", ""] if row[0] == comparison.best else behind)]
        note += (
            " The intervals hold for all members at once. The scores come from the rows that made"
            " the choice, so they flatter the best and the chosen member."
        )
    words = (
        {}
        if report.fit is None or report.fit.shipment.name == chosen.name
        else {"chosen": "central"}
    )
    rows = [
        [*row, words.get(entry["status"], entry["status"])]
        for row, entry in zip(rows, ranked, strict=True)
    ]
    marked = [row[0] for row in rows].index(chosen.name)
    return Grid("Members", note, [*header, "Status"], rows, range(1, len(header)), marked)


def _board(title: str, note: str, board: Table, metric: str) -> Grid:
    name, heading = ("r2", "R²") if "r2" in board.columns else ("accuracy", "Accuracy")
    rows = [
        (
            row["model"].capitalize(),
            number(row["score"]),
            _between(row["low"], row["high"]),
            f"{row[name]:.3f}" if name == "r2" else f"{row[name]:.1%}",
        )
        for row in board
    ]
    header = ("Model", humanise(metric).capitalize(), "95% interval", heading)
    return Grid(title, note, header, rows, (1, 2, 3), 0)


def _rows(stability: Stability) -> Grid:
    shown: dict[str, tuple[str, Callable[[Any], str]]] = {
        "id": ("Row", str),
        "truth": ("Truth", format_cell),
        "flip_rate": ("Flip rate", percent),
        "variance": ("Variance", number),
        "class": ("Class", str),
        "low": ("Lowest", number),
        "mean": ("Mean", number),
        "high": ("Highest", number),
    }
    names = [name for name in shown if name in stability.rows.columns]
    rows = [[shown[name][1](row[name]) for name in names] for row in stability.rows]
    numeric = [i for i, name in enumerate(names) if name not in ("id", "truth", "class")]
    note = "Lowest, mean and highest are over the members' outputs"
    note += " for the class shown." if "class" in names else "."
    return Grid("Least stable rows", note, [shown[name][0] for name in names], rows, numeric)
