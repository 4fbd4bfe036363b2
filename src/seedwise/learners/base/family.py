"""What seedwise needs to know about a family of models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from seedwise.core.types import Array, Model
from seedwise.learners.base.objectives import Objective
from seedwise.learners.base.objectives.scikit_learn import objective_of
from seedwise.learners.base.parameters import Parameters
from seedwise.learners.base.parameters.scikit_learn import PARAMETERS
from seedwise.learners.base.students import StudentFitter


class FitJob(NamedTuple):
    """An unfitted model and the data to fit it to."""

    model: Model
    X: Any
    y: Any


@dataclass(frozen=True)
class Stacking:
    """A way to fit several members of a family in one computation.

    Attributes:
        covers: Whether ``fit`` reproduces this model's own result.
        size: How many members to fit together, given one and its data. Zero if not for this data.
        fit: Fits the models of some jobs in place.
    """

    covers: Callable[[Model], bool]
    size: Callable[[FitJob], int]
    fit: Callable[[Sequence[FitJob]], None]


class State(NamedTuple):
    """From a fitted model to plain data, and from the unfitted one and that data back again."""

    dump: Callable[[Model], Any]
    restore: Callable[[Model, Any], Model]


@dataclass(frozen=True)
class Family:
    """One family of models. The defaults suit any scikit-learn estimator.

    Attributes:
        name: What ``--model`` calls it.
        modules: The modules whose classes belong to it.
        build: A model with sound settings: a classifier if its argument is true.
        extra: The optional dependency that provides it.
        seed: The parameter to seed, where ``get_params`` omits the ones that are unset.
        threads: The names of the thread count, where leaving it unset takes every core.
        devices: The names of the setting that says where it trains.
        defaults: Settings to give members where the user set none of their names, so that they
            print nothing, write no files and can be repeated.
        for_rare_classes: Settings that ``build``'s classifier needs if a class is rare.
        ignores_seed: True only where the seed certainly changes nothing, given the parameters and
            the number of rows. Other models are tried and watched.
        with_labels: Wraps a classifier so that it takes and returns labels of any type.
        fast_predictor: A stand-in for a fitted model that gives its answers sooner on many rows.
        streams: What its ``random_state`` draws, of ``"init"``, ``"batches"`` and ``"dropout"``.
        reads_by_position: Whether its own code may give a column a meaning by its place.
        state: For a model that skops cannot store whole.
        remedies: Settings that may steady it, by name. Each takes a model's parameters and gives
            those to change, or none where it does not apply.
        parameters: What each of its settings means for a student.
        objective: What a model minimises. It refuses one whose predictions cannot be measured.
        with_offset: Calls a model's method on rows with offsets, where the method takes none.
        leaves: The number of leaves in a fitted model, if it is made of trees.
        weight_bytes: The size of a network's weights, since it may also hold its optimiser's state.
        student_fitters: The ways to make a student, best first. The general route comes after them.
    """

    name: str
    modules: tuple[str, ...] = ()
    build: Callable[[bool], Model] | None = None
    extra: str | None = None
    seed: str | None = None
    threads: tuple[str, ...] = ()
    devices: tuple[str, ...] = ("device",)
    defaults: Mapping[tuple[str, ...], Any] = field(default_factory=dict)
    for_rare_classes: Mapping[str, Any] = field(default_factory=dict)
    ignores_seed: Callable[[Mapping[str, Any], int], bool] = lambda params, rows: False
    with_labels: Callable[[Model], Model] = lambda model: model
    stacking: Stacking | None = None
    fast_predictor: Callable[[Model], Model] = lambda model: model
    streams: tuple[str, ...] = ()
    reads_by_position: Callable[[Model], bool] = lambda model: False
    state: State | None = None
    remedies: Mapping[str, Callable[[Mapping[str, Any]], Mapping[str, Any]]] = field(
        default_factory=dict
    )
    parameters: Parameters = PARAMETERS
    objective: Callable[[Model], Objective] = objective_of
    with_offset: Callable[[Model, str, Any, Array], Array] | None = None
    leaves: Callable[[Model], int | None] = lambda model: None
    weight_bytes: Callable[[Model], int] | None = None
    student_fitters: Sequence[StudentFitter] = ()
