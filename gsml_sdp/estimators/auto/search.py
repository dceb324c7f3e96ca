"""Fitting the candidates on the folds: in parallel, cheapest first, and within a time budget."""

import time
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING

from sklearn.utils.parallel import Parallel, delayed

from gsml_sdp.checks import Array
from gsml_sdp.estimators.auto.candidates import Candidate, Fitter, candidates_for
from gsml_sdp.estimators.auto.evidence import Evidence
from gsml_sdp.estimators.auto.scoring import Examiner, Fold
from gsml_sdp.estimators.held_out import training_part

if TYPE_CHECKING:
    from gsml_sdp.estimators.auto.estimator import AutoMetric

_FINAL_FIT = 2.0  # times a fold's seconds: it has more rows, and a finer tolerance


class OutOfTime(Exception):
    """A solve on a fold met the deadline, so its metric is not the candidate's."""


def search(
    learner: "AutoMetric", examiner: Examiner, folds: list[Fold], deadline: float
) -> Evidence:
    """Closed forms on every fold, the others on the first, and those that keep up on the rest.

    The closed forms run whatever the `deadline`, a `time.time()`. The others leave time for the
    final fit.
    """
    weights, units = examiner.weights(), examiner.units()
    evidence = Evidence([weights[f.marked] for f in folds], [units[f.marked] for f in folds])
    # Without what a worker has no use for, and should not be sent.
    bare = replace(learner, preprocessor=None, kernel=None, cv=None, verbose=False)

    def run(candidates: list[Candidate], numbers: range, until: float) -> float:
        """Returns the longest time that one family took on one fold."""
        families = [list(same) for _, same in groupby(candidates, lambda c: c.triplets)]
        tasks = [(number, family) for number in numbers for family in families]
        done = Parallel(learner.n_jobs)(
            delayed(_marks)(bare, examiner, folds[number], family, until)
            for number, family in tasks
        )
        for (number, family), (marks, _) in zip(tasks, done, strict=True):
            for candidate, each in zip(family, marks, strict=False):
                evidence.add(candidate, number, each)
        return max((seconds for marks, seconds in done if marks), default=0.0)

    if folds:
        candidates = candidates_for(examiner.given)
        run([c for c in candidates if c.is_closed_form], range(len(folds)), deadline)
        solved, now = [c for c in candidates if not c.is_closed_form], time.time()
        seconds = run(solved, range(1), now + (deadline - now) / (1 + _FINAL_FIT))
        evidence.drop_the_hopeless()
        left = [candidate for candidate in evidence.running() if candidate in solved]
        run(left, range(1, len(folds)), deadline - _FINAL_FIT * seconds)
    return evidence


def _marks(
    learner: "AutoMetric", examiner: Examiner, fold: Fold, family: list[Candidate], until: float
) -> tuple[list[Array], float]:
    """The marks of as many of the family as there is time for, and the seconds taken."""
    started, marks = time.time(), []
    part = training_part(examiner.given, fold.train)
    assert part is not None
    fitter = Fitter(learner._for_a_fold(until), part)
    for candidate in family:
        if not candidate.is_closed_form and time.time() >= until:
            break
        try:
            marks.append(examiner.marks(fold, fitter.rough_components(candidate)))
        except OutOfTime:
            break
    return marks, time.time() - started
