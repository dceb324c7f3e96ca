"""Newton's method on the optimality conditions

    Z = C + q W - sum_t a_t A_t             W Z = b I
    <A_t, W> + y_t mu = h'(a_t) + s - xi    s a = 0,  xi (cap - a) = 0
    nu = c - sum_t a_t y_t                  (mu - 1) nu = 0, or nu = 0 for a free mu

of: minimise sum_t loss(<A_t, W> + y_t mu) + <C, W> + q |W|^2 / 2 - b log det W + c mu. Since
the loss enters through its dual term h, one iteration serves them all; for the hinge h' = 1.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gsml_solvers.arrays import Array
from gsml_solvers.core.loss import Losses
from gsml_solvers.methods.interior_point.linear_system import LinearSystem
from gsml_solvers.methods.interior_point.packing import Triangle
from gsml_solvers.methods.interior_point.state import Direction, State


@dataclass(frozen=True, eq=False)
class Program:
    near: Array  # the x_ij as columns, so that loops run along the comparisons
    far: Array  # the x_ik
    count: int  # of comparisons, which is one if they are pooled
    signs: Array | None
    loss: Losses
    lowest_threshold: float
    cost: Array  # C
    curvature: float  # q
    barrier: float  # b
    threshold_cost: float  # c
    centre: Array | None  # where the quadratic term is least, if not at zero

    @property
    def capped(self) -> bool:
        """Whether the loss caps its multipliers."""
        return self.loss.each.cap < np.inf


class Newton:
    """The conditions, linearised at one state."""

    def __init__(self, program: Program, state: State) -> None:
        self.program, self.state, self.barrier = program, state, program.barrier
        self.linear = program.loss.kinks is not None and not (program.curvature or program.barrier)
        count, basis, spectrum = program.count, state.basis, state.spectrum
        self.triangle, self.rotation, self.bend = Triangle(len(basis)), None, 0.0
        if program.curvature:
            # Along the singular vectors of the scaling, the Frobenius term acts entrywise.
            _, lengths, self.rotation = np.linalg.svd(basis)
            basis = basis @ self.rotation.T
            self.bend = (
                program.curvature * np.outer(lengths, lengths).take(self.triangle.upper) ** 2
            )
        self.means = (spectrum[:, None] + spectrum) / 2

        multipliers, centre = state.dual[:count], self._packed(state.centre)
        slope, curvature = program.loss.dual_derivatives(multipliers, state.dual[count : 2 * count])
        self.ratio = state.primal / state.dual
        diagonal = curvature + self.ratio[:count]
        if program.capped:
            diagonal += self.ratio[count : 2 * count]
        near, far = basis.T @ program.near, basis.T @ program.far
        self.system = LinearSystem(near, far, 1 + self.bend, diagonal)
        self.margin_residual = slope + self._net(state.primal) - self.system.margins(centre)
        cost = self.triangle.pack(basis.T @ program.cost @ basis)
        self.dual_residual = cost + (self.bend - 1) * centre - self.system.scatter(multipliers)
        if program.signs is not None:
            self.margin_residual -= program.signs * state.threshold
            self.per_threshold = self.system.solve(0 * centre, -program.signs)

    def direction(self, matrix_change: Array, scalar_change: Array) -> Direction:
        program, scalar_sum = self.program, scalar_change / self.state.dual
        W, a, scatter = self.system.solve(
            self._packed(matrix_change / self.means) - self.dual_residual,
            self.margin_residual + self._net(scalar_sum),
        )
        threshold, floor_multiplier = 0.0, list[float]()
        if program.signs is not None:
            threshold, floor_multiplier = self._threshold_step(program.signs, a, scalar_sum[-1])
            W, a, scatter = (
                fixed + threshold * unit
                for fixed, unit in zip((W, a, scatter), self.per_threshold, strict=True)
            )
        # Z comes from the dual equation, which rounding must not spoil: the certificate needs it.
        Z = self.dual_residual + self.bend * W - scatter
        dual = np.concatenate([a, -a if program.capped else [], floor_multiplier])
        primal = scalar_sum - self.ratio * dual
        return Direction(self._unpacked(W), self._unpacked(Z), primal, dual, threshold)

    def _threshold_step(
        self, signs: Array, a: Array, floor_sum: float
    ) -> tuple[float, list[float]]:
        """The change in mu, and in nu if there is one, given the change in a at fixed mu."""
        residual = self.program.threshold_cost - float(signs @ (self.state.dual[: len(a)] + a))
        response = -float(signs @ self.per_threshold[1])
        if self.program.lowest_threshold == -np.inf:
            return -residual / response, []
        residual -= self.state.dual[-1]
        threshold = (floor_sum - self.ratio[-1] * residual) / (1 + self.ratio[-1] * response)
        return threshold, [residual + response * threshold]

    def _net(self, stacked: Array) -> Array:
        """The surplus part less the shortfall part."""
        count, capped = self.program.count, self.program.capped
        return stacked[:count] - stacked[count : 2 * count] if capped else stacked[:count]

    def _packed(self, matrix: Array) -> Array:
        turn = self.rotation
        return self.triangle.pack(matrix if turn is None else turn @ matrix @ turn.T)

    def _unpacked(self, entries: Array) -> Array:
        turn, matrix = self.rotation, self.triangle.unpack(entries)
        return matrix if turn is None else turn.T @ matrix @ turn
