from . import criteria as criteria
from . import landscape as landscape
from . import spectra as spectra
from . import torch as torch
from .core.errors import InputError as InputError
from .core.order import canonical_order as canonical_order
from .core.pool import Pool as Pool
from .experiments.audit import audit as audit
from .experiments.sources import sources as sources
from .io.predictions.read import read as read
from .measure.compare import compare as compare
from .measure.ensembles.gain import ensemble_gain as ensemble_gain
from .measure.flips import flips as flips
from .measure.stability import stability as stability
from .ship.distillation.distill import distill as distill
from .ship.ensembles.combine import combine as combine
from .ship.estimators import StableClassifier as StableClassifier
from .ship.estimators import StableRegressor as StableRegressor
from .ship.selection.select import select as select
from .training.train import train as train
from .workflows.report import report as report

__version__: str
