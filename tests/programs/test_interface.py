"""What a user of `solve(problem)` sees: values, statuses, warnings and errors."""

import subprocess
import sys
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from scipy.sparse import csr_array

from gsml_sdp import ConvergenceWarning, Triplets, compare, margins, solve, squared_distances
from gsml_sdp.programs.atoms import ATOMS

RNG = np.random.default_rng(0)
X = RNG.standard_normal((20, 3))
DATA = Triplets.random(X, X[:, 0] + 0.5 * RNG.standard_normal(20) > 0, 30, random_state=0)
PAIRS = DATA.indices[:, :2]
I = np.eye(3)  # noqa: E741


def hinge(W):
    return cp.sum(cp.pos(1 - margins(W, DATA)))


@pytest.fixture
def W():
    W = cp.Variable((3, 3), PSD=True, name="W")
    W.value = 7 * I
    return W


@pytest.mark.parametrize("points", [X, X + 1e6, csr_array(X * (X > 0))])
def test_the_expressions_have_the_values_of_their_formulas(W, points):
    W.value = M = I + 0.5
    dense, pairs = csr_array(points).toarray(), np.vstack([PAIRS, [2, 2]])

    def distances(pairs):
        return [u @ M @ u for u in dense[pairs[:, 0]] - dense[pairs[:, 1]]]

    np.testing.assert_allclose(squared_distances(W, points, pairs).value, distances(pairs))
    np.testing.assert_allclose(
        margins(W, Triplets(points, DATA.indices)).value,
        np.subtract(distances(DATA.indices[:, ::2]), distances(PAIRS)),
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda W: squared_distances(W, X[:, :2], PAIRS), "have 2 features"),
        (lambda W: squared_distances(W, X, [[0, 20]]), "out of range"),
        (lambda W: squared_distances(W, X * np.nan, PAIRS), "NaN"),
        (lambda W: margins(W, DATA.to_pairs()), "not Pairs; use squared_distances"),
        (lambda W: margins(W, Triplets.all_impostors(X, X[:, 0] > 0)), "to_triplets"),
        (lambda W: solve(cp.Problem(cp.Minimize(hinge(W))), DATA), "holds its own data"),
    ],
)
def test_bad_arguments_are_named(W, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(W)


def test_the_method_sets_the_value_and_the_status(W):
    problem = cp.Problem(cp.Maximize(-hinge(W) - cp.trace(W)), [cp.trace(W) <= 1])
    optimum = problem.solve(cp.CLARABEL)
    assert problem.solve(method="gsml", tol=1e-8) == problem.value == pytest.approx(optimum)
    assert (problem.status, problem.constraints[0].dual_value) == (cp.OPTIMAL, None)
    result = problem.solution.attr["result"]
    assert (result.objective, result.tol) == (-problem.value, 1e-8)
    assert all("negative" in text for text in (repr(result), result._repr_html_()))
    np.testing.assert_allclose(result.W, W.value)
    with pytest.warns(ConvergenceWarning):
        problem.solve(method="gsml", solver="low_rank", max_iter=1)
    assert problem.status == cp.USER_LIMIT


def test_importing_an_expression_registers_the_method():
    code = (
        "import cvxpy, gsml_sdp; gsml_sdp.margins; cvxpy.Problem.REGISTERED_SOLVE_METHODS['gsml']"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_parameter_is_read_anew_and_a_result_warms_the_next_solve(W):
    gamma, V = cp.Parameter(nonneg=True, name="gamma"), cp.Variable((3, 3), PSD=True)
    problem = cp.Problem(cp.Minimize(hinge(W + V) + gamma * cp.trace(W) + cp.sum_squares(V)))
    with pytest.raises(ValueError, match="gamma has no value"):
        solve(problem)
    result = None
    for gamma.value in (3.0, 0.5):
        result = solve(problem, warm_start=result)
        np.testing.assert_allclose(result.W, W.value)
        assert result.objective == pytest.approx(problem.solve(cp.CLARABEL), rel=2e-6)
    assert solve(problem, warm_start=result).iterations == 0
    with pytest.raises(TypeError, match="not one metric"):
        solve(problem, warm_start=I)


def test_compare_certifies_cvxpys_solvers_and_leaves_the_best_point(W):
    problem = cp.Problem(
        cp.Minimize(hinge(W) + cp.norm1(W)), [cp.sum(squared_distances(W, X, PAIRS)) <= 20]
    )
    solvers = ["auto", "clarabel", "scs", "low_rank"]
    table = compare(problem, solvers, tol=1e-5, max_iter={"low_rank": 1})
    assert table.agree
    assert [result.converged for result in table] == [True, True, True, False]
    assert problem.objective.value == pytest.approx(table.objective, rel=1e-10)


def forms():
    """Those that the random programs do not have."""
    W, V, P = cp.Variable((3, 3), PSD=True), cp.Variable((3, 3), PSD=True), cp.Variable((3, 3))
    S, x, t = cp.Variable((3, 3), symmetric=True), cp.Variable(3), cp.Variable()
    d, far = squared_distances(W, X, PAIRS), squared_distances(W, X, DATA.indices[:, ::2])
    boxed, Z = cp.Variable(3, bounds=[0, np.array([0.1, 1, np.inf])]), cp.Variable((3, 2))
    fit, xi, few = hinge(W) + cp.trace(W), cp.Variable(30, nonneg=True), [0, 3, 4]
    return {
        "plain PSD": (hinge(P) + cp.sum_squares(P), [P >> 0]),
        "plain, symmetrised": (hinge((P + P.T) / 2) + cp.trace(P) - cp.log_det(P), []),
        "indefinite": (hinge(S) + cp.norm(S, "nuc"), []),
        "negative floor": (hinge(S) + cp.trace(S), [S >> -0.1 * I]),
        "floor and cap": (hinge(S) + cp.sum_squares(S), [2 * S >> 0.5 * I, S << 0.75 * I]),
        "Fantope": (hinge(W), [W << I, cp.trace(W) == 2]),
        "constant added": (hinge(W + I) + cp.trace(W), []),
        "diagonal added": (hinge(W + cp.diag(boxed)) + 2 * cp.trace(W) + cp.sum(boxed), []),
        "on a basis": (hinge(X[:3].T @ cp.diag(boxed) @ X[:3]) + cp.norm1(boxed), []),
        "norm of a sum": (hinge(W) + hinge(V) + cp.mixed_norm(W + V, 2, 1), []),
        "tied matrices": (hinge(W) + cp.sum_squares(W - V) + cp.trace(V), []),
        "entries": (fit, [W[0, 1] == 0, W[2, 2] <= 0.05, W >= -0.01]),
        "entries among distances": (fit, [d[:3] <= 2 * cp.trace(W) + W[0, 1] + 0.3]),
        "hard margins": (cp.trace(W), [far[few] >= 1]),
        "budget of slack": (cp.trace(W), [margins(W, DATA) >= 1 - xi, cp.sum(xi) <= 25]),
        "bounded loss": (cp.trace(W), [hinge(W) <= 25]),
        "largest least": (-cp.min(far), [cp.sum(d) <= 1]),
        "largest least, by a slack": (-t, [far >= t, cp.trace(W) == 1]),
        "Xing's first": (-cp.sum(cp.sqrt(far)), [cp.sum(d) <= 1]),
        "logarithms": (cp.sum(d) - cp.sum(cp.log(far)), []),
        "rewards": (cp.sum(d) - cp.sum(far) + cp.sum_squares(W), []),
        "worst of each side": (cp.pos(1 + cp.max(d[:2]) - cp.min(far[:3])) + cp.trace(W) / 9, []),
        "bounded norm": (t + hinge(W), [cp.norm(W, "fro") <= t]),
        "bounds alone": (cp.sum(boxed) + t, [t >= 1]),
        "empty selection": (fit + cp.sum(d[np.zeros(30, dtype=bool)]), []),
        "rows that are constant": (cp.sum(cp.pos(1 - cp.multiply(np.arange(30) % 2, far))), []),
        "three deep": (cp.sum_squares(cp.abs(cp.pos(1 - margins(W, DATA)))) + cp.trace(W), []),
        "larger of two": (cp.sum(cp.maximum(d, 2 - far)), []),
        "lasso": (cp.sum_squares(X @ x - 1) + cp.norm1(x), []),
        "minimax": (cp.norm_inf(X @ x - X[:, 0] ** 2) + cp.norm(x) / 9, []),
        "rectangle": (cp.sum_squares(X @ Z - X[:, :2] ** 3) + cp.mixed_norm(Z, 2, 1), []),
        "other linear atoms": (
            cp.sum_squares(cp.cumsum(x) - 1) + cp.norm1(cp.kron(I[:2], Z) - 1),
            [],
        ),
    }


@pytest.mark.filterwarnings("error::UserWarning:gsml_sdp")
@pytest.mark.parametrize("name", forms())
def test_more_forms_are_certified_at_clarabels_optimum(name):
    objective, constraints = forms()[name]
    problem = cp.Problem(cp.Minimize(objective), constraints)
    result = solve(problem, tol=1e-5)
    assert result.converged
    assert objective.value == pytest.approx(result.objective, rel=1e-9)
    optimum = problem.solve(cp.CLARABEL)
    slack = 1e-6 * abs(optimum)
    assert result.lower_bound - slack <= optimum <= result.objective + slack


def unread():
    W, V = cp.Variable((3, 3), PSD=True, name="W"), cp.Variable((3, 3), PSD=True, name="V")
    P, n = cp.Variable((3, 3), name="P"), cp.Variable(integer=True, name="n")
    fit = hinge(W) + cp.trace(W)
    return {
        r"lambda_max\(W\)": (fit + cp.lambda_max(W), []),
        "matrix inequalities": (fit + cp.trace(V), [V >> W]),
        "W << P": (fit, [W << np.diag([0.1, 1, 2])]),
        "another floor": (fit, [W >> np.diag([1, 0, 0]), W >> np.diag([0, 1, 0])]),
        "one inside the other": (cp.sum(cp.exp(cp.abs(W - 1))), []),
        "one atom's values": (fit, [cp.norm(W, "fro") + cp.sum_squares(W) <= 1]),
        "P: it is a metric, yet need not": (hinge(P) + cp.mixed_norm(P, 2, 1), [P >> 0]),
        "need not be symmetric": (hinge(P) + cp.sum_squares(P), [P >> 0, P[0, 1] >= 1]),
        "symmetric=True": (hinge(P) + cp.sum_squares(P) + P[0, 1], [P >> 0]),
        "SOC": (fit, [cp.SOC(cp.Constant(1), W[0])]),
        "n: it is complex, integer": (n, [n >= 0.5]),
    }


@pytest.mark.parametrize("reason", unread())
def test_what_cannot_be_read_is_named_and_left_to_cvxpy(reason):
    objective, constraints = unread()[reason]
    problem = cp.Problem(cp.Minimize(objective), constraints)
    with pytest.warns(UserWarning, match=reason):
        result = solve(problem)
    assert (result.status, result.lower_bound) == ("unproven", -np.inf)
    assert result.objective == objective.value == pytest.approx(problem.solve(), rel=1e-4)
    with pytest.raises(ValueError, match=reason):
        solve(problem, "low_rank")


def test_no_claim_is_made_where_the_users_own_objective_differs(W):
    """CVXPY evaluates this node by the user's rule, though its class says that it is a hinge."""
    losses = cp.pos(1 - margins(W, DATA))
    losses.numeric = lambda values: 1.001 * np.maximum(*values)
    problem = cp.Problem(cp.Minimize(cp.sum(losses) + cp.trace(W)))
    with pytest.warns(UserWarning, match="unproven, as the program's objective is"):
        result = solve(problem)
    assert (result.status, result.lower_bound) == ("unproven", -np.inf)
    assert result.objective == pytest.approx(problem.objective.value)


def test_no_claim_is_made_where_the_users_own_constraint_is_broken(W):
    size = cp.norm(W, "fro")
    size.numeric = lambda values: 1.001 * np.linalg.norm(values[0])
    with pytest.warns(UserWarning, match="unproven, as the point does not meet"):
        result = solve(cp.Problem(cp.Minimize(hinge(W)), [size <= 0.1]))
    assert (result.status, result.objective, result.lower_bound) == ("unproven", np.inf, -np.inf)


IMPOSSIBLE = {
    "not convex": lambda W: (-hinge(W), []),
    "convex by": lambda W: (hinge(W), [cp.sum_squares(W) >= 1]),
    "holds NaN": lambda W: (hinge(W) + np.nan * cp.trace(W), []),
    "infeasible": lambda W: (hinge(W), [cp.trace(W) <= -1]),
    "is infeasible": lambda W: (cp.trace(W), [squared_distances(W, X, PAIRS) <= -1]),
    "infeasible: no": lambda W: (hinge(W), [cp.trace(W) >= 4, W << I]),
    " infeasible": lambda W: (hinge(W), [cp.trace(W) >= 4, cp.norm(W, "fro") <= 1]),
    "contradicts": lambda W: (hinge(W), [W[0, 0] >= 2, W[0, 0] <= 1]),
    "under the variable's floor": lambda W: (hinge(W), [W >> 2 * I, W << I]),
    "nothing meets": lambda W: (hinge(W), [0 * cp.trace(W) >= 1]),
    "unbounded": lambda W: (-cp.trace(W), []),
    "is unbounded": lambda W: (hinge(W) + cp.trace(W) + cp.Variable(), []),
    " unbounded": lambda W: (cp.sum(cp.pos(1 - cp.trace(W))) - cp.sum(margins(W, DATA)), []),
    "clarabel finds": lambda W: (cp.lambda_max(W), [cp.trace(W) <= -1]),
}


@pytest.mark.filterwarnings("ignore:.*unproven")
@pytest.mark.parametrize("message", IMPOSSIBLE)
def test_an_impossible_program_raises_and_keeps_its_values(W, message):
    objective, constraints = IMPOSSIBLE[message](W)
    problem = cp.Problem(cp.Minimize(objective), constraints)
    for call in (solve, lambda problem: compare(problem, ["clarabel"])):
        with pytest.raises((ValueError, cp.DCPError), match=message):
            call(problem)
        np.testing.assert_array_equal(W.value, 7 * I)


def test_a_product_that_is_too_large_is_refused_before_it_is_formed():
    U, W = np.ones((5000, 40)), cp.Variable((40, 40), PSD=True)
    with pytest.raises(ValueError, match=r"memory_limit=0\.5; raise that, or write distances with"):
        solve(cp.Problem(cp.Minimize(cp.sum(U @ W @ (2 * U).T))), memory_limit=0.5)


def test_the_manual_lists_the_table_of_atoms():
    page = (Path(__file__).parents[2] / "docs" / "cvxpy.md").read_text(encoding="utf-8")
    assert "".join(f"- {atom.written}\n" for atom in ATOMS) in page
