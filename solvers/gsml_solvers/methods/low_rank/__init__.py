"""W = F'F under an augmented Lagrangian, with L-BFGS inside and a rank that adapts."""

from gsml_solvers.methods.low_rank.solver import LowRank

__all__ = ["LowRank"]
