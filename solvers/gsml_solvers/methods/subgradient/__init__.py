"""Projected subgradient descent."""

from gsml_solvers.methods.subgradient.solver import STEP_RULES, Subgradient

__all__ = ["STEP_RULES", "Subgradient"]
