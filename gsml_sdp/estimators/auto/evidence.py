"""The candidates' marks, and the choice that they support."""

from typing import Any

import numpy as np

from gsml_sdp.checks import Array, Indices
from gsml_sdp.estimators.auto.candidates import PLAIN, Candidate

# Leads, in standard errors.
_OVER_PLAIN, _OVER_CLOSED_FORM, _HOPELESS = 1.0, 0.5, 2.5


class Evidence:
    """Marks by candidate and fold. Two candidates are compared on the folds that both have had.

    `weights` and `units` hold, for each fold, those of its marked rows.
    """

    def __init__(self, weights: list[Array], units: list[Indices]) -> None:
        self._weights, self._units = weights, units
        self.marks: dict[Candidate, dict[int, Array]] = {}
        self.dropped: set[Candidate] = set()

    def add(self, candidate: Candidate, fold: int, marks: Array) -> None:
        self.marks.setdefault(candidate, {})[fold] = marks

    def running(self) -> list[Candidate]:
        return [candidate for candidate in self.marks if candidate not in self.dropped]

    def drop_the_hopeless(self) -> None:
        """Closed forms cost too little to be worth dropping."""
        best = self._best(self.running())
        solved = (candidate for candidate in self.marks if not candidate.is_closed_form)
        self.dropped |= {other for other in solved if self._beats(best, other, _HOPELESS)}

    def choice(self) -> Candidate:
        """The best, unless the plain distance or another closed form is nearly as good."""
        if not (running := self.running()):
            return PLAIN
        best = self._best(running)
        if not self._beats(best, PLAIN, _OVER_PLAIN):
            return PLAIN
        simple = self._best([candidate for candidate in running if candidate.is_closed_form])
        return best if self._beats(best, simple, _OVER_CLOSED_FORM) else simple

    def row(self, candidate: Candidate) -> dict[str, Any]:
        """Its score, and its gain in score over the plain distance on the same rows."""
        folds = self.marks.get(candidate, {})
        row: dict[str, Any] = {"candidate": candidate.name}
        row |= dict.fromkeys(["score", "gain", "error"])
        if folds:
            row["score"] = self._mean({fold: marks[0] for fold, marks in folds.items()})[0]
            row["gain"], row["error"] = self._lead(candidate, PLAIN, slice(1))
        note = "dropped" if candidate in self.dropped else ""
        if not note and len(folds) < len(self._weights):
            note = "out of time"
        return row | {"folds": len(folds), "note": note}

    def _best(self, candidates: list[Candidate]) -> Candidate:
        return max(candidates, key=lambda candidate: round(self._lead(candidate, PLAIN)[0], 12))

    def _beats(self, first: Candidate, second: Candidate, errors: float) -> bool:
        lead, error = self._lead(first, second)
        return lead > errors * error + 1e-12

    def _lead(
        self, first: Candidate, second: Candidate, views: slice = slice(None)
    ) -> tuple[float, float]:
        ours, theirs = self.marks[first], self.marks[second]
        both = sorted(ours.keys() & theirs.keys())
        return self._mean({fold: (ours[fold] - theirs[fold])[views].mean(axis=0) for fold in both})

    def _mean(self, by_fold: dict[int, Array]) -> tuple[float, float]:
        """The weighted mean, and its standard error with the units taken as independent."""
        values = np.concatenate(list(by_fold.values()))
        weights = np.concatenate([self._weights[fold] for fold in by_fold])
        units = np.concatenate([self._units[fold] for fold in by_fold])
        weights = weights / weights.sum()
        mean = weights @ values
        return float(mean), float(np.linalg.norm(np.bincount(units, weights * (values - mean))))
