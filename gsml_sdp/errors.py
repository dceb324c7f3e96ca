"""The warnings that a solve can give."""


class ConvergenceWarning(UserWarning):
    """A solver stopped before its certified gap reached the tolerance."""


class ZeroMetricWarning(UserWarning):
    """The optimum is W = 0, under which all distances vanish."""
