"""What seedwise needs to know about a family of models.

``docs/architecture.md`` shows how to add a family.

A family may use a library's private API only where there is no public one, and only for an optional
route. It imports that API inside a function, and checks for it where it is asked whether the route
applies. If the API is missing, seedwise takes the general route instead:

| Route | Declined by | Replaced by |
|---|---|---|
| Stacked training | ``Stacking.covers`` or ``size`` | Each member's own ``fit`` |
| A family's student | ``StudentFitter.covers`` | ``soft_targets.GENERAL`` |
| Fast prediction | ``read_trees`` returns None | The model's own ``predict`` |
| Counting leaves | ``leaves`` returns None | The model's size in bytes alone |
"""

from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from seedwise.core.types import Array, Model
from seedwise.learners.base.layers import Layers
from seedwise.learners.base.native import NativeBooster
from seedwise.learners.base.objectives import Objective
from seedwise.learners.base.objectives.scikit_learn import objective_of
from seedwise.learners.base.parameters import Parameters
from seedwise.learners.base.parameters.scikit_learn import PARAMETERS
from seedwise.learners.base.steadier import Level
from seedwise.learners.base.students import StudentFitter
from seedwise.learners.base.tables import EarlyStopping, NativeColumns
from seedwise.learners.base.trees import Trees

Params: TypeAlias = Mapping[str, Any]
"""A model's settings, as ``get_params`` returns them and ``set_params`` takes them."""


class FitJob(NamedTuple):
    """An unfitted model and the data to fit it to."""

    model: Model
    X: Any
    y: Any


@dataclass(frozen=True)
class Stacking:
    """A way to fit several members of a family in one vectorised computation.

    Attributes:
        covers: Whether stacked training gives the same result as this model's own ``fit``.
        size: How many members to fit together, given one member and its data. Zero means that
            they must be fitted one by one.
        fit: Fits the models of several jobs in place.
    """

    covers: Callable[[Model], bool]
    size: Callable[[FitJob], int]
    fit: Callable[[Sequence[FitJob]], None]


class Serialiser(NamedTuple):
    """A way to store a model that skops cannot store whole.

    Attributes:
        dump: Returns what a fitted model has learnt, as plain data.
        restore: Returns the fitted model, given the unfitted one and that data.
    """

    dump: Callable[[Model], Any]
    restore: Callable[[Model, Any], Model]


@dataclass(frozen=True)
class Family:
    """One family of models. The defaults suit any scikit-learn estimator.

    Every function here gets the bare learner, without any Pipeline or other wrapper.

    Attributes:
        name: The name by which the command line selects the family. If it needs an optional
            library, this is also the name of that package and of its extra.
        modules: Prefixes of module names. A model belongs to the family if its class, or one of
            its base classes, is defined in such a module.
        build: Returns an unfitted model with sound settings: a classifier if its argument is true,
            and otherwise a regressor. Without it, the command line does not offer the family.
        for_rare_classes: Settings that the classifier from ``build`` needs if a class is rare.
        for_large_tables: Settings that the model from ``build`` gets for many rows.
        with_labels: Wraps a classifier so that it takes and returns labels of any type.
        columns: How it takes a table's own columns. Without this, it gets them as scaled numbers.
        native: The library's own booster object and model file.
        offset: The argument of ``fit`` that takes offsets, if there is one.
        early_stopping: How to stop early on a validation set.

        seed: The name of the seed, for a library whose ``get_params`` omits unset parameters.
        threads: The names of the thread count, for a library that by default uses every core.
        devices: The names of the setting that chooses the device to train on.
        defaults: Settings that make members silent, repeatable and free of side effects. Each key
            lists a setting's aliases. The first is set, unless the user has set any of them.
        faster: Given a fitted learner, settings that make such a fit take less time and change
            nothing else. They are given to a teacher's members, and in cross-validation.
        ignores_seed: Whether the seed certainly has no effect, given the settings and the number
            of rows. When this is false, seedwise finds out by training members.
        fits_in_threads: Whether its ``fit`` releases the GIL and keeps no global state, so that
            members can be trained in threads of one process.
        stacking: A way to train several members at once.
        state: A way to store a fitted model in a checkpoint, if skops cannot.

        objective: Returns the loss that a model minimises. It raises ``InputError`` if the model's
            predictions cannot be measured.
        raw_margins: Returns a fitted model's scores before the link function. It is needed for
            offsets, if the library's ``fit`` takes them and its ``predict`` does not.
        streams: The separate uses of ``random_state``, among ``"init"``, ``"batches"`` and
            ``"dropout"``, that ``sources`` can vary one at a time.
        reads_by_position: Whether the model's code may treat a column according to its position.
        remedies: Named changes that may reduce run-to-run variation, for ``sources`` to try. Each
            takes the model's settings and returns the wanted values, or none if it does not apply.

        parameters: What each of the library's settings means for a student.
        student_fitters: The family's own ways to fit a student, best first. The general route,
            ``soft_targets.GENERAL``, is tried after them.
        levels: Returns levels of regularisation for a fitted model's recipe, strongest first. None
            may loosen a limit that the user has set.
        seed_is_enough: Whether members differ enough by their seed that a teacher's can each have
            all the rows. A network that has fewer rows also takes fewer steps, and scores worse.
        rivals: Returns changes of one setting for ``audit`` to try. By default it tries ``levels``.
        merge: Given a plain fit, members and a few rows, returns a copy of that fit whose margins
            are the mean of the members'. It returns None if their settings rule that out.
        notes: Returns a fitted model's place for text that is to be saved along with it.
        read_trees: Returns a fitted booster's trees, with which many rows are predicted faster.
        leaves: Returns the number of leaves in a fitted model, if it is made of trees.
        weight_bytes: Returns the size of a network's weights, without its optimiser's state.

        arithmetic: Returns a fitted model's trees or layers, for export. Without it, those of
            ``read_trees`` are used. It raises ``InputError`` for what they cannot express.
    """

    # Recognising and building a model.
    name: str
    modules: tuple[str, ...] = ()
    build: Callable[[bool], Model] | None = None
    for_rare_classes: Params = field(default_factory=dict)
    for_large_tables: Params = field(default_factory=dict)
    with_labels: Callable[[Model], Model] = lambda model: model
    columns: NativeColumns | None = None
    native: type[NativeBooster] | None = None
    offset: str | None = None
    early_stopping: EarlyStopping | None = None

    # Training a pool.
    seed: str | None = None
    threads: tuple[str, ...] = ()
    devices: tuple[str, ...] = ("device",)
    defaults: Mapping[tuple[str, ...], Any] = field(default_factory=dict)
    faster: Callable[[Model], Params] = lambda learner: {}
    ignores_seed: Callable[[Params, int], bool] = lambda params, rows: False
    fits_in_threads: bool = False
    stacking: Stacking | None = None
    state: Serialiser | None = None

    # Measuring it.
    objective: Callable[[Model], Objective] = objective_of
    raw_margins: Callable[[Model, Any], Array] | None = None
    streams: tuple[str, ...] = ()
    reads_by_position: Callable[[Model], bool] = lambda model: False
    remedies: Mapping[str, Callable[[Params], Params]] = field(default_factory=dict)

    # Making it steadier.
    parameters: Parameters = PARAMETERS
    student_fitters: Sequence[StudentFitter] = ()
    levels: Callable[[Model], Sequence[Level]] = lambda model: ()
    seed_is_enough: bool = False
    rivals: Callable[[Model], Sequence[Params]] = lambda model: ()
    merge: Callable[[Model, Sequence[Model], Any], Model | None] | None = None
    notes: Callable[[Model], MutableMapping[str, Any]] = lambda m: getattr(m, "__dict__", {})
    read_trees: Callable[[Model], Trees | None] = lambda model: None
    leaves: Callable[[Model], int | None] = lambda model: None
    weight_bytes: Callable[[Model], int] | None = None

    # Exporting it.
    arithmetic: Callable[[Model], Trees | Layers | None] | None = None
