"""The losses of a margin m."""

from gsml_sdp.parts.base import Loss
from gsml_sdp.parts.losses.exponential import Exponential
from gsml_sdp.parts.losses.hinge import Hinge
from gsml_sdp.parts.losses.logistic import Logistic
from gsml_sdp.parts.losses.squared_hinge import SquaredHinge

LOSSES: dict[str, Loss] = {
    loss.name: loss for loss in (Hinge(), SquaredHinge(), Exponential(), Logistic())
}
