"""Squared distances as CVXPY expressions that form nothing large, and the way to know one again."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from gsml_sdp import checks
from gsml_sdp.checks import Array, Indices
from gsml_sdp.comparisons import AllImpostors, Relative
from gsml_solvers.core.metric import Explicit
from gsml_solvers.core.operator import diagonal_sizes
from gsml_solvers.linalg.accurate import without_offsets
from gsml_solvers.operators.listed import Listed


def squared_distances(W: Any, X: ArrayLike, pairs: ArrayLike | None = None) -> cp.Expression:
    r"""The squared distances of pairs of points under `W`, as an ordinary CVXPY expression.

    .. math:: d_t = (x_i - x_j)^\top W (x_i - x_j), \qquad (i, j) = \text{pairs}_t

    Parameters
    ----------
    W : cvxpy.Expression of shape (D, D)
        A matrix variable, or an affine expression such as ``W0 + W1`` or ``cp.diag(w)``.
    X : array of shape (N, D)
        The points.
    pairs : array of shape (T, 2), optional
        Row numbers of `X`. Without them, each row of `X` is a difference already.

    Returns
    -------
    cvxpy.Expression of shape (T,)
        It holds the points and the pairs, and not their differences.

    Examples
    --------
    >>> import cvxpy as cp
    >>> from gsml_sdp import squared_distances
    >>> W = cp.Variable((2, 2), PSD=True)
    >>> d = squared_distances(W, [[0, 0], [3, 4], [0, 1]], [[0, 1], [0, 2]])
    >>> W.value = [[1, 0], [0, 1]]
    >>> d.value.tolist()
    [25.0, 1.0]
    """
    if pairs is None:
        return _quadratic(W, cp.Constant(_dense(X)))
    points = without_offsets(_dense(X))
    incidence = _Incidence(checks.row_indices(pairs, 2, len(points)), len(points))
    return _quadratic(W, incidence @ points)


def margins(W: Any, comparisons: Relative) -> cp.Expression:
    r"""How much further each comparison's far pair is than its near pair, as a CVXPY expression.

    .. math:: m_t = x_{ik}^\top W x_{ik} - x_{ij}^\top W x_{ij}

    The comparisons' own `weights` and `margins` play no part: write them into the program.

    Parameters
    ----------
    W : cvxpy.Expression of shape (D, D)
        As for `squared_distances`.
    comparisons : Triplets or Quadruplets
        T of them.

    Returns
    -------
    cvxpy.Expression of shape (T,)

    Examples
    --------
    >>> import cvxpy as cp
    >>> from gsml_sdp import Triplets, margins, solve
    >>> W = cp.Variable((1, 1), PSD=True)
    >>> m = margins(W, Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]]))
    >>> result = solve(cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - m)) + cp.trace(W))))
    >>> result.converged, W.value.round(3).tolist()
    (True, [[0.125]])
    """
    if not isinstance(comparisons, Relative):
        advice = "use squared_distances(W, X, pairs) for pairs"
        if isinstance(comparisons, AllImpostors):
            advice = "list them with to_triplets()"
        raise TypeError(
            f"margins takes Triplets or Quadruplets, not {type(comparisons).__name__}; {advice}"
        )
    points = cp.Constant(without_offsets(_dense(comparisons.X)))
    near, far = (
        _Incidence(comparisons.indices[:, side], points.shape[0]) @ points
        for side in (comparisons._near, comparisons._far)
    )
    return _quadratic(W, far) - _quadratic(W, near)


def _dense(X: ArrayLike) -> Array:
    return checks.dense(checks.finite_points(X), "a CVXPY expression needs dense points")


class _Incidence(cp.Constant):
    """The sparse matrix that takes `count` points to the differences of these `pairs` of them."""

    def __init__(self, pairs: Indices, count: int) -> None:
        places = np.array([np.arange(len(pairs)).repeat(2), pairs.ravel()], dtype=np.int32)
        super().__init__(csr_array((np.tile([1.0, -1.0], len(pairs)), places), (len(pairs), count)))
        self.pairs = pairs


def _quadratic(W: Any, U: cp.Expression) -> cp.Expression:
    if np.shape(W) != (U.shape[1],) * 2:
        raise ValueError(f"W has shape {np.shape(W)}, but the points have {U.shape[1]} features")
    return cp.sum(cp.multiply(U @ W, U), axis=1)


@dataclass(frozen=True, eq=False)
class Quadratic:
    """u'Wu for each u = points[i] - points[j] of `pairs`; or for each point, if there are none."""

    W: cp.Expression
    points: Array
    pairs: Indices | None = None

    @classmethod
    def of(cls, node: cp.Expression) -> Quadratic | None:
        """What a node that is not constant is, or is the sum of, in any of the usual spellings."""
        for W, U, V in _sandwiches(node):
            if U.is_constant() and V.is_constant() and W.ndim == 2 and U.ndim <= 2:
                if U is V and kind_of(U) == "MulExpression" and isinstance(U.args[0], _Incidence):
                    return cls(W, np.ascontiguousarray(value_of(U.args[1])), U.args[0].pairs)
                if np.array_equal(rows := value_of(U), value_of(V)):
                    return cls(W, np.atleast_2d(rows))
        return None

    def __len__(self) -> int:
        return len(self.points if self.pairs is None else self.pairs)

    def at(self, W: Array, sizes: Array) -> tuple[Array, Array]:
        """Their values, and the size of the terms behind each, given those behind W's entries."""
        lengths = np.sqrt(np.einsum("nd,nd,d->n", self.points, self.points, diagonal_sizes(sizes)))
        if self.pairs is None:
            values = np.einsum("td,td->t", self.points @ W, self.points)
        else:
            listed = Listed(self.points, np.ascontiguousarray(self.pairs[:, [0, 0, 1]]))
            values, lengths = listed.margins(Explicit(W)), lengths[self.pairs].sum(axis=1)
        return values, lengths**2

    def differences(self) -> Array:
        return self.points if self.pairs is None else np.subtract(*self.points[self.pairs.T])


def _sandwiches(node: cp.Expression) -> Iterator[tuple[Any, Any, Any]]:
    """W, U and V, for each way to see diag(U W V') in the node."""
    kind = kind_of(node)
    if kind == "Sum" and kind_of(node.args[0]) == "multiply" and node.args[0].ndim <= 2:
        factors, total = node.args[0].args, node.axis is None or node.args[0].ndim == 1
        for product, V in (factors, factors[::-1]):
            if kind_of(product) == "MulExpression" and product.shape == V.shape:
                left, right = product.args
                if total or node.axis == 1:
                    yield right, left, V
                if total or node.axis == 0:
                    yield left, right.T, V.T
    diagonal = kind == "Trace" or (kind == "diag_mat" and not node.k)
    product = node.args[0] if diagonal else node
    if kind_of(product) == "MulExpression" and (diagonal or node.size == 1):
        left, right = product.args
        if kind_of(left) == "MulExpression":
            yield left.args[1], left.args[0], right.T
        if kind_of(right) == "MulExpression":
            yield right.args[0], left, right.args[1].T


def kind_of(node: Any) -> str:
    """The name of one of CVXPY's own classes. Anyone else's may mean anything, and has none."""
    return type(node).__name__ if type(node).__module__.startswith("cvxpy.") else ""


def value_of(constant: cp.Expression) -> Array:
    value = constant.value
    value = np.asarray(value.toarray() if issparse(value) else value)
    return value if np.iscomplexobj(value) else value.astype(float, copy=False)


def brief(expression: Any, longest: int = 200) -> str:
    """Its text without its arrays of numbers, but for short ones, which may be indices."""
    text = " ".join(re.sub(r"\[[-+\d\s.,e\[\]]{12,}\]", "[…]", str(expression)).split())
    text = re.sub(r"<Compressed.*?>( Coords Values( \(\d+, \d+\) [-+\d.e]+| :)*)?", "[…]", text)
    text = text.replace("Sum([…] @ W * […], 1, False)", "d_W([…])")  # as `squared_distances` has it
    return text if len(text) <= longest else f"{text[:longest]}…"
