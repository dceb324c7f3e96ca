"""The candidates' marks on the folds, and the choice that they support."""

import time
from dataclasses import replace
from itertools import groupby, product, takewhile
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from gsml_sdp import stages
from gsml_sdp.checks import Array
from gsml_sdp.errors import ConvergenceWarning, quietly
from gsml_sdp.estimators.auto.candidates import PLAIN, Candidate, Fitter
from gsml_sdp.estimators.held_out import Fold, HeldOut
from gsml_sdp.estimators.inputs import Labelled, with_points
from gsml_sdp.estimators.solves import Solves

# In standard errors: the lead over the plain distance that counts, and the lag that is hopeless.
# Tuples are given because the plain distance does not do, so there it gets less credit.
_CLEAR, _CLEAR_ON_TUPLES, _HOPELESS = 1.5, 0.5, 2.5
_ENOUGH_ROWS = 1500  # held out; further folds would seldom change the choice
_FINAL_FIT = 2.0  # times a fold's seconds: it has more rows, and a finer tolerance


class Evidence:
    """Marks by candidate and fold. Two candidates are compared on the folds that both have had."""

    def __init__(self, held: HeldOut, folds: list[Fold]) -> None:
        self.held, self.folds = held, folds
        self.clear = _CLEAR if isinstance(held.given, Labelled) else _CLEAR_ON_TUPLES
        self.marks: dict[Candidate, dict[int, Array]] = {}
        self.dropped: set[Candidate] = set()

    def drop_the_hopeless(self, unseen: float) -> None:
        """Those far behind the best, or unlikely to get a clear lead in the `unseen` share of the
        folds. Closed forms cost too little to be worth dropping."""
        best, needed = self._best(), self.clear - _HOPELESS * unseen
        for other in (candidate for candidate in self.marks if not candidate.is_closed_form):
            if self._beats(best, other, _HOPELESS) or not self._beats(other, PLAIN, needed):
                self.dropped.add(other)

    def choice(self) -> Candidate:
        """The best, if it is clearly better than the plain distance."""
        leads = self.marks and self._beats(self._best(), PLAIN, self.clear)
        return self._best() if leads else PLAIN

    def row(self, candidate: Candidate) -> dict[str, Any]:
        """Its score, and its gain in score over the plain distance on the same rows."""
        folds = self.marks.get(candidate, {})
        row = {"candidate": candidate.name} | dict.fromkeys(["score", "gain", "error"])
        if folds:
            row["score"] = self._mean({fold: marks[0] for fold, marks in folds.items()})[0]
            row["gain"], row["error"] = self._lead(candidate, PLAIN, view=0)
        note = "dropped" if candidate in self.dropped else "out of time"
        return row | {"folds": len(folds), "note": note * (len(folds) < len(self.folds))}

    def _best(self) -> Candidate:
        """Of equals the earliest, which is the simplest."""
        running = (candidate for candidate in self.marks if candidate not in self.dropped)
        return max(running, key=lambda candidate: round(self._lead(candidate, PLAIN)[0], 12))

    def _beats(self, first: Candidate, second: Candidate, errors: float) -> bool:
        lead, error = self._lead(first, second)
        return lead > errors * error + 1e-12

    def _lead(self, first: Candidate, second: Candidate, view: int = 1) -> Any:
        ours, theirs = self.marks[first], self.marks[second]
        both = sorted(ours.keys() & theirs.keys())
        return self._mean({fold: (ours[fold] - theirs[fold])[view] for fold in both})

    def _mean(self, by_fold: dict[int, Array]) -> Any:
        """The weighted mean, and its standard error with the units taken as independent."""
        values = np.concatenate(list(by_fold.values()))
        marked = np.concatenate([self.folds[number].marked for number in by_fold])
        weights = self.held.weights[marked] / self.held.weights[marked].sum()
        deviations = np.bincount(self.held.units[marked], weights * (values - weights @ values))
        return float(weights @ values), float(np.linalg.norm(deviations))


def gather_evidence(fitter: Fitter, held: HeldOut, n_jobs: int | None) -> Evidence:
    """Closed forms on every fold, and the others fold by fold, for as long as they keep up.

    The plain distance runs whatever the deadline. The others leave time for the final fit.
    """
    folds = held.folds
    if isinstance(held.cv, Integral):
        held_so_far = np.cumsum([len(fold.marked) for fold in folds])
        folds = folds[: 1 + np.searchsorted(held_so_far, _ENOUGH_ROWS)]
    evidence, X = Evidence(held, folds), fitter.given.X
    if X.shape[1] > len(X):  # the same distances, in fewer coordinates
        X = np.transpose(np.linalg.qr((X - X.mean(axis=0)).T, mode="r"))
    # With solves of its own, so that Ctrl-C never leaves a fold's metric in the estimator.
    apart = Solves(fitter.solves.options | {"progress": False})
    fitter = replace(fitter, given=with_points(fitter.given, X), solves=apart)

    def run(candidates: list[Candidate], numbers: range, seconds: float) -> None:
        families = [list(same) for _, same in groupby(candidates, lambda c: c.triplets)]
        tasks, until = list(product(numbers, families)), time.time() + seconds
        done = Parallel(n_jobs)(
            delayed(_marks)(fitter, held, folds[number], family, until) for number, family in tasks
        )
        for (number, _), marks in zip(tasks, done, strict=True):
            for candidate in marks:
                evidence.marks.setdefault(candidate, {})[number] = marks[candidate]

    run([c for c in fitter.candidates() if c.is_closed_form], range(len(folds)), stages.left())
    solved = [candidate for candidate in fitter.candidates() if not candidate.is_closed_form]
    # Time is kept for the final fit. How much is known once the first fold has been timed.
    began, reserve = time.time(), None
    for number in range(len(folds)):
        running = [candidate for candidate in solved if candidate not in evidence.dropped]
        seconds = stages.left() - reserve if reserve else stages.left() / (1 + _FINAL_FIT)
        run(running, range(number, number + 1), seconds)
        reserve = reserve or _FINAL_FIT * (time.time() - began)
        if number + 1 < len(folds):
            evidence.drop_the_hopeless(1 - (number + 1) / len(folds))
    return evidence


def _marks(
    fitter: Fitter, held: HeldOut, fold: Fold, family: list[Candidate], until: float
) -> dict[Candidate, Array]:
    """The marks of as many of the family as there is time for."""
    marks, X = {}, fitter.given.X
    fitter = replace(fitter, given=fold.training(fitter.given))
    with stages.time_limited(until - time.time()), quietly(ConvergenceWarning):
        for candidate in takewhile(lambda c: c == PLAIN or not stages.expired(), family):
            whole = candidate == PLAIN and not fitter.n_components  # X may be only a projection
            points = held.given.X if whole else X @ fitter.rough_factor(candidate).T
            if candidate.is_closed_form or not stages.expired():
                marks[candidate] = held.marks(fold, points)
    return marks
