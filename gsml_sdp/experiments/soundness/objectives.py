"""Each model's objective at a returned point, in exact arithmetic, written from its definition.

The point is W = C'C for the result's components C. Where W need not be PSD, or its entries are
constrained, it is W itself.
"""

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsml_sdp import Result, models
from gsml_sdp.checks import Array, Indices
from gsml_sdp.comparisons import Pairs, Triplets
from gsml_sdp.experiments.soundness.exact import Exact, exp, log, root, softplus

ZERO = Fraction(0)
# A squared length this much smaller than its like may be taken for zero in a refusal.
_NEGLIGIBLE = Fraction(1, 2**80)


class Value(NamedTuple):
    """`violation` is the share by which the point misses its constraints.

    Where a multiple of the point meets them, `objective` is taken there, so it is never under
    the optimum.
    """

    objective: Fraction
    violation: Fraction = ZERO


LOSSES: dict[str, Callable[[Fraction], Fraction]] = {
    "hinge": lambda m: max(1 - m, ZERO),
    "squared_hinge": lambda m: max(1 - m, ZERO) ** 2 / 2,
    "exponential": lambda m: exp(-m),
    "logistic": lambda m: softplus(-m),
}


def gsml(model: models.GSMLModel, data: Triplets, result: Result) -> Value:
    W = _factored(result)
    return Value(_triplet_loss(data, W) + _penalty(model.gamma, model.L, data).inner(W))


def d_ranking(model: models.DRankingModel, data: Triplets, result: Result) -> Value:
    """A result without a `relaxation` is that relaxation, and may have any rank."""
    too_many = result.relaxation is not None and len(result.components) > 1
    return Value(gsml(models.GSMLModel(model.gamma), data, result).objective, Fraction(too_many))


def lmnn(model: models.LMNNModel, data: Triplets, result: Result) -> Value:
    W = _factored(result)
    targets = _differences(data.X, np.unique(data.indices[:, :2], axis=0))
    pull = targets.gram().inner(W) / len(targets.numerators)
    ridge = _penalty(model.ridge, None, data).inner(W)
    return Value(_triplet_loss(data, W) + Fraction(model.gamma) * (pull + ridge))


def sml(model: models.SMLModel, data: Triplets, result: Result) -> Value:
    W = Exact.of(result.W)
    entries = W.fractions()
    norms = np.abs(entries).sum(axis=1)
    excess = [1 - 2 * entries[m, m] / norm for m, norm in enumerate(norms) if norm]
    objective = _triplet_loss(data, W) + Fraction(model.gamma) * norms.sum()
    return Value(objective, max([ZERO, *excess]))


def composed(
    penalty: Callable[[Exact], Fraction], model: models.MetricModel, data: Triplets, result: Result
) -> Value:
    W = _factored(result) if model.cone == "psd" else Exact.of(result.W)
    outside = model.cone == "diagonal" and (np.abs(result.W) != np.diag(np.diag(result.W))).any()
    return Value(
        _triplet_loss(data, W) + Fraction(model.gamma) * penalty(W), Fraction(int(outside))
    )


def row_norms(W: Exact) -> Fraction:
    return sum(map(root, W.row_inners(W)), ZERO)


def trace(W: Exact) -> Fraction:
    return W.fractions().trace()


def burg(W: Exact) -> Fraction:
    return trace(W) - log(W.psd_determinant() or ZERO) - len(W.numerators)


def linear_d_ranking(model: models.LinearDRankingModel, data: Triplets, result: Result) -> Value:
    """With a kernel, the features are taken as given; only the twin can tell if they are wrong."""
    v = Exact.of(ranking_row(result)[0])
    margins = (_differences(model.features(data), data.indices[:, 1:]) @ v).fractions()
    objective = _total("hinge", margins) + Fraction(model.gamma) * v.inner(v)
    return Value(objective, Fraction(len(result.components) > 1))


def ranking_row(result: Result) -> Array:
    """v, of shape (1, D). The components are that one row, or none for v = 0."""
    return result.components.sum(axis=0, keepdims=True)


def pairwise_svm(model: models.PairwiseSVMModel, data: Pairs, result: Result) -> Value:
    W = _factored(result) if model.psd else Exact.of(result.W)
    loss = _total("hinge", _pair_margins(data, W, _threshold(result)))
    return Value(loss + Fraction(model.gamma) * W.inner(W))


def pair_margin(model: models.PairMarginModel, data: Pairs, result: Result) -> Value:
    W, threshold = _factored(result), _threshold(result)
    loss = _total(model.loss, _pair_margins(data, W, threshold))
    return Value(loss + _penalty(model.gamma, None, data).inner(W), max(1 - threshold, ZERO))


def xing(model: models.XingModel, data: Pairs, result: Result) -> Value:
    W = _factored(result)
    distances = _distances(data.X, data.indices, W)
    cost = sum(distances[data.labels > 0], _penalty(model.gamma, model.L, data).inner(W))
    apart = distances[data.labels < 0]
    size = sum(apart, ZERO) if model.form == "squared" else sum(map(root, apart), ZERO) ** 2
    return _scaled_to_one(cost, size)


def rca(model: models.RCAModel, data: Pairs, result: Result) -> Value:
    W = _factored(result)
    size = root(W.psd_determinant() or ZERO, data.X.shape[1])
    return _scaled_to_one(_rca_cost(model, data).inner(W), size)


def xing_is_degenerate(model: models.XingModel, data: Pairs) -> bool:
    """Whether some direction parts the dissimilar pairs at no cost."""
    similar, dissimilar = (
        _differences(data.X, data.indices[data.labels == label]).gram() for label in (1, -1)
    )
    cost = similar + _penalty(model.gamma, model.L, data)
    return (cost - dissimilar.times(_NEGLIGIBLE)).psd_determinant() is None


def rca_is_degenerate(model: models.RCAModel, data: Pairs) -> bool:
    """Whether C + gamma L is singular, with each feature in its own unit."""
    cost = _rca_cost(model, data)
    diagonal = Exact(np.diag(np.diag(cost.numerators)), cost.denominator)
    return not (cost - diagonal.times(_NEGLIGIBLE)).psd_determinant()


def _rca_cost(model: models.RCAModel, data: Pairs) -> Exact:
    chunklet = np.arange(len(data.X))
    for i, j in data.indices[data.labels > 0]:
        chunklet[chunklet == chunklet[i]] = chunklet[j]
    groups = [np.flatnonzero(chunklet == name) for name in np.unique(chunklet)]
    groups = [members for members in groups if len(members) > 1]
    cost, count = _penalty(model.gamma, model.L, data), sum(map(len, groups))
    for members in groups:
        # The scatter of n points about their mean is that of their differences, over n.
        pairs = members[np.column_stack(np.triu_indices(len(members), 1))]
        cost += _differences(data.X, pairs).gram().times(Fraction(1, len(members) * count))
    return cost


def _scaled_to_one(cost: Fraction, size: Fraction) -> Value:
    """For the constraint size >= 1, where both cost and size grow in proportion to W."""
    return Value(cost / size if 0 < size < 1 else cost, max(1 - size, ZERO))


def _factored(result: Result) -> Exact:
    return Exact.of(result.components).gram()


def _threshold(result: Result) -> Fraction:
    assert result.threshold is not None
    return Fraction(result.threshold)


def _penalty(weight: float, L: Array | None, data: Triplets | Pairs) -> Exact:
    return Exact.of(np.eye(data.X.shape[1]) if L is None else L).times(Fraction(weight))


def _differences(X: Array, pairs: Indices) -> Exact:
    points = Exact.of(X)
    return points[pairs[:, 0]] - points[pairs[:, 1]]


def _distances(X: Array, pairs: Indices, W: Exact) -> NDArray[Any]:
    u = _differences(X, pairs)
    return (u @ W).row_inners(u)


def _triplet_loss(data: Triplets, W: Exact) -> Fraction:
    near, far = (_distances(data.X, data.indices[:, [0, side]], W) for side in (1, 2))
    return _total("hinge", far - near)


def _pair_margins(data: Pairs, W: Exact, threshold: Fraction) -> NDArray[Any]:
    return data.labels.astype(object) * (threshold - _distances(data.X, data.indices, W))


def _total(loss: str, margins: Iterable[Fraction]) -> Fraction:
    return sum(map(LOSSES[loss], margins), ZERO)
