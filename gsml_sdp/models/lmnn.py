"""Large margin nearest neighbour: the framework with L = Sigma_s (the paper's section 2.2.2)."""

from dataclasses import dataclass

import numpy as np

from gsml_sdp import checks
from gsml_sdp.comparisons import AllImpostors, Data
from gsml_sdp.models.formulation import Formulation, Model
from gsml_sdp.models.gsml import GSMLModel


@dataclass(frozen=True, eq=False)
class LMNNModel(Model):
    """GSML with L = Sigma_s + ridge I; Sigma_s is the mean of x_ij x_ij' over the distinct (i, j).

    With P such pairs, r * pull + (1 - r) * push is (1 - r) times this objective at
    gamma = P r / (1 - r).
    """

    ridge: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.positive_number("ridge", self.ridge, zero_allowed=True)

    def as_gsml(self, data: Data) -> GSMLModel:
        """The same problem, as an instance of the framework."""
        i, j = (data if isinstance(data, AllImpostors) else self._triplets(data)).targets.T
        x_ij = data.X[i] - data.X[j]
        sigma_s = x_ij.T @ x_ij / len(x_ij)
        return GSMLModel(self.gamma, L=sigma_s + self.ridge * np.eye(len(sigma_s)))

    def formulate(self, data: Data) -> Formulation:
        return self.as_gsml(data).formulate(data)
