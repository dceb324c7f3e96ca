"""Hold a part's `value` and `prox` against each other, and against its CVXPY expression."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import cvxpy as cp
import numpy as np

from gsml_sdp.checks import Array
from gsml_sdp.cvxpy_calls import solve_quietly
from gsml_sdp.parts.base import Loss, Penalty
from gsml_sdp.parts.foreign import Foreign

_SIZES_AND_STEPS = ((1.0, 0.3), (0.1, 1.0), (4.0, 2.5), (1.0, 0.02), (0.5, 8.0), (0.02, 0.01))
_MARGINS = 12
_CVXPY_ACCURACY, _OWN_ACCURACY = 1e-6, 1e-7


def check_part(part: Loss | Penalty, dimension: int | None = None) -> None:
    """Test that a part's ``expression``, ``value`` and ``prox`` agree, on seeded random inputs.

    Parameters
    ----------
    part : Loss or Penalty
        An instance of the part.
    dimension : int, optional
        The side of W. The default is that of any square array that the penalty holds, or else 4.

    Raises
    ------
    ValueError
        If they do not agree. The message says what differs.

    Examples
    --------
    >>> from gsml_sdp.parts import L1, check_part
    >>> check_part(L1())
    >>> class Lazy(L1):
    ...     def prox(self, V, step):
    ...         return V
    >>> check_part(Lazy())
    Traceback (most recent call last):
    ValueError: Lazy.prox is wrong at step 0.3: ...
    """
    if not isinstance(part, Loss | Penalty):
        raise TypeError(f"check_part takes an instance of a Loss or a Penalty, not {part!r}")
    shape = (_MARGINS,) if isinstance(part, Loss) else (dimension or next(_sides(part), 4),) * 2
    name = type(part).__name__
    for V, step in _inputs(shape):
        P = _prox(part, V, step)
        # A prox that keeps symmetry is only ever given symmetric matrices.
        W = cp.Variable(shape, symmetric=len(shape) == 2 and np.allclose(P, P.T))
        expression = part.expression(W)
        if expression.shape != (shape if len(shape) == 1 else ()) or not expression.is_convex():
            wanted = "one entry a margin" if len(shape) == 1 else "a scalar"
            raise ValueError(f"{name}.expression must be {wanted}, and convex by CVXPY's rules")
        program = cp.Problem(cp.Minimize(step * cp.sum(expression) + cp.sum_squares(W - V) / 2))
        solve_quietly(program, "CLARABEL", {})
        W.value = best = Foreign(part).within_domain(W.value, 100 * _CVXPY_ACCURACY)
        written = float(np.sum(expression.value))
        if not np.isclose(_value(part, best), written, _CVXPY_ACCURACY, _CVXPY_ACCURACY):
            raise ValueError(
                f"{name}.value differs from its expression: {_value(part, best):.8g} against "
                f"{written:.8g}, at\n{best.round(4)}"
            )
        own, least = (step * _value(part, X) + np.sum((X - V) ** 2) / 2 for X in (P, best))
        if not own <= least + _CVXPY_ACCURACY * (abs(least) + np.sum(V**2)):
            raise ValueError(
                f"{name}.prox is wrong at step {step:g}: step * value + |W - V|^2 / 2 is {own:.8g} "
                f"at its answer but {least:.8g} at CVXPY's, from which it differs by up to "
                f"{np.abs(P - best).max():.3g}"
            )
    _check_prox(part, shape)


def check_foreign(loss: Loss | None, penalty: Penalty, dimension: int) -> None:
    parts = [(loss, (_MARGINS,)), *((term, (dimension,) * 2) for _, term in penalty.terms())]
    for part, shape in parts:
        if isinstance(part, Foreign):
            _check_prox(part.part, shape)


def _check_prox(part: Any, shape: tuple[int, ...]) -> None:
    """The certificate rests on a prox giving a subgradient, so every solve tests that quickly."""
    rng = np.random.default_rng(1)
    for V, step in _inputs(shape):
        P = _prox(part, V, step)
        value, slope = _value(part, P), (V - P) / step
        noise, definite = rng.standard_normal(shape), P.ndim == 2 and _definite(P)
        for move, length in product((V - P, P, noise + noise.T), (1, -1, 0.03, -0.03, 1e-3, -1e-3)):
            if definite and not _definite(P + length * move):
                continue  # the domain may end there, and a log det need not notice
            line = value + length * np.vdot(slope, move)
            error = _OWN_ACCURACY * (abs(value) + np.abs(slope * move).sum() + step)
            with np.errstate(all="ignore"):
                there = _value(part, P + length * move)
            if there < line - error or not np.isfinite(value):
                raise ValueError(
                    f"{type(part).__name__}.prox does not minimise step * value(W) + "
                    f"|W - V|^2 / 2, or value is not convex: at step {step:g}, a point nearby "
                    "lies under its tangent. Outside its domain, value must return inf"
                )


def _definite(W: Array) -> bool:
    return bool(np.linalg.eigvalsh(W + W.T)[0] > 0)


def _inputs(shape: tuple[int, ...]) -> Iterator[tuple[Array, float]]:
    rng = np.random.default_rng(0)
    for size, step in _SIZES_AND_STEPS:
        V = size * rng.standard_normal(shape)
        yield (V + V.T if len(shape) == 2 else 2 * V + 0.5), step


def _prox(part: Any, V: Array, step: float) -> Array:
    P = np.asarray(part.prox(V.copy(), step), dtype=float)
    if P.shape != V.shape or not np.isfinite(P).all():
        raise ValueError(
            f"{type(part).__name__}.prox must return finite numbers of shape {V.shape}"
        )
    return Foreign(part).within_domain(P)


def _value(part: Any, W: Array) -> float:
    value = np.asarray(Foreign(part).value(W), dtype=float)
    if value.shape != (W.shape if W.ndim == 1 else ()):
        wanted = "one loss for each margin" if W.ndim == 1 else "one number"
        raise ValueError(f"{type(part).__name__}.value must return {wanted}")
    return float(value.sum())


def _sides(value: Any, depth: int = 8) -> Iterator[int]:
    """Those of the vectors and square arrays among a part's attributes, however they nest."""
    if isinstance(value, np.ndarray) and value.ndim and value.size in (len(value), len(value) ** 2):
        yield len(value)
    elif depth:
        attributes = getattr(value, "__dict__", {}).values()
        for item in value if isinstance(value, tuple | list) else attributes:
            yield from _sides(item, depth - 1)
