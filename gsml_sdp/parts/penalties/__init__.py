"""The penalties on W."""

from gsml_sdp.parts.penalties.frobenius import Frobenius
from gsml_sdp.parts.penalties.group_sparse import GroupSparse
from gsml_sdp.parts.penalties.l1 import L1
from gsml_sdp.parts.penalties.log_det import LogDet
from gsml_sdp.parts.penalties.trace import Trace

__all__ = ["L1", "Frobenius", "GroupSparse", "LogDet", "Trace"]
