"""What a hidden state emits: the families of distributions, and the base for your own."""

from markovx._core.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "Bernoulli": ".bernoulli",
        "Categorical": ".categorical",
        "Emissions": ".base",
        "Gaussian": ".gaussian",
        "GaussianMixture": ".mixture",
        "Independent": ".independent",
        "LogScores": ".scores",
        "Multinomial": ".multinomial",
        "Poisson": ".poisson",
        "Suffixes": ".suffixes",
    },
)
