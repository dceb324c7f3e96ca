"""Column generation over a basis of directions, with an interior point for each restricted LP."""

from gsml_solvers.methods.column_generation.solver import ColumnGeneration

__all__ = ["ColumnGeneration"]
