"""Each model's objective at a returned point, in exact arithmetic, written from its definition.

A function takes the comparisons, the result, and the settings that the model was made from. On
the PSD cone the point is W = C'C for the result's components C. On any other it is W itself.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq
from scipy import sparse

from gsml_sdp import Pairs, Result, models
from gsml_sdp.checks import Array
from gsml_sdp.experiments.soundness.exact import exp, log, root, softplus
from gsml_sdp.validation.proof.rational import (
    Rationals,
    determinant,
    exact,
    gram,
    inverse,
    is_psd,
    number,
)

ZERO, ONE = fmpq(0), fmpq(1)
ROUNDING = fmpq(1, 10**9)  # the share by which a bound or a constraint may be missed
# A squared length this much smaller than its like may be taken for zero in a refusal.
_NEGLIGIBLE, _LAST_BITS = fmpq(1, 2**80), 2.0**-45


class Value(NamedTuple):
    """`violation` is the share by which the point misses its constraints."""

    objective: fmpq
    violation: fmpq = ZERO


LOSSES: dict[str, Callable[[fmpq], fmpq]] = {
    "hinge": lambda m: max(1 - m, ZERO),
    "squared_hinge": lambda m: max(1 - m, ZERO) ** 2 / 2,
    "exponential": lambda m: exp(-m),
    "logistic": lambda m: softplus(-m),
    "absolute": lambda m: abs(1 - m),
}
PENALTIES: dict[str, Callable[[Rationals, Any, Any], fmpq]] = {  # of W, L and the prior
    "trace": lambda W, L, prior: (_or_identity(L, len(W)) * W).sum(),
    "frobenius": lambda W, L, prior: ((W if prior is None else W - exact(prior)) ** 2).sum(),
    "log det": lambda W, L, prior: _burg(W, prior),
    "group sparse": lambda W, L, prior: sum(map(root, (W**2).sum(axis=1)), ZERO),
    "l1": lambda W, L, prior: np.abs(W).sum(),
    "off-diagonal": lambda W, L, prior: np.abs(W - _diagonal(W)).sum(),
    "length": lambda W, L, prior: root((W**2).sum()),
}


def composed(
    data: Any,
    result: Result,
    gamma: float,
    loss: str = "hinge",
    terms: Mapping[str, float] | None = None,
    L: Array | None = None,
    prior: Array | None = None,
    cone: str = "psd",
    floor: Any = None,
    limits: Any = (),
    free_threshold: bool = False,
) -> Value:
    """`terms` has the weight of each penalty, and is by default the trace alone."""
    base = exact(floor if np.ndim(floor) else (floor or 0.0) * np.eye(len(result.W)))
    if cone != "psd":
        W = exact(result.W)
    elif isinstance(floor, float):
        W = _unless_sparse(base + gram(exact(result.components_above_floor)), result)
    else:
        W = _factored(result)
    penalty = sum(
        number(weight) * PENALTIES[name](W - base, L, prior)
        for name, weight in (terms or {"trace": 1.0}).items()
    )
    violations = [_outside(cone, W - base, W), *(_excess(C, c, W) for C, c in limits)]
    if result.threshold is not None and not free_threshold:
        violations.append(1 - number(result.threshold))
    return Value(_loss(loss, data, W, result) + number(gamma) * penalty, max(ZERO, *violations))


def matrix_free(data: Any, result: Result, gamma: float, loss: str, floor: float) -> Value:
    """The result may have more features than `data`, whose points are zero in those."""
    C = exact(result.components_above_floor if floor else result.components)
    W = gram(C[:, : data.X.shape[1]]) + exact(floor * np.eye(data.X.shape[1]))
    violation = ZERO if result.threshold is None else max(1 - number(result.threshold), ZERO)
    return Value(_loss(loss, data, W, result) + number(gamma) * (C**2).sum(), violation)


def d_ranking(data: Any, result: Result, gamma: float) -> Value:
    """A result without a `relaxation` is that relaxation, and may have any rank."""
    too_many = result.relaxation is not None and len(result.components) > 1
    return Value(composed(data, result, gamma).objective, number(too_many))


def lmnn(data: Any, result: Result, gamma: float, ridge: float = 0.0) -> Value:
    W = _factored(result)
    targets = _distances(data.X, np.unique(data.indices[:, :2], axis=0), W)
    penalty = targets.sum() / len(targets) + number(ridge) * W.trace()
    return Value(_loss("hinge", data, W, result) + number(gamma) * penalty)


def linear_d_ranking(data: Any, result: Result, gamma: float, **kernel: Any) -> Value:
    """With a kernel, the features are taken as given; only the twin can tell if they are wrong."""
    X = models.LinearDRankingModel(gamma, **kernel).features(data)
    v = exact(result.components.sum(axis=0))  # of one row, or of none for v = 0
    near, far = (_differences(X, side) @ v for side in _sides(data))
    objective = _total("hinge", data, far - near) + number(gamma) * (v @ v)
    return Value(objective, number(len(result.components) > 1))


def itml(data: Pairs, result: Result, gamma: float, bounds: Any, prior: Any = None) -> Value:
    W, (upper, lower) = _factored(result), exact(bounds)
    d = _distances(data.X, data.indices, W)
    ratios = [
        max(ONE, x / upper) if label > 0 else min(ONE, x / lower)
        for x, label in zip(d, data.labels, strict=True)
    ]
    weights = exact(data.weights * data.differences().any(axis=1))
    return Value(weights @ [r - log(r) - 1 for r in ratios] + number(gamma) * _burg(W, prior))


def lsml(data: Any, result: Result, gamma: float, prior: Any = None) -> Value:
    W = _factored(result)
    near, far = (map(root, _distances(data.X, side, W)) for side in _sides(data))
    losses = [max(p - q, ZERO) ** 2 for p, q in zip(near, far, strict=True)]
    return Value(exact(data.weights) @ losses + number(gamma) * _burg(W, prior))


def sdml(data: Pairs, result: Result, gamma: float, balance: float, prior: Array) -> Value:
    W = _factored(result)
    pairs = exact(data.weights * data.labels) @ _distances(data.X, data.indices, W)
    linear = (inverse(exact(prior)) * W).sum() + number(balance) * pairs
    return Value(linear - _log_det(W) + number(gamma) * np.abs(W - _diagonal(W)).sum())


def scml(data: Any, result: Result, gamma: float, basis: Array) -> Value:
    v = exact(models.SCMLModel(gamma, basis).weights_of(data, result))
    W = exact(basis.T) * v @ exact(basis)
    return Value(_loss("hinge", data, W, result) + number(gamma) * v.sum(), number(v.min() < 0))


def xing(
    data: Pairs, result: Result, gamma: float, form: str, L: Any = None, diagonal: bool = False
) -> Value:
    W, weights, near = _factored(result), exact(data.weights), data.labels > 0
    d = _distances(data.X, data.indices, W)
    cost = weights[near] @ d[near] + number(gamma) * (_or_identity(L, len(W)) * W).sum()
    apart = (weights * [x if form == "squared" else root(x) for x in d])[~near].sum()
    outside = _outside("diagonal", W, W) if diagonal else ZERO
    return _scaled_to_one(cost, apart if form == "squared" else apart**2, outside)


def rca(data: Pairs, result: Result, gamma: float, L: Any = None) -> Value:
    W = _factored(result)
    size = root(determinant(W), len(W)) if is_psd(W) else ZERO
    return _scaled_to_one((_rca_cost(data, gamma, L) * W).sum(), size)


def xing_is_degenerate(data: Pairs, gamma: float, L: Any = None, **_: Any) -> bool:
    """Whether some direction parts the dissimilar pairs at a cost lost in rounding."""
    roots, near = np.sqrt(data.weights), data.labels > 0
    u = exact(roots)[:, None] * _differences(data.X, data.indices)
    cost, apart = gram(u[near]) + _or_identity(L, len(u.T)) * number(gamma), gram(u[~near])
    rounding = _LAST_BITS * roots[near].max(initial=0.0) * np.abs(data.X).max(axis=0)
    lost = not is_psd(cost - exact(np.diag(rounding**2))) and not is_psd(cost - apart)
    return lost or not is_psd(cost - apart * _NEGLIGIBLE)


def rca_is_degenerate(data: Pairs, gamma: float, L: Any = None) -> bool:
    """Whether C + gamma L is singular, with each feature in its own unit."""
    cost = _rca_cost(data, gamma, L)
    lowered = cost - _diagonal(cost) * _NEGLIGIBLE
    return not (is_psd(lowered) and determinant(lowered))


def _rca_cost(data: Pairs, gamma: float, L: Any) -> Rationals:
    links = sparse.coo_array((data.labels > 0, data.indices.T), shape=(len(data.X),) * 2)
    _, chunklet = sparse.csgraph.connected_components(links.toarray(), directed=False)
    groups = [exact(data.X[chunklet == n]) for n in np.flatnonzero(np.bincount(chunklet) > 1)]
    centred = np.vstack([points - points.sum(axis=0) / len(points) for points in groups])
    return gram(centred) / len(centred) + _or_identity(L, data.X.shape[1]) * number(gamma)


def _scaled_to_one(cost: fmpq, size: fmpq, violation: fmpq = ZERO) -> Value:
    """For the constraint size >= 1, where both cost and size grow in proportion to W."""
    return Value(cost / size if 0 < size < 1 else cost, max(1 - size, violation))


def _outside(cone: str, above: Rationals, W: Rationals) -> fmpq:
    """How far `above` is outside the cone, as a share of the entries of W."""
    if cone == "psd":
        return next((s for s in (ZERO, ROUNDING) if is_psd(above + _diagonal(W) * s)), ONE)
    diagonal, rest = above.diagonal(), np.abs(above - _diagonal(above)).sum(axis=1)
    misses = {
        "symmetric": np.abs(W - W.T).sum(axis=1),
        "diagonal": np.maximum(rest, -diagonal),
        "diagonally_dominant": rest - diagonal,
    }
    sizes = np.abs(W).sum(axis=1)
    return max(miss / (size or ONE) for miss, size in zip(misses[cone], sizes, strict=True))


def _excess(C: Array, c: float, W: Rationals) -> fmpq:
    """How far tr(CW) is over c, as a share of the terms."""
    terms = np.append(exact(C) * W, exact(-c))
    return terms.sum() / (np.abs(terms).sum() or ONE)


def _loss(loss: str, data: Any, W: Rationals, result: Any) -> fmpq:
    if isinstance(data, Pairs):
        room = number(result.threshold) - _distances(data.X, data.indices, W)
        return _total(loss, data, exact(data.labels) * room)
    near, far = (_distances(data.X, side, W) for side in _sides(data))
    return _total(loss, data, far - near)


def _total(loss: str, data: Any, margins: Rationals) -> fmpq:
    losses = [LOSSES[loss](m) for m in margins + 1 - exact(data.margins)]
    return (exact(data.weights) * losses).sum()


def _sides(data: Any) -> tuple[Array, Array]:
    """The near and the far pairs of triplets or quadruplets."""
    return data.indices[:, :2], data.indices[:, [0, 2] if data.indices.shape[1] == 3 else [2, 3]]


def _differences(X: Array, pairs: Any) -> Rationals:
    points = exact(X)
    return points[pairs[:, 0]] - points[pairs[:, 1]]


def _distances(X: Array, pairs: Any, W: Rationals) -> Rationals:
    u = _differences(X, pairs)
    return (u @ W * u).sum(axis=1)


def _burg(W: Rationals, prior: Array | None) -> fmpq:
    P = _or_identity(prior, len(W))
    return (inverse(P) * W).sum() - _log_det(W, determinant(P)) - len(W)


def _log_det(W: Rationals, unit: fmpq = ONE) -> fmpq:
    return log(determinant(W) / unit if is_psd(W) else ZERO)


def _diagonal(A: Rationals) -> Rationals:
    return np.diag(np.diag(A))


def _or_identity(matrix: Array | None, size: int) -> Rationals:
    return exact(np.eye(size) if matrix is None else matrix)


def _factored(result: Result) -> Rationals:
    return _unless_sparse(gram(exact(result.components)), result)


def _unless_sparse(product: Rationals, result: Result) -> Rationals:
    """W itself is the point if it has zeros, which a product of components only rounds to."""
    return exact(result.W) if product[result.W == 0].any() else product
