"""Assemble fitted members into a plain scikit-learn model that averages them."""

from collections.abc import Mapping

import numpy as np
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import Bunch

from seedwise.core.errors import InputError
from seedwise.core.types import Kind, Model
from seedwise.learners.base.cloning import clone_unfitted


def check_averageable(kind: Kind) -> None:
    if kind not in ("probabilities", "values"):
        cause = "An ensemble averages class probabilities or values, and this model gives neither."
        raise InputError(cause, "Choose another strategy.")


def build_voting_model(members: Mapping[str, Model], kind: Kind) -> Model:
    """A fitted ``VotingClassifier`` or ``VotingRegressor`` of the members.

    Members that never saw a rare class are left out, since their columns differ from the others'.

    The documented fitted attributes are set directly. Fitting a vote of ``FrozenEstimator``s would
    predict the same, but a clone of that could never be retrained, and it would hide the members.
    """
    check_averageable(kind)
    classes = max((getattr(model, "classes_", ()) for model in members.values()), key=len)
    if kind == "probabilities":
        members = {name: m for name, m in members.items() if np.array_equal(m.classes_, classes)}
    recipes = [(name, clone_unfitted(model)) for name, model in members.items()]
    if kind == "values":
        vote = VotingRegressor(recipes)
    else:
        vote = VotingClassifier(recipes, voting="soft")
        vote.le_ = LabelEncoder().fit(classes)
        vote.classes_ = vote.le_.classes_
    vote.estimators_, vote.named_estimators_ = list(members.values()), Bunch(**members)
    if hasattr(first := vote.estimators_[0], "feature_names_in_"):
        vote.feature_names_in_ = first.feature_names_in_
    return vote
