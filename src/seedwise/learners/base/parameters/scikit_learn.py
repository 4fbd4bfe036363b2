"""The settings that concern a student, for scikit-learn and any library without its own list.

Such a student is a copy of a member or is refitted by its library, so it keeps all other settings.
"""

from seedwise.learners.base.parameters import Parameters, Role

_SETTINGS = {
    Role.LEAF_SIZE: "min_samples_leaf min_samples_split min_weight_fraction_leaf",
    Role.REMOVED: """
        class_weight class_weights auto_class_weights scale_pos_weight is_unbalance priors
        class_prior early_stopping_rounds
    """,
}
_FIT = {
    Role.IRRELEVANT: """
        sample_weight groups verbose check_input monitor coef_init intercept_init X_val y_val
        sample_weight_val eval_set
    """
}
_NEUTRAL = {
    "min_samples_leaf": 1,
    "min_samples_split": 2,
    "min_weight_fraction_leaf": 0,
    "scale_pos_weight": 1,
    "is_unbalance": False,
}

PARAMETERS = Parameters(_SETTINGS, _FIT, _NEUTRAL, unlisted=Role.MODEL)
HISTOGRAM_BOOSTING = Parameters(_SETTINGS, _FIT, {"min_samples_leaf": {1, 20}}, unlisted=Role.MODEL)
