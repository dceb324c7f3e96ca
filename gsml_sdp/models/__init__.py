"""The models, each a frozen dataclass whose `formulate` writes its CVXPY program.

Nothing here uses the iterative solvers' code, so their agreement with CVXPY is evidence.
"""

from gsml_sdp.models.d_ranking import DRankingModel
from gsml_sdp.models.formulation import Formulation, Model
from gsml_sdp.models.gsml import GSMLModel
from gsml_sdp.models.linear_d_ranking import LinearDRankingModel
from gsml_sdp.models.lmnn import LMNNModel
from gsml_sdp.models.pair_margin import PairMarginModel
from gsml_sdp.models.pairwise_svm import PairwiseSVMModel
from gsml_sdp.models.rca import RCAModel
from gsml_sdp.models.sml import SMLModel
from gsml_sdp.models.xing import XingModel

__all__ = [
    "DRankingModel",
    "Formulation",
    "GSMLModel",
    "LMNNModel",
    "LinearDRankingModel",
    "Model",
    "PairMarginModel",
    "PairwiseSVMModel",
    "RCAModel",
    "SMLModel",
    "XingModel",
]
