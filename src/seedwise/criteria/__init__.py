"""Choose among models without held-out data, on both sides of the interpolation threshold.

A model *interpolates* when it fits its training rows exactly. Below that threshold, use the
Bayesian information criterion (BIC) or Akaike's (AIC). Above it, use the interpolating information
criterion (IIC). The leave-one-out (LOO) error and the evidence apply on both sides.

Each criterion takes ``(model, X, y)``, or ``features=`` or ``gram=`` with ``y=``, or the result of
``factorise``. The loss is the squared error. In the formulas there are n rows, m outputs and N = mn
targets Y, and G is the Gram matrix of the training rows.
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
