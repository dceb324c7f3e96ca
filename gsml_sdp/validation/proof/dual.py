"""An exact lower bound from any multipliers, by weak duality."""

from collections.abc import Iterator

import numpy as np
from flint import fmpq

from gsml_sdp.checks import Array
from gsml_sdp.validation.proof.rational import Rationals, exact, gram, in_floats, is_psd, number
from gsml_sdp.validation.proof.statement import Statement

_NEGLIGIBLE = 2.0**-70  # beside the largest multiplier; smaller ones only lengthen the numbers
_SHARES_GIVEN_UP = (0.0, 1e-12, 1e-9, 1e-7, 1e-6, 1e-5, 1e-3, 0.1)
_ROUNDING = 1e-14  # of an eigenvalue, in a matrix whose diagonal is at most one


def lower_bound(problem: Statement, guess: Array) -> tuple[fmpq, Rationals]:
    """The bound and its multipliers: those of `guess`, made feasible, unless zero does better."""
    found = _bound(problem, _in_range(problem, guess))
    if found is None or found[0] < 0:
        bounds = filter(None, [found, _bound(problem, 0 * problem.weights)])
        found = max(bounds, key=lambda bound: bound[0], default=None)
    if found is None:
        raise ValueError(
            "no lower bound can be proved: as stored, L has a negative eigenvalue of rounding's "
            "size, so the exact problem may be unbounded; add a small multiple of I to L"
        )
    return found


def _in_range(problem: Statement, guess: Array) -> Rationals:
    """0 <= a_t, a_t <= w_t for the hinge, and sum a_t y_t = 0, or <= 0 where mu >= 1."""
    guess = np.where(np.isfinite(guess) & (problem.weights > 0), guess, 0.0).clip(0)
    multipliers = exact(guess * (guess > _NEGLIGIBLE * guess.max()))
    if not problem.squared:
        multipliers = np.minimum(multipliers, problem.weights)
    similar, dissimilar = problem.labels > 0, problem.labels < 0
    near, far = multipliers[similar].sum(), multipliers[dissimilar].sum()
    if near > far:
        multipliers[similar] *= far / near
    elif far > near and problem.free_threshold:
        multipliers[dissimilar] *= near / far
    return multipliers


def _bound(problem: Statement, multipliers: Rationals) -> tuple[fmpq, Rationals] | None:
    """With S = sum a_t A_t, what is left to minimise is <cost - S, V> + square |V|^2."""
    scatter = problem.scatter(multipliers)
    # A diagonal V sees only the diagonal, and a diagonal matrix is PSD if it has no negative entry.
    seen = np.eye(len(scatter), dtype=object) if problem.cone == "diagonal" else 1
    cost, gain = problem.cost * seen, scatter * seen
    if problem.square:
        excess = gain - cost
        if problem.cone != "symmetric":  # any PSD matrix may be added
            excess = excess + _negative_part(excess)
        share, least = fmpq(1), -(excess * excess).sum() / (4 * problem.square)
    else:
        feasible = (share for share in _shares(cost, gain) if is_psd(cost - gain * share))
        if (found := next(feasible, None)) is None:
            return None
        share, least = found, fmpq(0)

    multipliers = multipliers * share
    at_one = problem.asked - problem.labels  # the least is at mu = 1
    level = multipliers @ at_one - share * (scatter * problem.floor).sum()
    if problem.squared:
        used = np.flatnonzero(multipliers)
        level -= (multipliers[used] ** 2 / (2 * problem.weights[used])).sum()
    return level + least + problem.constant, multipliers


def _negative_part(matrix: Rationals) -> Rationals:
    """A matrix that is PSD exactly, and cancels the negative eigenvalues but for rounding."""
    unit, (rounded,) = in_floats(matrix)
    # An eigensolver keeps small features accurate if the large ones come first.
    order = np.argsort(-np.abs(np.diag(rounded)))
    values, vectors = np.linalg.eigh(rounded[np.ix_(order, order)])
    rows = (vectors * np.sqrt((-values).clip(0))).T[:, np.argsort(order)]
    return gram(exact(rows) * unit)


def _shares(cost: Rationals, gain: Rationals) -> Iterator[fmpq]:
    """Guesses at the largest s <= 1 for which cost - s gain is PSD, each safer than the last."""
    _, (C, S) = in_floats(cost, gain)

    def seems_psd(share: float) -> bool:
        sizes = np.sqrt(np.abs(np.diag(C)) + share * np.abs(np.diag(S)))
        sizes[sizes == 0] = 1.0
        return np.linalg.eigvalsh((C - share * S) / sizes / sizes[:, None])[0] >= -_ROUNDING

    low, high = float(seems_psd(1.0)), 1.0
    while high - low > _ROUNDING * high and high > _NEGLIGIBLE:
        middle = (low + high) / 2
        low, high = (middle, high) if seems_psd(middle) else (low, middle)
    for given_up in _SHARES_GIVEN_UP if S.any() else _SHARES_GIVEN_UP[:1]:
        yield number(low * (1 - given_up))
    yield fmpq(0)
