"""What a solver may need of a problem. Each need gives the reason why it is not met, or None."""

from collections.abc import Callable

from gsml_solvers.core.problem import Problem

Need = Callable[[Problem], str | None]


def unmet(problem: Problem, *needs: Need) -> str | None:
    """The first reason to refuse. Every need implies that of one metric on listed comparisons."""
    return next(filter(None, (each(problem) for each in (one_metric, listed, *needs))), None)


def need(reason: str) -> Callable[[Callable[[Problem], object]], Need]:
    """Make a need of a test. `reason` is for a problem that fails it."""

    def of(holds: Callable[[Problem], object]) -> Need:
        return lambda problem: None if holds(problem) else reason

    return of


@need("it is not one matrix in a cone, on compared points")
def one_metric(problem: Problem) -> bool:
    return problem.is_single_metric


@need("it needs the triplets listed, which data.to_triplets() does")
def listed(problem: Problem) -> bool:
    return problem.losses[0].listed


@need("its loss is not one function of each comparison's margin")
def separable(problem: Problem) -> bool:
    return problem.loss.each.separable


@need("it has no loss, and this solver steps through the losses")
def some_comparisons(problem: Problem) -> bool:
    # The presolve may have met every comparison for free, and then W = 0 needs no step.
    return problem.count > 0 or not (problem.form.curved or problem.other_terms)


@need("its penalty keeps W at full rank, and this solver builds W up from a low rank")
def no_barrier(problem: Problem) -> bool:
    return not problem.form.barrier


@need("its loss is known only by its value and prox, and this solver needs its dual")
def loss_with_dual(problem: Problem) -> bool:
    return problem.loss.each.has_dual


@need("it has no hinge loss on each comparison, on whose kink this solver relies")
def hinge(problem: Problem) -> bool:
    return problem.loss.kinks is not None and not problem.comparisons.pooled


def psd_cone(problem: Problem) -> str | None:
    if problem.cone.factored:
        return None
    return f"its cone is {problem.cone.name!r}, and this solver works on the PSD cone"


def one_loss(problem: Problem) -> str | None:
    if problem.constraints:
        return "it has constraints, such as linear limits, on which this solver cannot project"
    return "it has several losses, and this solver takes one" if problem.losses[1:] else None


def closed_form_penalty(problem: Problem) -> str | None:
    if not problem.other_terms:
        return None
    name = type(problem.other_terms[0][1]).__name__
    return f"its penalty has the term {name}, which this solver cannot differentiate"


CLOSED_FORMS = (one_loss, separable, psd_cone, closed_form_penalty, loss_with_dual)
