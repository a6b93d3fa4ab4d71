"""Fast, exact Markov models. Use as ``import markovx as mx``."""

from markovx._core.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "ConvergenceWarning": "._core.errors",
        "DataError": "._core.errors",
        "Decoding": ".hmm.results",
        "Fit": "._core.fit",
        "FormatError": "._core.errors",
        "HMM": ".hmm.model",
        "InhomogeneousChain": ".chain.inhomogeneous",
        "Ising": ".mrf.ising",
        "MDP": ".mdp.model",
        "MarkovChain": ".chain.model",
        "MatchedAccuracy": ".hmm.accuracy",
        "ModelError": "._core.errors",
        "NGram": ".chain.ngram",
        "Potts": ".mrf.potts",
        "Run": ".mrf.run",
        "Sequences": "._core.sequences",
        "Stream": ".hmm.stream",
        "bit_error_rate": ".hmm.accuracy",
        "build_info": "._core.options",
        "emissions": ".emissions",
        "examples": ".examples",
        "load": ".io.files",
        "matched_accuracy": ".hmm.accuracy",
        "options": "._core.options",
        "order_test": ".chain.order",
        "pagerank": ".chain.pagerank",
        "reference": ".reference",
        "save": ".io.files",
    },
)
