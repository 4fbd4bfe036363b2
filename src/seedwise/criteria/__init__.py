"""Choose among models without held-out data, on both sides of the interpolation threshold.

Each criterion takes ``(model, X, y)``, or ``features=`` or ``gram=`` with ``y=``, or what
``factorise`` made of any of those. A model is a scikit-learn linear or kernel model, a transformer,
a kernel, or a PyTorch module.
"""

from seedwise.criteria.calls import (
    aic,
    bic,
    evidence,
    factorise,
    iic,
    interpolate,
    loo,
    pac_bayes,
    predictive_variance,
    tangent_kernel,
)
from seedwise.criteria.ranking import rank

__all__ = [
    "aic",
    "bic",
    "evidence",
    "factorise",
    "iic",
    "interpolate",
    "loo",
    "pac_bayes",
    "predictive_variance",
    "rank",
    "tangent_kernel",
]
