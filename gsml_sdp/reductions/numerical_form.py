"""Each model as comparisons, a loss and a regulariser, in the user's own coordinates."""

import numpy as np

from gsml_sdp import models
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import AllImpostors, Data, Pairs, Triplets
from gsml_sdp.models.formulation import L_or_identity
from gsml_sdp.models.rca import chunklet_covariance
from gsml_sdp.reductions.singular import varies_unpenalised
from gsml_solvers.core.problem import Certifiable, Problem, Threshold
from gsml_solvers.linalg.psd import whiten
from gsml_solvers.losses import LOSSES, Hinge, NegativeRoot
from gsml_solvers.operators.impostors import ImpostorProblem
from gsml_solvers.operators.listed import Listed, Pooled, centred
from gsml_solvers.regularisers import Entrywise, Frobenius, Trace
from gsml_solvers.special import RankingProblem, VolumeProblem, XingProblem


def numerical_form(model: models.Model, data: Data) -> Certifiable:
    _check_arguments(model, data)
    match model:
        case models.LMNNModel():
            return numerical_form(model.as_gsml(data), data)
        case models.GSMLModel(gamma, L):
            L = None if L is None else L_or_identity(L, data.X.shape[1])
            implicit = _implicit(data, Trace(gamma, L))
            return implicit or Problem(_triplets(model, data), Hinge(), Trace(gamma, L))
        case models.DRankingModel(gamma):
            return Problem(_triplets(model, data), Hinge(), Trace(gamma))
        case models.SMLModel(gamma):
            return Problem(_triplets(model, data), Hinge(), Entrywise(gamma))
        case models.PairwiseSVMModel(gamma, psd):
            return Problem(_pairs(model, data), Hinge(), Frobenius(gamma, psd), Threshold.FREE)
        case models.PairMarginModel(gamma, loss):
            return Problem(_pairs(model, data), LOSSES[loss], Trace(gamma), Threshold.AT_LEAST_ONE)
        case models.XingModel():
            return _xing(model, data.to_pairs())
        case models.RCAModel():
            return _rca(model, data)
        case models.LinearDRankingModel(gamma):
            _, near, far = model._triplets(data).indices.T
            features = model.features(data)
            return RankingProblem(features[near] - features[far], gamma)
    raise TypeError(
        f"no certificate is known for {type(model).__name__}; "
        "solve it by hand with model.formulate(data).problem.solve()"
    )


def _check_arguments(model: models.Model, data: Data) -> None:
    if not isinstance(model, models.Model):
        raise TypeError(f"model must be a model such as GSMLModel(gamma=1.0), not {model!r}")
    if not isinstance(data, Triplets | Pairs | AllImpostors):
        raise TypeError(
            f"data must be Triplets or Pairs, not {type(data).__name__}; "
            "from labels, make them with Triplets.random(X, y) or Triplets.nearest(X, y)"
        )
    # The certificate belongs to the built-in program, and would say nothing true of another.
    if not type(model).formulate.__module__.startswith(models.__name__):
        raise TypeError(
            f"{type(model).__name__} has a program of its own, for which no certificate is known; "
            "solve it by hand with model.formulate(data).problem.solve()"
        )


def _implicit(data: Data, trace: Trace) -> ImpostorProblem | None:
    """Leave the triplets unlisted, unless a singular L calls for a look at each of them."""
    if not isinstance(data, AllImpostors):
        return None
    problem = ImpostorProblem(centred(data.X), data.targets, data.classes, trace)
    if trace.L is None or not varies_unpenalised(problem.star().comparisons, trace.L):
        return problem
    if len(data) > 5_000_000:
        raise ValueError(
            "L is singular along a direction in which the points vary, and there are too many "
            "triplets to list; add a small ridge, as in LMNNModel(gamma, ridge=1e-6)"
        )
    return None


def _triplets(model: models.Model, data: Data) -> Listed:
    triplets = model._triplets(data)
    return Listed.of_triplets(triplets.X, triplets.indices)


def _pairs(model: models.Model, data: Data) -> Listed:
    pairs = data.to_pairs()
    if abs(pairs.labels.sum()) == len(pairs):
        kind = "similar" if pairs.labels[0] > 0 else "dissimilar"
        raise ValueError(
            f"{type(model).__name__} needs both similar and dissimilar pairs, "
            f"but all {len(pairs)} are {kind}"
        )
    return Listed.of_pairs(pairs.X, pairs.indices, pairs.labels.astype(float))


def _xing(model: models.XingModel, pairs: Pairs) -> XingProblem:
    similar = pairs.indices[pairs.labels > 0]
    cost = _scatter(pairs.X, similar) + model.gamma * L_or_identity(model.L, pairs.X.shape[1])
    kind = Pooled if model.form == "squared" else Listed
    dissimilar = pairs.indices[pairs.labels < 0]
    identity = np.unique(pairs.X + 0.0, axis=0, return_inverse=True)[1].ravel()
    dissimilar = dissimilar[identity[dissimilar[:, 0]] != identity[dissimilar[:, 1]]]
    if not len(dissimilar):
        raise ValueError("XingModel needs a dissimilar pair of two different points")
    comparisons = kind.of_triplets(pairs.X, dissimilar[:, [0, 0, 1]])
    loss = Hinge() if model.form == "squared" else NegativeRoot()
    return XingProblem(comparisons, loss, Trace(1.0, cost))


def _scatter(X: Array, pairs: np.ndarray) -> Array:
    """The sum of uu' over the pairs, by blocks: exactly PSD, in bounded memory."""
    total = np.zeros((X.shape[1], X.shape[1]))
    for start in range(0, len(pairs), 4096):
        first, second = pairs[start : start + 4096].T
        differences = X[first] - X[second]
        total += differences.T @ differences
    return total


def _rca(model: models.RCAModel, data: Data) -> VolumeProblem:
    cost = chunklet_covariance(data) + model.gamma * L_or_identity(model.L, data.X.shape[1])
    if whiten(cost)[1].size:
        raise ValueError(
            "RCAModel has no optimum: the chunklet covariance plus gamma L is singular, so W can "
            "grow at no cost; use a larger gamma, with a positive definite L"
        )
    return VolumeProblem(cost)
