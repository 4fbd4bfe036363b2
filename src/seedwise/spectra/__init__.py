"""Judge checkpoints from their weights alone, by the eigenvalues of each layer."""

from seedwise.spectra.analysis import analyze
from seedwise.spectra.ranking import rank

__all__ = ["analyze", "rank"]
