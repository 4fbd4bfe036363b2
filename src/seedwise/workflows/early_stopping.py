"""Stop early once, on the hold-out, and then give every fit that number of rounds.

If each fit stopped by itself, the number of trees would be one more source of noise, and the saved
model would have to give up rows for validation.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from seedwise.core.results import Finding
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.registry import family_of
from seedwise.tabular.dataset import Dataset
from seedwise.tabular.recipes import TableRecipe
from seedwise.training.fitting import member_errors
from seedwise.training.members import plan_members

_NEAR = 1.5  # The best round is noisy, so an anchor's number is kept within this factor of it.
_SEED = 0  # As in cross-validation, the user's seed does not change what is chosen.


def stop_early(
    recipe: TableRecipe, data: Dataset, earlier: Mapping[str, Any]
) -> tuple[TableRecipe, dict[str, Any]]:
    """The recipe without early stopping, and the settings that take its place.

    ``earlier`` has those of the anchor.
    """
    member = plan_members(recipe, 1, _SEED)[0]
    parts = Unwrapped.of(member.model)
    family, own = family_of(parts.learner), parts.learner.get_params()
    if (stopping := family.early_stopping) is None or not (off := stopping.off(own)):
        return recipe, {}
    train, validation = data.train, data.holdout
    if data.is_classification:
        classes = np.unique(train.y)
        validation = validation.take(np.isin(validation.y, classes))
        # XGBoost takes only numbered classes, and LightGBM does not number those for validation.
        train, validation = (replace(s, y=classes.searchsorted(s.y)) for s in (train, validation))
        for name in (n for n in own if n.startswith("class_weight") and isinstance(own[n], dict)):
            numbered = {
                code: own[name].get(label, 1) for code, label in enumerate(classes.tolist())
            }
            parts.learner.set_params(**{name: numbered})
    with member_errors(member):
        for wrapper in parts.wrappers:
            if len(getattr(wrapper, "steps", ())) > 1:
                head = wrapper[:-1]
                train = replace(train, X=head.fit_transform(train.X, train.y))
                validation = replace(validation, X=head.transform(validation.X))
        found = stopping.find(parts.learner, train, validation)
    best, kept = found[stopping.rounds], earlier.get(stopping.rounds)
    limit = family.parameters.by_main_name(own).get(stopping.rounds)
    message = f"Early stopping on the hold-out chose {best:,} rounds"
    advice = "Every fit has that many."
    if kept is not None and best / _NEAR <= kept <= min(best * _NEAR, limit or np.inf):
        found |= earlier
        message += f", and the anchor's {kept:,} were kept" if kept != best else ""
    if best == limit:
        advice = "That is all that the settings allow, so more might score better."
    finding = Finding("early_stopping", f"{message}.", advice)
    settings = off | family.parameters.under_given_names(own, found)
    return replace(recipe.with_settings(settings), findings=(*recipe.findings, finding)), found
