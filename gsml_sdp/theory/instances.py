"""The framework's other instances, each against a statement of it from outside the toolkit."""

from functools import partial

import cvxpy as cp
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from sklearn.svm import SVC

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Triplets
from gsml_sdp.models import LMNNModel, PairwiseSVMModel, RCAModel, SMLModel, XingModel
from gsml_sdp.theory.check import Check, ModelAtGamma, Side, close, judge
from gsml_sdp.theory.sides import certified, hinge, require_plain, solved, triplet_optimum

_PRINTED_PAIRWISE_SVM = partial(PairwiseSVMModel, psd=False)


def check_lmnn(data: Triplets, gamma: float, *, model: ModelAtGamma = LMNNModel) -> Check:
    """GSML with L = Sigma_s equals LMNN's (1 - m) pull + m push, divided by m.

    The pull sums the squared distances of the P target pairs, and (1 - m) / m = gamma / P.

    Parameters
    ----------
    data : Triplets
        The comparisons to check it on.
    gamma : float
        The weight of the penalty.
    model : callable, optional
        The side under test, as a function from gamma to a model. A wrong one fails the check.

    Returns
    -------
    Check

    Examples
    --------
    >>> from gsml_sdp import Triplets
    >>> from gsml_sdp.theory import check_lmnn
    >>> data = Triplets([[0, 0], [0, 1], [2, 0], [4, 3]], [[0, 1, 2], [1, 0, 3], [2, 0, 3]])
    >>> check_lmnn(data, 0.5).passed
    True
    """
    result = solved(model, data, gamma)
    targets = {(i, j) for i, j, _ in data.indices.tolist()}
    x_ij = np.array([data.X[i] - data.X[j] for i, j in sorted(targets)])

    def pull(W: cp.Expression) -> cp.Expression:
        return cp.sum(cp.multiply(x_ij @ W, x_ij))

    written_out = triplet_optimum(data, gamma / len(targets), pull, result, unitless=True)
    if np.maximum(result.objective, written_out.value) < 1e-10:
        sentence = "Every margin is met at no cost, so both sides are zero but for rounding."
        return Check("lmnn", result.objective, "=", written_out.value, None, sentence)
    return judge(
        "lmnn",
        certified(result),
        "=",
        written_out,
        "GSML with L = Sigma_s equals LMNN's pull and push, written out.",
        vacuous=close(result.objective, len(data)),
    )


def check_pairwise_svm(
    data: Triplets, gamma: float, *, model: ModelAtGamma = _PRINTED_PAIRWISE_SVM
) -> Check:
    """Without the PSD constraint, the model equals libsvm with the kernel (u_s'u_t)^2.

    libsvm converges slowly at a small gamma. If it falls short, both sides are taken at 100 times
    gamma instead, and the sentence says so.

    Parameters
    ----------
    data : Triplets
        The comparisons to check it on.
    gamma : float
        The weight of the penalty.
    model : callable, optional
        The side under test, as a function from gamma to a model. A wrong one fails the check.

    Returns
    -------
    Check

    Examples
    --------
    >>> from gsml_sdp import Triplets
    >>> from gsml_sdp.theory import check_pairwise_svm
    >>> data = Triplets([[0, 0], [0, 1], [2, 0], [4, 3]], [[0, 1, 2], [1, 0, 3], [2, 0, 3]])
    >>> check_pairwise_svm(data, 0.5).passed
    True
    """
    claim = "The pairwise SVM without its PSD constraint equals libsvm with the kernel (u_s'u_t)^2"

    def check_at(gamma: float, sentence: str) -> Check:
        result = solved(model, data, gamma)
        vacuous = close(result.objective, 2 * len(data))
        oracle = _libsvm_optimum(data, gamma)
        return judge("pairwise_svm", certified(result), "=", oracle, sentence, vacuous=vacuous)

    asked = check_at(gamma, f"{claim}.")
    if asked.passed is not None:
        return asked
    caveat = f"at gamma = {100 * gamma:g}, since at {gamma:g} a solver fell short"
    easier = check_at(100 * gamma, f"{claim}, {caveat}.")
    return asked if easier.passed is None else easier


def _libsvm_optimum(data: Triplets, gamma: float) -> Side:
    u, y = np.vstack(data.differences()), np.repeat([-1, 1], len(data))
    unit = np.abs(u).max() or 1.0  # libsvm holds the kernel in single precision
    C = unit**4 / (2 * gamma)
    svm = SVC(C=C, kernel="poly", degree=2, gamma=1.0, tol=1e-7, max_iter=1_000_000)
    svm.fit(u / unit, y)

    support, weights = u[svm.support_], svm.dual_coef_[0] / unit**4
    W = support.T * weights @ support
    penalty = gamma * np.sum(W**2)
    primal = hinge(y * (np.sum(u @ W * u, axis=1) + svm.intercept_[0])) + penalty
    dual = 2 * gamma * np.abs(weights).sum() - penalty
    return Side(dual, dual, primal)  # the dual is what libsvm solves, and far the more accurate


def check_xing(data: Triplets, gamma: float, *, model: ModelAtGamma = XingModel) -> Check:
    """Sparse Xing's CVXPY program equals 1 / lambda_max(S_dissimilar, S_similar + gamma I).

    Parameters
    ----------
    data : Triplets
        The comparisons to check it on.
    gamma : float
        The weight of the penalty.
    model : callable, optional
        The side under test, as a function from gamma to a model. A wrong one fails the check.

    Returns
    -------
    Check

    Examples
    --------
    >>> from gsml_sdp import Triplets
    >>> from gsml_sdp.theory import check_xing
    >>> data = Triplets([[0, 0], [0, 1], [2, 0], [4, 3]], [[0, 1, 2], [1, 0, 3], [2, 0, 3]])
    >>> check_xing(data, 0.5).passed
    True
    """
    require_plain(data, gamma)
    similar, dissimilar = data.differences()
    if not dissimilar.any():
        return Check("xing", np.nan, "=", np.nan, None, "No dissimilar pair has distinct points.")
    result = solved(model, data, gamma, "clarabel")
    whitened = np.linalg.solve(_root(similar, gamma).T, dissimilar.T)
    return judge(
        "xing",
        certified(result),
        "=",
        Side.exact(np.linalg.norm(whitened, 2) ** -2),
        "Sparse Xing's program equals its closed form, a generalised eigenvalue.",
    )


def check_rca(data: Triplets, gamma: float, *, model: ModelAtGamma = RCAModel) -> Check:
    """Sparse RCA's CVXPY program equals D det(C + gamma I)^(1/D), C the chunklet covariance.

    Parameters
    ----------
    data : Triplets
        The comparisons to check it on.
    gamma : float
        The weight of the penalty.
    model : callable, optional
        The side under test, as a function from gamma to a model. A wrong one fails the check.

    Returns
    -------
    Check

    Examples
    --------
    >>> from gsml_sdp import Triplets
    >>> from gsml_sdp.theory import check_rca
    >>> data = Triplets([[0, 0], [0, 1], [2, 0], [4, 3]], [[0, 1, 2], [1, 0, 3], [2, 0, 3]])
    >>> check_rca(data, 0.5).passed
    True
    """
    require_plain(data, gamma)
    chunklets = DisjointSet(data.indices[:, :2].ravel().tolist())
    for i, j, _ in data.indices.tolist():
        chunklets.merge(i, j)
    groups = [data.X[sorted(members)] for members in chunklets.subsets() if len(members) > 1]
    if not groups:
        return Check("rca", np.nan, "=", np.nan, None, "No similar pair has two different points.")
    result = solved(model, data, gamma, "clarabel")
    centred = np.vstack([group - group.mean(axis=0) for group in groups])
    root = _root(centred / np.sqrt(len(centred)), gamma)
    return judge(
        "rca",
        certified(result),
        "=",
        Side.exact(len(root) * np.exp(np.log(np.diag(root) ** 2).mean())),
        "Sparse RCA's program equals its closed form, a determinant.",
    )


def check_sml(data: Triplets, gamma: float, *, model: ModelAtGamma = SMLModel) -> Check:
    """SML's objective over all PSD W is at most its optimum over the diagonally dominant.

    Parameters
    ----------
    data : Triplets
        The comparisons to check it on.
    gamma : float
        The weight of the penalty.
    model : callable, optional
        The side under test, as a function from gamma to a model. A wrong one fails the check.

    Returns
    -------
    Check

    Examples
    --------
    >>> from gsml_sdp import Triplets
    >>> from gsml_sdp.theory import check_sml
    >>> data = Triplets([[0, 0], [0, 1], [2, 0], [4, 3]], [[0, 1, 2], [1, 0, 3], [2, 0, 3]])
    >>> check_sml(data, 0.5).passed
    True
    """
    result = solved(model, data, gamma)
    cone = triplet_optimum(data, gamma, lambda W: cp.sum(cp.abs(W)), result)
    cost = f"{result.objective / cone.value - 1:+.2%}"
    return judge(
        "sml",
        cone,
        "<=",
        certified(result),
        "The whole PSD cone is no worse than SML's diagonally dominant part; here the restriction "
        f"costs {'nothing' if close(cone.value, result.objective) else cost}.",
        vacuous=close(cone.value, len(data)),
    )


def _root(rows: Array, gamma: float) -> Array:
    """Triangular R with R'R = rows'rows + gamma I, by QR: squaring would lose half the digits."""
    return np.linalg.qr(np.vstack([rows, np.sqrt(gamma) * np.eye(rows.shape[1])])).R
