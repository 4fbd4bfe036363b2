"""Settings that no student could honour, and those that must be unset to fit one."""

from collections.abc import Mapping
from typing import Any

from seedwise.core.errors import NotDistillableError
from seedwise.core.offsets import offset_parameter
from seedwise.core.results import Finding
from seedwise.core.types import Model
from seedwise.display.text import format_list
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.soft_targets import GENERAL
from seedwise.learners.base.students import StudentFitter
from seedwise.learners.common.settings import params_of, steps_of
from seedwise.learners.registry import family_of

BLOCKS_DISTILLATION = "blocks_distillation"
"""The code by which a pool records that its members' fit parameters rule out a student."""

_REMEDY = "Ship one plain fit or the ensemble, or train without that setting."


def check_unfitted(model: Model, fit_params: Mapping[str, Any]) -> None:
    """Refuse, before any training, a model whose settings rule out a student."""
    learner = Unwrapped.of(model).learner
    _check_settings(model)
    settings = params_of(learner) if hasattr(learner, "get_params") else {}
    if family_of(learner).parameters.active(settings, Role.REFIT):
        check_student_fitter(model, GENERAL, offset_parameter(fit_params) is not None)


def _check_settings(model: Model, *roles: Role) -> None:
    """Refuse a model, fitted or not, with a setting that blocks a student or has these roles."""
    for _, step in steps_of(Unwrapped.of(model).learner):
        parameters = family_of(step).parameters
        if names := parameters.active(params_of(step), Role.BLOCKS, *roles):
            known = parameters.main_names.keys() >= names.keys()
            raise NotDistillableError(
                f"A student of this {type(step).__name__} could not honour {format_list(names)}"
                + ("." if known else ", which seedwise does not know."),
                _REMEDY,
            )


def check_student_fitter(model: Model, fitter: StudentFitter, has_offset: bool) -> None:
    """Refuse a fitted model whose settings this student fitter would not preserve."""
    _check_settings(model, *fitter.blocked_by)
    learner = Unwrapped.of(model).learner
    if not fitter.refits:
        return
    if has_offset or not family_of(learner).objective(learner).predicts_target:
        lost = "offsets" if has_offset else "objective"
        raise NotDistillableError(
            f"This {type(learner).__name__} cannot be fitted to its members' predictions under its "
            f"own {lost}.",
            _REMEDY,
        )


def fit_parameter_findings(model: Model, fit_params: Mapping[str, Any]) -> list[Finding]:
    """Record any fit parameter that rules out a student, since a fitted model does not show it."""
    unwrapped = Unwrapped.of(model)
    parameters, offset = family_of(unwrapped.learner).parameters, offset_parameter(fit_params)
    # A student shares its member's preprocessing, so that may take any fit parameter.
    transforms = {name for w in unwrapped.wrappers for name, _ in getattr(w, "steps", [])[:-1]}
    names = []
    for name, value in fit_params.items():
        *path, last = name.split("__")
        if value is None or name == offset or last == "groups" or transforms.intersection(path):
            continue
        if parameters.fit_roles.get(last, Role.BLOCKS) is Role.BLOCKS:
            names.append(last)
        elif last == "callbacks":  # LightGBM's reset_parameter changes settings between rounds.
            resets = [name for call in value for name in getattr(call, "kwargs", ())]
            names += [name for name in resets if parameters.role(name) is not Role.IRRELEVANT]
    if not names:
        return []
    message = f"A student could not honour {format_list(names)}, which was passed to fit."
    advice = "If the model's constructor also takes it, give it there instead."
    return [Finding(BLOCKS_DISTILLATION, message, advice)]


def settings_to_unset(learner: Model) -> dict[str, Any]:
    """The arguments for ``set_params`` that unset class weights and early stopping at any depth."""
    nested = learner.get_params(deep=True) if hasattr(learner, "get_params") else {}
    steps = {"": learner} | {f"{name}__": step for name, step in nested.items()}
    return {
        prefix + name: value
        for prefix, step in steps.items()
        if hasattr(step, "get_params") and not isinstance(step, type)
        for name, value in family_of(step).parameters.removals(params_of(step)).items()
    }
