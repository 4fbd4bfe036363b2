"""The report's tables, with every value turned into the text that a reader sees."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from seedwise.core.results import Table
from seedwise.display.grid import Grid, format_cell
from seedwise.display.text import humanise, number, percent, pluralise
from seedwise.measure.compare import Comparison
from seedwise.measure.grids import flips_grids
from seedwise.measure.stability import Stability
from seedwise.ship.selection.select import Selection

if TYPE_CHECKING:  # A report on saved predictions loads none of the code that trains models.
    from seedwise.workflows.fit_result import Fit


def saved_model_grids(fit: "Fit") -> Iterator[Grid]:
    """What was tried, how the saved model differs from the old one, and a student's fidelity."""
    if (candidates := fit.shipment.candidates) is not None:
        yield _candidates_grid(candidates, str(fit.shipment.metric))
    for grid in flips_grids(fit.change) if fit.change else ():
        yield replace(grid, title=f"Against the old model: {grid.title.lower()}")
    if (student := fit.shipment.student) is not None:
        show = "{:.1%}".format if student.decides else "{:.4f}".format
        rows = [
            ("Student", show(student.fidelity), number(student.distance)),
            (
                student.baseline.partition(" ")[2].capitalize(),
                show(student.member_fidelity),
                number(student.member_distance),
            ),
        ]
        header = ("Model", "Same decision" if student.decides else "R²", "Squared distance")
        count = pluralise(student.rows, "row")
        note = f"Each is compared with the teacher, on {count} that neither was fitted to."
        yield Grid("Fidelity to the teacher", note, header, rows, (1, 2))


def baseline_grids(fit: "Fit") -> Iterator[Grid]:
    note = f"The saved model learnt from the hold-out too. These scores are on {fit.holdout_note}."
    yield _scoreboard("Baselines on the hold-out", note, fit.holdout, fit.contract.metric)
    if fit.test is not None:
        note = f"This is an independent test set of {pluralise(fit.test_rows or 0, 'row')}."
        yield _scoreboard("Baselines on the test rows", note, fit.test, fit.contract.metric)


def stability_grid(stability: Stability) -> Grid:
    multilabel, rows = stability.kind == "multilabel", []
    any_label, items = (" on any label", "labels") if multilabel else ("", "decisions")
    positive = f"{items} for class {str(stability.positive)!r}"
    if stability.positive is None:
        positive = f"positive {items}"

    def add(name: str, title: str, meaning: str, show: Callable[[float], str] = percent) -> None:
        if interval := stability.intervals.get(name):
            rows.append((title, show(getattr(stability, name)), _span(interval, show), meaning))

    note = f"The intervals allow for the sampling of {stability.intervals['variance'].resampled}."
    if stability.flip_rate is None:
        noise, meaning = stability.noise, "Mean absolute difference between two members' values"
        rows.append(("Move", number(noise.value), _span([noise.low, noise.high]), meaning))
        note += " Flips were not measured: regression values need a threshold."
    add("flip_rate", "Flip rate", f"Chance that two members decide a row differently{any_label}")
    add("disagreement", "Disagreement", "Rows that are not unanimous; grows with the pool")
    add("positive_rate", "Positive rate", f"Fraction of {positive}")
    add("flips_per_positive", "Flips per positive", f"Ratio of flips to {positive}")
    add("variance", "Variance", "Across members, averaged over rows and classes", number)
    add("rmse", "RMSE", "How far apart two members' outputs are", number)
    add("top_k_overlap", "Top-k overlap", f"Overlap of two members' top {stability.top_k} rows")
    if stability.metric is not None and stability.metric != "log_loss":
        add("score", humanise(stability.metric).capitalize(), "Mean over the members", number)
    add("log_loss", "Log loss", "Mean over the members", number)
    return Grid("Stability", note, ("Measure", "Value", "95% interval", "Meaning"), rows, (1, 2))


def members_grid(selection: Selection, comparison: Comparison | None, fit: "Fit | None") -> Grid:
    ranked = sorted(selection.table, key=lambda row: row["distance"])
    header = ["Member", "Distance from the mean"]
    rows = [[row["member"], number(row["distance"])] for row in ranked]
    note = "The member nearest the pool's mean comes first."
    if comparison is not None:
        tests = {test["member"]: test for test in comparison.table}
        header += [humanise(comparison.metric).capitalize(), "Behind the best by", "95% interval"]
        for row in rows:
            test = tests[row[0]]
            behind = [number(test["shortfall"]), _span([test["low"], test["high"]])]
            if test["status"] != "counted":
                behind[1] = "not tested"
            row += [number(test["score"]), *(["best", ""] if row[0] == comparison.best else behind)]
        note += (
            " The intervals hold for all members at once. On these rows the scores of the best"
            " and the chosen member are optimistic, since they guided the choice."
        )
    for row, entry in zip(rows, ranked, strict=True):
        row.append(entry["status"])
    chosen = [row[0] for row in rows].index(selection.name)
    if fit is not None:  # The saved model is none of these, since it had more rows.
        rows[chosen][-1] = "central"
    return Grid("Members", note, [*header, "Status"], rows, range(1, len(header)), chosen)


def unstable_rows_grid(table: Table) -> Grid:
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
    names = [name for name in shown if name in table.columns]
    rows = [[shown[name][1](row[name]) for name in names] for row in table]
    numeric = [i for i, name in enumerate(names) if name not in ("id", "truth", "class")]
    note = "Lowest, mean and highest are over the members' outputs"
    note += " for the class shown." if "class" in names else "."
    return Grid("Least stable rows", note, [shown[name][0] for name in names], rows, numeric)


def _candidates_grid(table: Table, metric: str) -> Grid:
    decides, rows = not all(map(math.isnan, table["flip_rate"])), []
    for row in table:
        change = percent(row["flip_rate"]) if decides else number(row["variance"])
        status = "saved" if row["shipped"] else "scores worse" if row["scores_worse"] else ""
        cost = f"{row['serving_cost']:g}"
        rows.append((row["strategy"], change, number(row["score"]), cost, status, row["settings"]))
    change, score = "Flips" if decides else "Variance", humanise(metric).capitalize()
    header = ("Candidate", change, score, "Size", "Status", "Settings")
    note = "These are estimates from cross-validation on the training rows. A plain fit has size 1."
    return Grid("Candidates", note, header, rows, (1, 2, 3), int(table["shipped"].argmax()))


def _scoreboard(title: str, note: str, table: Table, metric: str) -> Grid:
    rows = []
    for row in table:
        aside = f"{row['r2']:.3f}" if "r2" in row else f"{row['accuracy']:.1%}"
        interval = _span([row["low"], row["high"]])
        rows.append((row["model"].capitalize(), number(row["score"]), interval, aside))
    heading = "R²" if "r2" in table.columns else "Accuracy"
    header = ("Model", humanise(metric).capitalize(), "95% interval", heading)
    return Grid(title, note, header, rows, (1, 2, 3), 0)


def _span(ends: Iterable[float], show: Callable[[float], str] = number) -> str:
    return " to ".join(map(show, ends))
