"""scikit-learn estimators with hmmlearn's interface: ``from markovx import estimators as hmm``.

They need the ``sklearn`` extra.
"""

from markovx.estimators.discrete import CategoricalHMM, MultinomialHMM, PoissonHMM
from markovx.estimators.gaussian import GaussianHMM
from markovx.estimators.mixture import GMMHMM
from markovx.estimators.monitor import ConvergenceMonitor

__all__ = [
    "GMMHMM",
    "CategoricalHMM",
    "ConvergenceMonitor",
    "GaussianHMM",
    "MultinomialHMM",
    "PoissonHMM",
]
