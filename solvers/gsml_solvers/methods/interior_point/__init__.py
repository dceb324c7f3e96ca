"""A primal-dual interior-point method that exploits the rank-two structure of the A_t."""

from gsml_solvers.methods.interior_point.solver import InteriorPoint, central_path

__all__ = ["InteriorPoint", "central_path"]
