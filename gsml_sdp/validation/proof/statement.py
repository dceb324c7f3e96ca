"""A model and its data, stated again with no rounding and none of the solvers' arithmetic.

Parts are known here by their exact types, since a subclass may be any other function.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from flint import fmpq

from gsml_sdp.checks import Indices
from gsml_sdp.comparisons import Data, Pairs, Relative
from gsml_sdp.models import LMNNModel, MetricModel, Model
from gsml_sdp.parts import Frobenius, Trace
from gsml_sdp.parts.losses.hinge import Hinge
from gsml_sdp.parts.losses.squared_hinge import SquaredHinge
from gsml_sdp.validation.proof.rational import Rationals, exact, gram, number, product
from gsml_solvers.core.gram import Entries

MOST_FEATURES = 100  # the test of a PSD matrix costs their fourth power
MOST_ENTRIES = 2_000_000  # comparisons times features
_BLOCK_ROWS = 2048  # differences held at once
_CONES = ("psd", "diagonal", "symmetric")


@dataclass(frozen=True, eq=False)
class Statement:
    """Minimise sum_t w_t loss(asked_t - <A_t, floor + V> - y_t mu) + penalty(V), V in the cone.

    loss(s) is [s]+, or [s]+^2 / 2 if `squared`. penalty(V) = <cost, V> + square |V|^2 + constant.
    A_t is the sum over `sides` of sign_t uu', with u the difference of the two points in row t.
    The `labels` y are zero unless the comparisons are pairs.
    """

    X: Rationals
    sides: list[tuple[Indices, Rationals]]
    labels: Rationals
    weights: Rationals
    asked: Rationals
    squared: bool
    cost: Rationals
    square: fmpq
    constant: fmpq
    floor: Rationals
    cone: str
    free_threshold: bool

    def margins(self, W: Rationals) -> Rationals:
        """<A_t, W> for every t."""
        mapped, margins = product(self.X, W), np.zeros(len(self.weights), dtype=object)
        for rows, first, second, signs in self._blocks(np.arange(len(margins))):
            terms = (self.X[first] - self.X[second]) * (mapped[first] - mapped[second])
            margins[rows] += signs * terms.sum(axis=1)
        return margins

    def scatter(self, multipliers: Rationals) -> Rationals:
        """sum_t a_t A_t."""
        total = 0 * self.cost
        for rows, first, second, signs in self._blocks(np.flatnonzero(multipliers)):
            u = self.X[first] - self.X[second]
            total += product(u.T * (signs * multipliers[rows]), u)
        return total

    def _blocks(self, wanted: Indices) -> Iterator[tuple[Indices, Indices, Indices, Rationals]]:
        for start in range(0, len(wanted), _BLOCK_ROWS):
            rows = wanted[start : start + _BLOCK_ROWS]
            for ends, signs in self.sides:
                yield rows, ends[rows, 0], ends[rows, 1], signs[rows]


def state(model: Model, data: Data) -> Statement:
    """Raises ValueError, with the reason, for a problem that cannot be stated so."""
    parts, listed = _parts(model, data)
    used, indices = np.unique(listed.indices, return_inverse=True)
    X, indices = exact(listed.X[used]), indices.reshape(listed.indices.shape)
    if isinstance(listed, Pairs):
        labels, sides = listed.labels.astype(object), [(indices, -listed.labels.astype(object))]
    else:
        labels, ones = np.zeros(len(listed), dtype=object), np.ones(len(listed), dtype=object)
        sides = [(indices[:, listed._near], -ones), (indices[:, listed._far], ones)]

    identity = exact(np.eye(X.shape[1]))
    if isinstance(model, LMNNModel):  # its parts hold 1 / P, rounded
        i, j = np.unique(sides[0][0], axis=0).T
        cost = gram(X[i] - X[j]) / len(i) + identity * number(model.ridge)
        square = constant = fmpq(0)
    else:
        cost, square, constant = _penalty(model, parts, identity)
    if parts.cone == "symmetric" and not square:
        raise _refusal(model, "it has neither a cone nor a Frobenius penalty")
    gamma, floor = number(parts.gamma), 0.0 if parts.floor is None else parts.floor
    return Statement(
        X,
        sides,
        labels,
        exact(listed.weights),
        exact(listed.margins),
        type(parts._loss) is SquaredHinge,
        cost * gamma,
        square * gamma,
        constant * gamma,
        exact(floor if np.ndim(floor) else floor * np.eye(len(identity))),
        parts.cone,
        parts.free_threshold,
    )


def _parts(model: Model, data: Data) -> tuple[MetricModel, Relative | Pairs]:
    features = data.X.shape[1]
    if features > MOST_FEATURES or len(data) * features > MOST_ENTRIES:
        raise ValueError(
            f"prove takes at most {MOST_FEATURES} features, and {MOST_ENTRIES:,} for comparisons "
            f"times features; these data have {features} features and {len(data):,} comparisons"
        )
    if not model._is_its_parts:
        raise _refusal(model, "it has a program of its own")
    if type(model)._instance is not Model._instance:
        raise _refusal(model, "it is not a sum of losses of squared distances")
    parts, listed = model.parts(data)
    if isinstance(model, LMNNModel) and type(model).parts is not LMNNModel.parts:
        raise _refusal(model, "it changes the parts of LMNNModel")
    if not np.array_equal(listed.X, data.X):
        raise _refusal(model, "it moves the points, which rounds them")
    if type(parts._loss) not in (Hinge, SquaredHinge):
        raise _refusal(model, f"its loss is {parts.loss!r}")
    if parts.cone not in _CONES:
        raise _refusal(model, f"its cone is {parts.cone!r}")
    if parts.limits:
        raise _refusal(model, "it has limits")
    parts._dimension(listed)
    return parts, listed if isinstance(listed, Pairs) else parts._triplets(listed)


def _penalty(model: Model, parts: MetricModel, identity: Rationals) -> tuple[Rationals, fmpq, fmpq]:
    cost, square, constant = 0 * identity, fmpq(0), fmpq(0)
    for share, term in parts._penalty.terms():
        weight = number(share)
        if type(term) is Trace:
            L = term.form(len(identity)).gram
            cost += identity * (weight * number(L.ridge))
            for own, matrix in L.terms:
                if type(matrix) is not Entries:
                    raise _refusal(model, "its L is computed in floating point")
                cost += exact(matrix.L) * (weight * number(own))
        elif type(term) is Frobenius:
            prior = exact(np.broadcast_to(term._centre(len(identity)), identity.shape))
            cost -= prior * (2 * weight)
            square, constant = square + weight, constant + weight * (prior * prior).sum()
        else:
            raise _refusal(model, f"its penalty has {term!r}")
    return cost, square, constant


def _refusal(model: Model, reason: str) -> ValueError:
    return ValueError(
        f"prove cannot take {type(model).__name__}: {reason}. It takes the hinge and squared hinge "
        f"under Trace and Frobenius, in the cones {', '.join(_CONES)}; "
        "certify bounds other models in floating point"
    )
