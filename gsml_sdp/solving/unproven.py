"""A model that has only its CVXPY program. CVXPY can solve it, and nothing can prove the answer."""

import numpy as np
from cvxpy.constraints import PSD

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Data
from gsml_sdp.models import Formulation, Model
from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.metric import Explicit, Factored, Iterate, Metric
from gsml_solvers.linalg.psd import symmetric_part

_AS_GOOD_AS_PSD = 1e-6  # a negative eigenvalue beside the largest: the conic solvers' own error


class Reported(float):
    """CVXPY's objective, in an iterate's `state`. Only CVXPY knows the other variables."""


class OwnProgram(Certifiable):
    unlike_the_rest = "it has a program of its own, which only CVXPY's solvers can read"
    provable = False

    def __init__(self, model: Model, data: Data) -> None:
        program = model.formulate(data)
        if not isinstance(program, Formulation):
            raise TypeError(f"{type(model).__name__}.formulate must return a Formulation")
        self.program, self.has_threshold = program, program.threshold is not None

    @property
    def dimension(self) -> int:
        return self.program.W.shape[-1]

    @property
    def shape(self) -> tuple[int, int]:
        return self.program.W.size // self.dimension, self.dimension

    def held(self, W: Array) -> Metric:
        if self.program.W.shape != (self.dimension,) * 2:
            return Factored(np.reshape(W, self.shape))
        values = np.linalg.eigvalsh(W := symmetric_part(W))
        error = _AS_GOOD_AS_PSD * values[-1] + self._cone_violation(W)
        return Factored.projected(W) if values[0] >= -error else Explicit(W)

    def _cone_violation(self, W: Array) -> float:
        """How far W is outside the program's own semidefinite constraints on it."""
        variable = self.program.W
        variable.project_and_assign(W)
        cones = [
            constraint
            for constraint in self.program.constraints.values()
            if isinstance(constraint, PSD) and all(v is variable for v in constraint.variables())
        ]
        return max((float(cone.violation()) for cone in cones), default=0.0)

    def origin(self) -> Iterate:
        return Iterate(Factored.zero(self.dimension))

    def feasible(self, iterate: Iterate) -> Iterate:
        return iterate

    def objective(self, iterate: Iterate) -> float:
        return float(iterate.state) if isinstance(iterate.state, Reported) else np.inf

    def lower_bound(self, iterate: Iterate) -> float:
        return -np.inf
