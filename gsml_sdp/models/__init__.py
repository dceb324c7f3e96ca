"""The models, each a frozen dataclass whose `formulate` writes its CVXPY program.

Each also says which parts it is, and the solvers see only those. The programs use none of the
solvers' arithmetic, so their agreement is evidence.
"""

from gsml_sdp.models.base import Model
from gsml_sdp.models.d_ranking import DRankingModel
from gsml_sdp.models.formulation import Formulation
from gsml_sdp.models.gsml import GSMLModel
from gsml_sdp.models.itml import ITMLModel
from gsml_sdp.models.linear_d_ranking import LinearDRankingModel
from gsml_sdp.models.lmnn import LMNNModel
from gsml_sdp.models.lsml import LSMLModel
from gsml_sdp.models.metric import MetricModel
from gsml_sdp.models.pair_margin import PairMarginModel
from gsml_sdp.models.pairwise_svm import PairwiseSVMModel
from gsml_sdp.models.rca import RCAModel
from gsml_sdp.models.scml import SCMLModel
from gsml_sdp.models.sdml import SDMLModel
from gsml_sdp.models.sml import SMLModel
from gsml_sdp.models.xing import XingModel

__all__ = [
    "DRankingModel",
    "Formulation",
    "GSMLModel",
    "ITMLModel",
    "LMNNModel",
    "LSMLModel",
    "LinearDRankingModel",
    "MetricModel",
    "Model",
    "PairMarginModel",
    "PairwiseSVMModel",
    "RCAModel",
    "SCMLModel",
    "SDMLModel",
    "SMLModel",
    "XingModel",
]
