"""Pools, distillation and weight averaging for any PyTorch module."""

import seedwise.nets  # noqa: F401 (Says how to install PyTorch, if it is missing.)
from seedwise.learners.network.estimators import Classifier, Regressor
from seedwise.torch.distilling import distill
from seedwise.torch.ensembles import ensemble
from seedwise.torch.pools import pool
from seedwise.torch.running import SWA, SWAD
from seedwise.torch.soups import soup
from seedwise.torch.training import train

__all__ = ["SWA", "SWAD", "Classifier", "Regressor", "distill", "ensemble", "pool", "soup", "train"]
