"""Operator splitting, for any parts: ADMM, then Newton's method on its augmented Lagrangian."""

from gsml_solvers.methods.splitting.solver import Splitting

__all__ = ["Splitting"]
