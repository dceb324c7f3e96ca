"""The solves of one fit: their shared options, and the best point so far."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.sparse import eye_array, issparse
from sklearn.utils.extmath import randomized_svd

from gsml_sdp import stages
from gsml_sdp.checks import Array, Points
from gsml_sdp.errors import ConvergenceWarning, ZeroMetricWarning, quietly
from gsml_sdp.estimators.columns import total_variance
from gsml_sdp.estimators.inputs import Labelled, Supervision
from gsml_solvers.core.interrupts import uninterrupted
from gsml_solvers.threads import one_at_a_time

if TYPE_CHECKING:
    from gsml_sdp.models import Model
    from gsml_sdp.result import Result

ROUGH_TOL = 2e-2  # enough to tell who a point's neighbours are
WIDE = 2048  # features, beyond which the Euclidean distance is not held as a matrix


class Solved(NamedTuple):
    """`factor` is the metric to keep, where that is not the result's components."""

    model: Model
    data: Any
    result: Result
    factor: Points | None = None


@dataclass
class Solves:
    """`options` are those of `solve`. `best` is what Ctrl-C would leave."""

    options: dict[str, Any]
    own_gamma: float | None = None  # with one, W = 0 is what the user asked for
    best: Solved | None = field(default=None, init=False)

    @classmethod
    def of(cls, estimator: Any) -> Solves:
        names = ("solver", "tol", "max_iter", "time_limit", "memory_limit")
        options = {name: getattr(estimator, name) for name in names}
        options["progress"] = bool(estimator.verbose) or stages.progress()
        gamma: Any = getattr(estimator, "gamma", getattr(estimator, "beta", "auto"))
        return cls(options, None if gamma == "auto" else gamma)

    def solve(self, model: Model, data: Any, *, rough: bool = False, **more: Any) -> Solved:
        """A rough solve is only a step on the way, so it gives no warning."""
        from gsml_sdp.solving.stopping import solve, stop_if_interrupted

        options = (self.rough_options if rough else self.options) | more
        zero_is_mended = rough or self.own_gamma is None
        unsaid = [ConvergenceWarning] * rough + [ZeroMetricWarning] * zero_is_mended
        stages.stage(f"solving to a gap of {options['tol']:g}")
        with uninterrupted(), quietly(*unsaid):
            solved, best = Solved(model, data, solve(model, data, **options)), self.best
            # Objectives compare only within one problem.
            if not best or (
                best.model is model and solved.result.objective <= best.result.objective
            ):
                self.best = solved
        stop_if_interrupted(solved.result)
        return solved

    @property
    def rough_options(self) -> dict[str, Any]:
        return self.options | {"tol": max(self.options["tol"], ROUGH_TOL)}

    def with_gamma(self, model: Any, data: Any, share: float) -> Any:
        """`model` at the user's gamma, or else at this share of its `gamma_max`."""
        own = self.own_gamma
        return replace(model, gamma=share * self.gamma_max(model, data) if own is None else own)

    @uninterrupted()  # a compiled loop would turn Ctrl-C into a SystemError
    def gamma_max(self, model: Model, data: Any) -> float:
        """Where it is zero, W = 0 at every gamma and any will do."""
        from gsml_sdp.solving.gamma_max import gamma_max

        return gamma_max(model, data, memory_limit=self.options["memory_limit"]) or 1.0


def load_solvers() -> None:
    """Import CVXPY and Numba, in one thread and before any clock starts.

    A loaded model needs neither, so this package imports what uses them only inside functions.
    """
    with uninterrupted(), one_at_a_time:
        import_module("gsml_sdp.solving.stopping")
        import_module("gsml_sdp.comparisons.scan")


def keeps_every_direction(model: Model) -> bool:
    """If so, W is largest where the points vary least, and its order is no guide to a cut."""
    from gsml_sdp import models
    from gsml_sdp.parts import LogDet

    if isinstance(model, models.MetricModel):
        barrier = any(isinstance(term, LogDet) for _, term in model.penalty.terms())
        return barrier or model.floor is not None
    return isinstance(
        model, models.ITMLModel | models.LSMLModel | models.SDMLModel | models.RCAModel
    )


def by_spread(factor: Array, given: Supervision) -> Array:
    """The same metric, with first the directions in which it spreads the points the most.

    Where it whitens the classes, as RCA does, these are Fisher's discriminants.
    """
    weights = given.weights if isinstance(given, Labelled) else None
    spread = np.atleast_2d(np.cov(given.X @ factor.T, rowvar=False, aweights=weights))
    turned = np.linalg.eigh(spread)[1].T[::-1] @ factor
    return turned * np.sign(turned[np.arange(len(turned)), np.abs(turned).argmax(axis=1)])[:, None]


def plain_factor(X: Points, count: int | None = None) -> Points:
    """The Euclidean distance with a total variance of one, or its `count` leading directions."""
    size, width = total_variance(X) ** -0.5, X.shape[1]
    if count is None:
        return size * (eye_array(width, format="csr") if width > WIDE else np.eye(width))
    X = X if issparse(X) else X - X.mean(axis=0)
    with one_at_a_time:
        return size * randomized_svd(X, min(count, *X.shape), n_iter=2, random_state=0)[2]
