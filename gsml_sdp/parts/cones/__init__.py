"""The cones that W may be kept in."""

from gsml_sdp.parts.base import Cone
from gsml_sdp.parts.cones.diagonal import Diagonal
from gsml_sdp.parts.cones.diagonally_dominant import DiagonallyDominant
from gsml_sdp.parts.cones.psd import PSD
from gsml_sdp.parts.cones.symmetric import Symmetric

CONES: dict[str, Cone] = {
    cone.name: cone for cone in (PSD(), Diagonal(), DiagonallyDominant(), Symmetric())
}
