"""COMID: Kunapuli and Shavlik, "Mirror Descent for Metric Learning"."""

from gsml_solvers.methods.mirror_descent.solver import MirrorDescent
from gsml_solvers.methods.mirror_descent.stream import Stream

__all__ = ["MirrorDescent", "Stream"]
