"""From a model and its data to the numerical form that solvers work on, and back."""

from gsml_sdp.reductions.numerical_form import numerical_form
from gsml_sdp.reductions.presolve import Reduction, presolve

__all__ = ["Reduction", "numerical_form", "presolve"]
