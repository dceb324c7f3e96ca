"""Losses x penalties x cones x kinds of comparison, against Clarabel."""

from functools import cache
from itertools import combinations, product

import numpy as np
import pytest

from gsml_sdp import Pairs, Quadruplets, Triplets, certify
from gsml_sdp.models import MetricModel
from gsml_sdp.parts import L1, Frobenius, GroupSparse, LogDet, Trace
from gsml_sdp.parts.cones import CONES
from gsml_sdp.parts.losses import LOSSES
from problems import assert_certified, blobs, cvxpy_optimum, quiet_solve


def definite(rng, dimension):
    root = rng.standard_normal((2 * dimension, dimension))
    return root.T @ root / len(root)


PENALTIES = {
    "trace": lambda prior: Trace(prior),
    "frobenius": Frobenius,
    "log det": LogDet,
    "group sparse": lambda prior: GroupSparse(),
    "l1": lambda prior: L1(),
    "log det + l1": lambda prior: LogDet(prior) + 0.3 * L1(diagonal=False),
    "trace + group sparse + l1": lambda prior: 0.2 * Trace(prior) + GroupSparse() + 0.5 * L1(),
}
FACTORS = LOSSES, PENALTIES, CONES, ("triplets", "pairs", "quadruplets")
CASES = list(product(*FACTORS))
# Each penalty in each cone under two losses, of which one has a kink or is flat past its margin.
SEEDS = [
    seed
    for seed, (loss, penalty, cone, kind) in enumerate(np.ndindex(*map(len, FACTORS)))
    if (loss + penalty + cone) % 2 == 0 and (loss + penalty + cone // 2) % 3 == kind
]


def drawn(loss, penalty, cone, kind, seed):
    """Weights, margins, a prior, a floor and a limit, each there or not."""
    rng = np.random.default_rng(seed)
    dimension, count = int(rng.integers(2, 6)), 60

    def maybe(value):
        return value if rng.random() < 0.6 else None

    X, y = blobs(40, dimension, 0.7, seed)
    rows = Triplets.random(X, y, count, seed).indices
    each = {
        "weights": maybe(rng.exponential(size=count) * (rng.random(count) > 0.1)),
        "margins": maybe(rng.uniform(-0.2, 3, count)),
    }
    if kind == "triplets":
        data = Triplets(X, rows, **each)
    elif kind == "quadruplets":
        data = Quadruplets(X, np.column_stack([rows[:, :2], rng.permutation(rows)[:, ::2]]), **each)
    else:
        similar = np.arange(count) % 2 == 0
        data = Pairs(X, np.where(similar[:, None], rows[:, :2], rows[:, ::2]), similar, **each)
    floor = maybe(0.05 * definite(rng, dimension))
    C = rng.standard_normal((dimension, dimension))
    # A small multiple of I meets it, and the optimum without it mostly does not.
    inside = 0.05 * np.eye(dimension) + (0 if floor is None else floor)
    limits = maybe([(C, np.trace(C @ inside) + 0.01)]) or []
    parts = loss, PENALTIES[penalty](maybe(definite(rng, dimension))), cone, floor, limits
    return MetricModel(float(rng.choice([0.3, 3.0])), *parts), data


@cache
def with_optimum(seed):
    model, data = drawn(*CASES[seed], seed)
    return model, data, cvxpy_optimum(model, data)


def named(seed):
    return f"{seed}: {', '.join(CASES[seed])}"


def test_the_quick_cases_hold_every_two_choices_together():
    def meetings(cases):
        return {two for case in cases for two in combinations(case, 2)}

    assert meetings(CASES[seed] for seed in SEEDS) == meetings(CASES)


@pytest.mark.parametrize(
    "seed",
    [pytest.param(s, marks=[] if s in SEEDS else pytest.mark.slow) for s in range(len(CASES))],
    ids=named,
)
def test_auto_certifies_every_combination(seed):
    model, data, optimum = with_optimum(seed)
    if optimum == -np.inf:  # a trace with no cone
        with pytest.raises(ValueError, match="unbounded"):
            quiet_solve(model, data)
        return
    result = quiet_solve(model, data)
    assert result.gap <= 1e-6
    assert_certified(result, model, data, optimum)


@pytest.mark.parametrize("seed", [*SEEDS[:28:2], *SEEDS[29::2]], ids=named)
def test_every_other_solver_keeps_true_bounds_or_says_why_not(seed):
    model, data, optimum = with_optimum(seed)
    if optimum == -np.inf:
        return
    taken = set()
    for solver in (
        "admm",
        "interior_point",
        "low_rank",
        "working_set",
        "subgradient",
        "primal_dual",
    ):
        try:
            result = quiet_solve(model, data, solver, max_iter=30)
        except ValueError as refusal:
            assert "Solvers that can: " in str(refusal)  # noqa: PT017
            continue
        taken.add(solver)
        assert_certified(result, model, data, optimum)
    assert taken >= ({"admm"} if model.limits else {"admm", "subgradient"})


@pytest.mark.parametrize("seed", range(0, len(CASES), 22), ids=named)
def test_a_result_can_be_checked_again_from_its_public_fields(seed):
    model, data, optimum = with_optimum(seed)
    if optimum == -np.inf:
        return
    result = quiet_solve(model, data, tol=1e-8)
    assert certify(model, data, result).gap <= 1e-6
    again = certify(model, data, result.W, result.multipliers, result.threshold)
    assert_certified(again, model, data, optimum)
    assert again.gap <= 1e-5
