"""Side information: which points should be close, and which far apart."""

from gsml_sdp.comparisons.pairs import Pairs
from gsml_sdp.comparisons.quadruplets import Quadruplets, Relative
from gsml_sdp.comparisons.triplets import AllImpostors, Triplets

Data = Relative | Pairs | AllImpostors

__all__ = ["AllImpostors", "Data", "Pairs", "Quadruplets", "Relative", "Triplets"]
