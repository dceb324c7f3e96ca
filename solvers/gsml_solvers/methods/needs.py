"""What a solver may need of a problem. Each need gives the reason why it is not met, or None."""

from collections.abc import Callable

from gsml_solvers.core.certificate import Certifiable
from gsml_solvers.core.problem import Problem

Need = Callable[[Problem], str | None]


def unmet(problem: Certifiable, *needs: Need) -> str | None:
    """The first reason to refuse. Every need implies that of listed comparisons."""
    if not isinstance(problem, Problem):
        return problem.unlike_the_rest
    return next(filter(None, (need(problem) for need in needs)), None)


def psd_cone(problem: Problem) -> str | None:
    if problem.cone.factored:
        return None
    return f"its cone is {problem.cone.name!r}, and this solver works on the PSD cone"


def no_limits(problem: Problem) -> str | None:
    return "it has linear limits, on which this solver cannot project" if problem.limits else None


def some_comparisons(problem: Problem) -> str | None:
    # The presolve may have met every comparison for free, and then W = 0 needs no step.
    if problem.count or not (problem.form.curved or problem.other_terms):
        return None
    return "it has no loss, and this solver steps through the losses"


def closed_form_penalty(problem: Problem) -> str | None:
    if not problem.other_terms:
        return None
    name = type(problem.other_terms[0][1]).__name__
    return f"its penalty has the term {name}, which this solver cannot differentiate"


def no_barrier(problem: Problem) -> str | None:
    if not problem.form.barrier:
        return None
    return "its penalty keeps W at full rank, and this solver builds W up from a low rank"


def loss_with_dual(problem: Problem) -> str | None:
    if problem.loss.each.has_dual:
        return None
    return "its loss is known only by its value and prox, and this solver needs its dual"


def hinge(problem: Problem) -> str | None:
    if problem.literal and problem.loss.kinks is not None:
        return None
    return "it has no hinge loss on each comparison, on whose kink this solver relies"


CLOSED_FORMS = (psd_cone, closed_form_penalty, loss_with_dual, no_limits)
