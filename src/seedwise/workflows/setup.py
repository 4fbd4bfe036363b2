"""From a table and the user's choices to rows and a recipe, for every command that trains."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from seedwise.core.decisions import Scoring
from seedwise.core.errors import InputError
from seedwise.core.order import ORDER_KEPT
from seedwise.core.results import Finding
from seedwise.display.options import option
from seedwise.io.runs import Run
from seedwise.io.tables.raw import RawTable
from seedwise.learners.common.native import NativeModel
from seedwise.learners.common.positions import needs_row_order
from seedwise.tabular.constraints import named_categories
from seedwise.tabular.dataset import ColumnRoles, Dataset, make_dataset
from seedwise.tabular.encoding import Encoding, known_levels
from seedwise.tabular.features import match_spellings
from seedwise.tabular.params import implies_regression
from seedwise.tabular.recipes import TableRecipe, make_recipe
from seedwise.workflows.early_stopping import stop_early
from seedwise.workflows.families import choose_family
from seedwise.workflows.inheritance import inherit_model, inherit_params, inherit_roles
from seedwise.workflows.native_runs import fitted_to, native_run
from seedwise.workflows.predict import check_loads


@dataclass(frozen=True)
class ModelRequest:
    """What the user said about the model. None leaves a choice to the anchor, or to seedwise."""

    family: str | None = None
    params: Mapping[str, Any] | None = None
    scoring: Scoring = Scoring()  # noqa: RUF009


@dataclass(frozen=True)
class TableProblem:
    """A table's rows and columns, with every choice that an anchor makes for the user.

    Attributes:
        anchor: The model in service. A booster's own file has been made into a run.
    """

    data: Dataset
    roles: ColumnRoles
    encoding: Encoding
    request: ModelRequest
    anchor: Run | None
    findings: list[Finding]


@dataclass(frozen=True)
class Setup:
    """A recipe, and the rows in the order in which it learns from them.

    Attributes:
        reason: Why its family was chosen, if seedwise chose it.
        stopped: The settings that early stopping chose.
    """

    recipe: TableRecipe
    data: Dataset
    reason: str | None
    stopped: dict[str, Any]
    findings: list[Finding]


def read_problem(
    table: RawTable, roles: ColumnRoles, request: ModelRequest, old: Run | NativeModel | None = None
) -> TableProblem:
    if old is None and request.params is not None and request.family is None:
        raise InputError("The settings name no model.", f"Name it with {option('model')}.")
    anchor, findings, known = None, list[Finding](), dict[str, list[Any]]()
    if isinstance(old, NativeModel):
        columns = None if old.native.names else make_dataset(table, roles).table_order
        anchor, findings = native_run(old, table, roles.target, columns)
        if roles.offset and table.match(roles.offset) in {*anchor.schema.order} - {*roles.keep}:
            raise InputError(
                f"The anchor has {roles.offset!r} as a column, and may not add it as an offset.",
                f"If it does both, also name it with {option('keep')}.",
            )
    elif (anchor := old) is not None:
        check_loads(anchor, table)
        table = match_spellings(table, known_levels(anchor.model))
    params = request.params or {}
    if anchor is not None:
        roles = inherit_roles(roles, anchor.schema, table)
        roles = replace(roles, text=[*roles.text, *named_categories(anchor.schema.params)])
    task = roles.task or ("regression" if implies_regression(params) else None)
    roles = replace(roles, task=task, text=[*roles.text, *named_categories(params)])
    data = make_dataset(table, roles, anchor)
    if anchor is not None:
        if isinstance(old, NativeModel):
            anchor, known, named = fitted_to(anchor, data)
            findings += named
        family, scoring = inherit_model(request.family, request.scoring, anchor.schema, data.task)
        inherited, kept = inherit_params(request.params, anchor.schema, family, scoring.positive)
        request, findings = ModelRequest(family, inherited, scoring), findings + kept
    encoding = Encoding.of(data.rows.X, data.columns, known)
    return TableProblem(data, roles, encoding, request, anchor, [*data.findings, *findings])


def set_up(problem: TableProblem, n_jobs: int | None) -> Setup:
    """Choose the family if none is named, and stop early if the settings ask for that."""
    request, anchor, ordered = problem.request, problem.anchor, problem.data.in_canonical_order()
    family, reason = request.family, None
    if family is None:
        family, reason = choose_family(ordered, problem.encoding, n_jobs)
    recipe = make_recipe(
        family, ordered, problem.encoding, request.params, request.scoring.positive
    )
    keeps_order = ordered.time is None and needs_row_order(recipe(0))
    data = problem.data if keeps_order else ordered
    earlier = anchor.schema.stopped if anchor and anchor.schema.model == family else {}
    recipe, stopped = stop_early(recipe, data, earlier)
    findings = [*problem.findings, *recipe.findings, *([ORDER_KEPT] if keeps_order else [])]
    return Setup(recipe, data, reason, stopped, findings)
