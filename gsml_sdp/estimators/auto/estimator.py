"""The estimator that chooses its metric by held-out score."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from gsml_sdp import checks, stages
from gsml_sdp.checks import Array
from gsml_sdp.errors import warn
from gsml_sdp.estimators.auto.candidates import PLAIN, Fitter
from gsml_sdp.estimators.auto.evidence import gather_evidence
from gsml_sdp.estimators.fitting import Fit
from gsml_sdp.estimators.held_out import HeldOut
from gsml_sdp.estimators.inputs import Supervision, with_points
from gsml_sdp.estimators.signatures import CrossValidating
from gsml_sdp.estimators.solves import Solved, plain_factor
from gsml_sdp.io.display import text_table

MOST_FEATURES = 4096  # a floor is a D x D matrix
_MOST_DIRECTIONS = 1000
_COLUMNS = {
    "candidate": "{}",
    "score": "{:.3f}",
    "gain": "{:+.3f}",
    "error": "{:.3f}",
    "folds": "{}",
    "note": "{}",
}


@dataclass(repr=False, eq=False)
class AutoMetric(CrossValidating):
    """The best of a few metrics on held-out rows, or a simpler one that is nearly as good.

    Parameters
    ----------
    scoring : {"accuracy", "balanced_accuracy", "retrieval", "r2"} or None
        The first two are those of 3-NN, retrieval is MAP@R, and R^2 is that of 10-NN. None is
        the first for classes, and the last for a continuous target.
    new_classes : bool
        Whether the metric is for classes that `fit` does not see. Folds then hold out classes.
    cv : int or splitter
        A number of folds, or a scikit-learn splitter of the points.
    time_budget : float or None
        Seconds for the fit. Candidates then get fewer folds, or none.
    n_jobs : int or None
        How many fits to run at once, through joblib.
    n_neighbors, n_impostors : int
        How many of each point's nearest classmates, and of its nearest others, to compare.
    n_rounds : int
        As for `GSML`.
    **settings
        Those of `MetricLearner`, which also lists the attributes.

    Attributes
    ----------
    choice_, measure_ : str
        The candidate chosen, and by what score. `result_` certifies its problem.
    candidates_ : list of dict
        A row for each candidate, as `report` lays them out.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gsml_sdp import AutoMetric
    >>> X, y = load_iris(return_X_y=True)
    >>> AutoMetric(cv=2).fit(X, y).measure_
    '3-NN accuracy'
    """

    scoring: str | None = None
    _: KW_ONLY
    new_classes: bool = False
    time_budget: float | None = None
    n_jobs: int | None = None

    _targets = ("auto", "classes", "continuous")

    def report(self) -> str:
        """Say what was chosen, and each candidate's score and gain over the plain distance."""
        check_is_fitted(self)
        heading = f"Chose {self.choice_!r} on {self.scale_ or 'unscaled'} features"
        return f"{heading}, by held-out {self.measure_}:\n{text_table(self.candidates_, _COLUMNS)}"

    def _learn(self, fit: Fit) -> Solved:
        given, miner, solves = fit.given, fit.miner, fit.solves
        held = HeldOut(given, fit.folds(self.cv), self.scoring, self.new_classes, self.random_state)
        with stages.time_limited(self.time_budget):
            fitter = Fitter(
                with_points(given, self._narrowed(given.X)), miner, solves, self.n_components
            )
            evidence = gather_evidence(fitter, held, self.n_jobs)
            chosen = evidence.choice()
            self.choice_, self.measure_ = chosen.name, held.measure
            self.candidates_ = [evidence.row(candidate) for candidate in fitter.candidates()]
            if not held.folds:
                warn(
                    "too few data to hold some out, so the distance is the plain one", stacklevel=4
                )
            if not chosen.is_closed_form:
                return fitter.solved(chosen)
        if chosen == PLAIN and self._basis is not None and not self.n_components:
            return Fitter(given, miner, solves).plain_unprojected()
        return fitter.solved(chosen)

    def _narrowed(self, X: Any) -> Array:
        """X as a dense array, or if it is too wide for a floor, its part along `_basis`."""
        (count, width), self._basis = X.shape, None
        side = width if width <= MOST_FEATURES else min(_MOST_DIRECTIONS, count)
        size = 8.0 * side * (4 * count + 3 * width + 7 * side)
        work = f"AutoMetric on {count:,} x {width:,} points"
        checks.fits(work, size, self.memory_limit, "use GSML, or fewer rows or features")
        if width <= MOST_FEATURES:
            return checks.dense(X, work, self.memory_limit)
        self._basis = normalize(plain_factor(X, side))
        return X @ self._basis.T

    def _factor(self, solved: Solved, given: Supervision) -> Any:
        if solved.data.X.shape[1] > MOST_FEATURES:
            return plain_factor(given.X)
        factor = super()._factor(solved, given)
        return factor if self._basis is None else factor @ self._basis
