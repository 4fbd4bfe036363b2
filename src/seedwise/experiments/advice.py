"""The sources of change and their measured remedies, in plain sentences."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from seedwise.core.causes import SOURCES
from seedwise.core.results import Finding, Table
from seedwise.display.text import humanise, join_words, number, percent

_Row = Mapping[str, Any]

# Remedies are judged by the share of the plain model's variance that they leave.
_REMOVED, _LITTLE_HELP, _WORSE = 0.01, 0.75, 1.5
_HELPS, _NO_HELP, _HARMS = "Helps", "No clear help", "Worse than the plain model at one seed"
_SOURCE_NAMES = {
    "rerun": "reruns",
    "seed": "the seed",
    "init": "starting weights",
    "batches": "batch order",
    "dropout": "dropout",
    "rows": "row order",
    "columns": "column order",
    "threads": "thread count",
    "data": "changed data",
}
_PINS = {
    "seed": "Pinning the seed",
    "init": "Pinning the seed",
    "batches": "Pinning the seed",
    "dropout": "Pinning the seed",
    "columns": "Keeping one column order",
    "threads": "Pinning the thread count",
}


def verdict(sources: Table, remedies: Table) -> list[str]:
    measured = [row for row in sources if not math.isnan(row["variance"])]
    ranked = sorted((row for row in measured if row["matters"]), key=lambda row: -row["variance"])
    sentences = [_effect(row) for row in ranked]
    if harmless := [_SOURCE_NAMES[row["source"]] for row in measured if not row["matters"]]:
        sentences.append(f"Nothing changes beyond rounding with {join_words(harmless, 'or')}.")
    if on_data := [row for row in remedies if row["source"] == "data"]:
        if helpful := [row for row in on_data if _outcome(row) == _HELPS]:
            best = min(helpful, key=lambda row: row["left"])
            sentences.append(
                f"Against changed data, {best['remedy']} does most: it {_result(best)}."
            )
        else:
            sentences.append("No remedy that was tried clearly helps against changed data.")
    return sentences


def findings(sources: Table, remedies: Table, metric: str | None) -> Iterator[Finding]:
    """A finding for each source that matters, and for each remedy that only hides the problem."""
    rows = {row["source"]: row for row in sources}
    for source, row in rows.items():
        if row["matters"]:
            own = [trial for trial in remedies if trial["source"] == source]
            yield Finding(
                f"source_{source}", _effect(row), _advice(row, rows["rerun"], own, metric)
            )
    for name in dict.fromkeys(remedies["remedy"].tolist()):
        tried = {trial["source"]: trial for trial in remedies if trial["remedy"] == name}
        removed = [
            _SOURCE_NAMES[source] for source, trial in tried.items() if trial["left"] < _REMOVED
        ]
        if removed and "data" in tried and (outcome := _outcome(tried["data"])) != _HELPS:
            how = (
                "about as sensitive to changed data as"
                if outcome == _NO_HELP
                else "more sensitive to changed data than"
            )
            yield Finding(
                "still_sensitive",
                f"With {name}, the noise from {join_words(removed)} is gone, but the model "
                f"is {how} before: it {_result(tried['data'])}.",
                "It makes a run repeatable. It does not make the next retrain steadier.",
            )
    if len(remedies) and metric is None:
        message = "Without the hold-out's labels, what the remedies cost in score was not checked."
        yield Finding("no_truth", message, "Give holdout=(X_val, y_val).")


def _effect(row: _Row) -> str:
    start = SOURCES[row["source"]]
    if not row["flip_rate"] > 0:
        value, low, high = (number(row[f"rmse{end}"]) for end in ("", "_low", "_high"))
        return f"{start}, a prediction moves by about {value} ({low} to {high})."
    value, low, high = (percent(row[f"flip_rate{end}"]) for end in ("", "_low", "_high"))
    return f"{start}, {value} of decisions change ({low} to {high})."


def _advice(row: _Row, rerun: _Row, trials: Sequence[_Row], metric: str | None) -> str:
    sentences = []
    if pin := _PINS.get(row["source"]):  # What pinning leaves is the variance between reruns.
        left = rerun["variance"] / row["variance"]
        result = "removes it" if left < _REMOVED else f"leaves {percent(left)} of the variance"
        sentences.append(f"{pin} {result}, for as long as the data stays the same.")
    for trial in sorted(trials, key=lambda trial: (round(trial["left"], 2), trial["time"])):
        if _outcome(trial) == _HELPS:
            sentences.append(
                f"{trial['remedy'].capitalize()} {_result(trial)}, {_cost(trial, metric)}."
            )
    for outcome in (_NO_HELP, _HARMS):
        if names := [trial["remedy"] for trial in trials if _outcome(trial) == outcome]:
            sentences.append(f"{outcome}: {join_words(names)}.")
    return " ".join(sentences) or "No remedy for it was measured."


def _outcome(trial: _Row) -> str:
    """A remedy helps or harms only if its effect is both large and significant."""
    if trial["left"] < _REMOVED or (trial["left"] < _LITTLE_HELP and trial["left_high"] < 1):
        return _HELPS
    return _HARMS if trial["left"] > _WORSE and trial["left_low"] > 1 else _NO_HELP


def _result(trial: _Row) -> str:
    if trial["left"] < _REMOVED:
        return "removes it"
    value, low, high = (percent(trial[f"left{end}"]) for end in ("", "_low", "_high"))
    return f"leaves {value} of the variance ({low} to {high})"


def _cost(trial: _Row, metric: str | None) -> str:
    time = f"at {trial['time']:.1f} times the training time"
    if metric is None:
        return time
    if trial["score_change_low"] <= 0 <= trial["score_change_high"]:
        return f"{time}, with no measurable change in {humanise(metric)}"
    return f"{time}, with {trial['score_change']:+.2g} in {humanise(metric)}"
