"""The result of ``ensemble_gain``, as the report's tables."""

import math
from collections.abc import Callable

from seedwise.display.grid import Grid
from seedwise.display.text import number, percent
from seedwise.measure.ensembles.result import Gain

_SIZES = (1, 3, 5, 10, 20, 50, 100)
_BOUNDS = {
    "theorem_3": "Theorem 3",
    "theorem_4": "Theorem 4",
    "first_order": "First order",
    "tandem": "Tandem",
    "c_bound": "C-bound",
    "wu": "Wu's",
    "brier": "Brier",
    "mean_with_slack": "Mean error, with slack",
    "brier_with_slack": "Brier, with slack",
    "pac_bayes": "PAC-Bayes, for unseen rows",
}


def gain_grids(gain: Gain) -> list[Grid]:
    return [grid for grid in (_sizes(gain), _before_and_after(gain), _bounds(gain)) if grid.rows]


def _sizes(gain: Gain) -> Grid:
    show = percent if gain.decides else number
    columns = {}
    if gain.error is not None:
        columns["error"] = (gain.error_name.capitalize(), "error_estimated")
    change = "flip_rate" if gain.decides else "rmse"
    columns[change] = (gain.change_name.capitalize(), "flips_estimated")

    def cell(value: float, estimated: bool) -> str:
        if math.isnan(value):
            return "withheld"
        return f"estimated {show(value)}" if estimated else show(value)

    sizes = (*_SIZES, gain.recommended, len(gain.members))
    shown = [row for row in gain.curve if row["size"] in sizes]
    rows = [
        [str(row["size"]), *(cell(row[n], row[flag]) for n, (_, flag) in columns.items())]
        for row in shown
    ]
    marked = next((i for i, row in enumerate(shown) if row["size"] == gain.recommended), None)
    header = ["Members", *(heading for heading, _ in columns.values())]
    note = f"The ensemble is {'a plurality vote' if gain.decides else 'the mean of its members'}."
    if gain.per_label:
        note += " Labels count singly here; in the flip rate above, a row flips if any label does."
    return Grid("Ensembles by size", note, header, rows, range(1, len(header)), marked)


def _before_and_after(gain: Gain) -> Grid:
    loss = "Brier score" if gain.averaged_error is not None else "Squared error"
    error = gain.error_name.capitalize()
    pairs: list[tuple[str, float | None, float | None, Callable[[float], str]]] = [
        (f"{error}, by vote", gain.error if gain.decides else None, gain.vote_error, percent),
        (f"{error}, by mean probability", gain.error, gain.averaged_error, percent),
        (loss, gain.member_loss, gain.ensemble_loss, number),
        ("Calibration error", gain.calibration_error, gain.ensemble_calibration_error, number),
    ]
    rows = [(name, f(a), f(b)) for name, a, b, f in pairs if a is not None and b is not None]
    note = ""
    if gain.der is not None:
        note = f"Disagreement is {gain.der:.2f} times the average member's error."
    header = ("Measure", "Average member", f"All {len(gain.members)}")
    return Grid("Before and after ensembling", note, header, rows, (1, 2))


def _bounds(gain: Gain) -> Grid:
    rows = []
    for row in gain.bounds or ():
        if row["name"] in _BOUNDS:
            value = percent(min(row["value"], 1)) if row["applies"] else "does not apply"
            rows.append((_BOUNDS[row["name"]], value, row["needs"]))
    title = f"Bounds on the vote's {gain.error_name}"
    note = "The PAC-Bayes bound holds with 95% confidence, and the others hold on these rows."
    return Grid(title, note, ("Bound", "At most", "Needs"), rows, (1,))
