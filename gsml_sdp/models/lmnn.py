"""Large margin nearest neighbour: the framework with L = Sigma_s (the paper's section 2.2.2)."""

from dataclasses import dataclass

import numpy as np

from gsml_sdp import checks
from gsml_sdp.comparisons import Data
from gsml_sdp.models.base import Model, setting
from gsml_sdp.models.formulation import Formulation
from gsml_sdp.models.gsml import GSMLModel
from gsml_sdp.models.metric import MetricModel
from gsml_sdp.parts import Trace
from gsml_solvers.core.gram import Gram, Rows


@dataclass(frozen=True, eq=False)
class LMNNModel(Model, gamma_weighs_penalty=True):
    r"""Large margin nearest neighbour, as a case of `GSMLModel`.

    .. math::

        \min_{W \succeq 0} \; \sum_t [1 + d_W(x_{ij}) - d_W(x_{ik})]_+
        + \gamma \operatorname{tr}((\Sigma_s + \text{ridge} \cdot I) W)

    :math:`\Sigma_s` is the mean of :math:`x_{ij} x_{ij}^\top` over the P distinct near pairs. On
    `Triplets.all_impostors` this is the classical model.

    Parameters
    ----------
    gamma : float, default 1.0
        The weight of the penalty. LMNN's usual ``r * pull + (1 - r) * push`` is ``1 - r`` times
        this objective at ``gamma = P * r / (1 - r)``.
    ridge : float, default 0.0
        The multiple of the identity that is added to :math:`\Sigma_s`.

    Examples
    --------
    >>> from gsml_sdp import Triplets, solve
    >>> from gsml_sdp.models import LMNNModel
    >>> data = Triplets.all_impostors([[0.0], [1.0], [3.0], [4.0]], [0, 0, 1, 1], n_targets=1)
    >>> solve(LMNNModel(), data).W.round(3).tolist()
    [[0.333]]
    """

    ridge: float = setting(0.0, checks.positive_number, zero_allowed=True)

    def as_gsml(self, data: Data) -> GSMLModel:
        """State the same problem as a `GSMLModel`.

        Parameters
        ----------
        data : Triplets or Quadruplets
            The comparisons, whose near pairs make up L.

        Returns
        -------
        GSMLModel
            The model with the same gamma and that L.

        Examples
        --------
        >>> from gsml_sdp import Triplets
        >>> from gsml_sdp.models import LMNNModel
        >>> data = Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]])
        >>> LMNNModel(ridge=0.5).as_gsml(data).L.tolist()
        [[1.5]]
        """
        i, j = self._relative(data).targets.T
        x_ij = data.X[i] - data.X[j]
        sigma_s = x_ij.T @ x_ij / len(x_ij)
        return GSMLModel(self.gamma, L=sigma_s + self.ridge * np.eye(len(sigma_s)))

    def formulate(self, data: Data) -> Formulation:
        return self.as_gsml(data).formulate(data)

    def parts(self, data: Data) -> tuple[MetricModel, Data]:
        """State the problem as a `MetricModel` with a `Trace` penalty, and its comparisons.

        Sigma_s stays a list of differences, since forming it would square their condition number.

        Parameters
        ----------
        data : Triplets or Quadruplets
            The comparisons.

        Returns
        -------
        tuple
            The composed model, and the comparisons to give it.
        """
        targets = (data := self._relative(data)).targets
        sigma_s = Gram.of(Rows.of_differences(data.X, targets)) * (1 / len(targets))
        return MetricModel(self.gamma, penalty=Trace(sigma_s + Gram(ridge=self.ridge))), data
