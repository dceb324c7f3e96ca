"""What holds of the GSML paper's Theorem 2, and the example that refutes the rest.

The theorem equates (7) at rank one, which is (11)-(12) and quadratic in v, with the linear
(13)-(14). Each form is what the paper says it is, but they are different problems.
"""

import cvxpy as cp
import numpy as np
from sklearn.svm import LinearSVC

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Triplets
from gsml_sdp.models import DRankingModel, LinearDRankingModel
from gsml_sdp.theory.check import Check, ModelAtGamma, Side, close, judge
from gsml_sdp.theory.sides import (
    certified,
    hinge,
    require_plain,
    solved,
    triplet_optimum,
    uncertified,
)

_DIRECTIONS = 20


def check_rank_one_identity(
    data: Triplets, gamma: float, *, model: ModelAtGamma = DRankingModel
) -> Check:
    """The model's program (7) at W = vv' equals (11)-(12) at v, for seeded random v.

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
    >>> from gsml_sdp.theory import check_rank_one_identity
    >>> data = Triplets([[0, 0], [0, 1], [2, 0], [4, 3]], [[0, 1, 2], [1, 0, 3], [2, 0, 3]])
    >>> check_rank_one_identity(data, 0.5).passed
    True
    """
    directions = _directions(data, gamma)
    x_ij, x_ik = data.differences()
    program = model(gamma).formulate(data)
    sides = [
        (
            program.objective_at(np.outer(v, v)),
            hinge((x_ik @ v) ** 2 - (x_ij @ v) ** 2) + gamma * v @ v,
        )
        for v in directions
    ]
    matrix_form, vector_form = max(sides, key=lambda pair: abs(pair[0] / pair[1] - 1))
    return judge(
        "theorem_2_rank_one_identity",
        Side.exact(matrix_form),
        "=",
        Side.exact(vector_form),
        f"(7) at W = vv' equals (11)-(12) at v; the worst of {_DIRECTIONS} random v is shown.",
    )


def check_relaxation_bound(
    data: Triplets, gamma: float, *, model: ModelAtGamma = DRankingModel
) -> Check:
    """(7) is at most the objective of the best vector found for (11)-(12).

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
    >>> from gsml_sdp.theory import check_relaxation_bound
    >>> data = Triplets([[0, 0], [0, 1], [2, 0], [4, 3]], [[0, 1, 2], [1, 0, 3], [2, 0, 3]])
    >>> check_relaxation_bound(data, 0.5).passed
    True
    """
    result = solved(model, data, gamma)
    relaxation = result.relaxation or result
    return judge(
        "theorem_2_relaxation_bound",
        triplet_optimum(data, gamma, cp.trace, relaxation),
        "<=",
        Side.exact(result.objective),
        f"(7), whose optimum here has rank {relaxation.rank}, bounds the rank-one model below.",
        vacuous=close(relaxation.objective, len(data)),
    )


def check_sign_condition(
    data: Triplets, gamma: float, *, model: ModelAtGamma = LinearDRankingModel
) -> Check:
    """Without margin, (12) and (14) order a triplet alike if v'x_ij >= 0 and v'x_ik >= 0.

    Over seeded random v, the right side counts such cases and the left those ordered alike.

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
    >>> from gsml_sdp.theory import check_sign_condition
    >>> data = Triplets([[0, 0], [0, 1], [2, 0], [4, 3]], [[0, 1, 2], [1, 0, 3], [2, 0, 3]])
    >>> check_sign_condition(data, 0.5).passed
    True
    """
    name, directions = "theorem_2_sign_condition", _directions(data, gamma)
    near, far = (directions @ x.T for x in data.differences())
    program = model(gamma).formulate(data)
    assert program.slack is not None
    # The constraint is shortfall <= xi, and without the margin it asks for shortfall <= 1.
    program.slack[0].value = np.zeros(len(data))
    shortfalls = []
    for v in directions:
        program.W.value = v
        shortfalls.append(program.constraints["margin"].expr.value)
    alike = (np.array(shortfalls) < 1) == (near**2 < far**2)

    untied = np.abs(np.abs(near) - np.abs(far)) > 1e-9
    covered = untied & (near >= 0) & (far >= 0)
    if not covered.any():
        return Check(name, 0.0, "=", 0.0, None, "No triplet meets the condition without a tie.")
    others = untied & ~covered
    sentence = (
        "Where v'x_ij and v'x_ik are not negative, (12) and (14) order a triplet alike; "
        f"elsewhere they disagree in {np.sum(others & ~alike)} of {others.sum()} cases."
    )
    agreeing, cases = float(alike[covered].sum()), float(covered.sum())
    return Check(name, agreeing, "=", cases, agreeing == cases, sentence)


def check_ranking_svm(
    data: Triplets, gamma: float, *, model: ModelAtGamma = LinearDRankingModel
) -> Check:
    """(13)-(14) equals liblinear's SVM without intercept on x_j - x_k, at C = 1 / (2 gamma).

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
    >>> from gsml_sdp.theory import check_ranking_svm
    >>> data = Triplets([[0, 0], [0, 1], [2, 0], [4, 3]], [[0, 1, 2], [1, 0, 3], [2, 0, 3]])
    >>> check_ranking_svm(data, 0.5).passed
    True
    """
    result = solved(model, data, gamma)
    z = data.X[data.indices[:, 1]] - data.X[data.indices[:, 2]]

    def objective(v: Array) -> float:
        return hinge(z @ v) + gamma * float(v @ v)

    # liblinear needs two classes: each z also enters as -z in the other, at half the weight.
    svm = LinearSVC(
        C=1 / (4 * gamma),
        loss="hinge",
        fit_intercept=False,
        tol=1e-9,
        max_iter=max(1000, 40_000_000 // len(z)),
        random_state=0,
    )
    svm.fit(np.vstack([z, -z]), np.repeat([1, -1], len(z)))
    rival = objective(result.components.sum(axis=0))
    return judge(
        "theorem_2_ranking_svm",
        certified(result),
        "=",
        uncertified(objective(svm.coef_[0]), svm.n_iter_ < svm.max_iter, rival),
        "The linear form (13)-(14) equals liblinear's ranking SVM on x_j - x_k.",
        vacuous=close(result.objective, len(data)),
    )


def _directions(data: Triplets, gamma: float) -> Array:
    """Random v at the scale where margins and penalty both count, of shape (_DIRECTIONS, D)."""
    require_plain(data, gamma)
    spread = np.square(np.vstack(data.differences())).sum(axis=0) + gamma
    draws = np.random.default_rng(0).standard_normal((_DIRECTIONS, len(spread)))
    return draws * np.sqrt(len(data) / spread)
