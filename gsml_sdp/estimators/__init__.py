"""scikit-learn transformers over `solve`, for good results on raw data without tuning."""

from gsml_sdp.estimators.auto import AutoMetric
from gsml_sdp.estimators.comid import COMID
from gsml_sdp.estimators.cross_validated import GSMLCV
from gsml_sdp.estimators.itml import ITML
from gsml_sdp.estimators.lmnn import LMNN
from gsml_sdp.estimators.lsml import LSML
from gsml_sdp.estimators.pair_learners import PairwiseSVM, SparseRCA, SparseXing
from gsml_sdp.estimators.scml import SCML
from gsml_sdp.estimators.sdml import SDML
from gsml_sdp.estimators.sml import SML
from gsml_sdp.estimators.triplet_learners import GSML, DRanking

__all__ = [
    "COMID",
    "GSML",
    "GSMLCV",
    "ITML",
    "LMNN",
    "LSML",
    "SCML",
    "SDML",
    "SML",
    "AutoMetric",
    "DRanking",
    "PairwiseSVM",
    "SparseRCA",
    "SparseXing",
]
