"""Reasons for refusal that the solvers share."""

from gsml_solvers.core.problem import Certifiable, Problem
from gsml_solvers.operators.impostors import ImpostorProblem
from gsml_solvers.regularisers import Entrywise, Frobenius
from gsml_solvers.special import RankingProblem, VolumeProblem


def outside_psd_form(problem: Certifiable) -> str | None:
    """Why the problem is not a sum of losses over listed comparisons and PSD W, if it is not."""
    match problem:
        case ImpostorProblem():
            return "it needs the triplets listed, which data.to_triplets() does"
        case VolumeProblem():
            return "its constraint is a log-determinant, not a sum over comparisons"
        case RankingProblem():
            return "its variable is a vector, not a PSD matrix"
        case Problem(regulariser=Entrywise()):
            return "its W must be diagonally dominant, and this solver works on the PSD cone"
        case Problem(regulariser=Frobenius(psd=False)):
            return "its W need not be PSD, and this solver works on the PSD cone"
    return None
