"""The errors and warnings that users catch. Each message gives a place, a value and a remedy."""


class ModelError(ValueError):
    """A model's parameters are invalid, or the model has no answer to the question asked."""

    __module__ = "markovx"


class DataError(ValueError):
    """The data is malformed, or does not suit the model."""

    __module__ = "markovx"


class FormatError(ValueError):
    """A file breaks the rules of its format."""

    __module__ = "markovx"


class ConvergenceWarning(UserWarning):
    """A solver or a fit stopped before it reached its tolerance."""

    __module__ = "markovx"
