"""GSML with gamma chosen by cross-validation along the warm-started path."""

from dataclasses import dataclass
from itertools import takewhile
from numbers import Integral
from typing import Any

import numpy as np

from gsml_sdp import checks, stages
from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Relative
from gsml_sdp.errors import ConvergenceWarning, quietly, warn
from gsml_sdp.estimators.fitting import Fit
from gsml_sdp.estimators.held_out import HeldOut
from gsml_sdp.estimators.inputs import Supervision
from gsml_sdp.estimators.mining import SHARE, Miner
from gsml_sdp.estimators.signatures import CrossValidating
from gsml_sdp.estimators.solves import Solved, Solves
from gsml_solvers.core.interrupts import uninterrupted


@dataclass(repr=False, eq=False)
class GSMLCV(CrossValidating):
    """`GSML`, with the gamma that does best on held-out points.

    Each fold finds its triplets among its own training points, and is scored by 3-NN accuracy on
    the others. Given tuples, it trains on those that lie wholly among its training points and is
    scored on those whose first point is held out.

    Parameters
    ----------
    gamma_ratios : int or array
        The candidates, as shares of `gamma_max`. A count spaces them from 0.1 to 3e-4.
    cv : int or splitter
        A number of folds, or a scikit-learn splitter of the points.
    n_neighbors, n_impostors : int
        How many of each point's nearest classmates, and of its nearest others, to compare.
    n_rounds : int
        As for `GSML`.
    **settings
        Those of `MetricLearner`, which also lists the attributes.

    Attributes
    ----------
    gammas_ : array
        The candidates, largest first; only the one chosen if `time_limit` has run out.
    cv_scores_ : array (folds, gammas)
    path_ : GammaPath
        The results at `gammas_` on all the data.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gsml_sdp import GSMLCV
    >>> X, y = load_iris(return_X_y=True)
    >>> GSMLCV(3, cv=2).fit(X, y).cv_scores_.shape
    (2, 3)
    """

    gamma_ratios: Any = 8

    def _learn(self, fit: Fit) -> Solved:
        given, solves, ratios, scores = fit.given, fit.solves, self._ratios(), []
        held = HeldOut(given, fit.folds(self.cv), random_state=self.random_state)
        triplets = _mined(fit.miner, given, solves)
        apart = Solves(solves.rough_options)  # so that Ctrl-C never leaves a fold's metric
        with stages.time_limited(stages.left() * 2 / 3), quietly(ConvergenceWarning):
            for fold in takewhile(lambda _: not stages.expired(), held.folds):
                path = _path(_mined(fit.miner, fold.training(given), apart), ratios, apart)
                if not stages.expired():
                    scores.append([held.score(fold, given.X @ r.components.T) for r in path])
        self.cv_scores_ = np.reshape(scores, (-1, len(ratios)))
        if scores:  # averaged with its neighbours', a score has less noise
            padded = np.pad(self.cv_scores_.mean(axis=0), 1, mode="edge")
            chosen = np.convolve(padded, [0.25, 0.5, 0.25], mode="valid").round(12).argmax().item()
        else:
            lack = "too little time" if held.folds else "too few data"
            warn(f"{lack} to cross-validate; gamma is the default", stacklevel=4)
            chosen = np.abs(np.log(ratios / SHARE)).argmin().item()
        if stages.expired():  # each gamma would still cost a certificate
            ratios, self.cv_scores_, chosen = ratios[[chosen]], self.cv_scores_[:, [chosen]], 0
        self.path_ = _path(triplets, ratios, solves, chosen)
        self.gammas_ = self.path_.gammas
        assert solves.best
        return solves.best

    def _ratios(self) -> Array:
        if isinstance(self.gamma_ratios, Integral):
            return np.geomspace(
                0.1, 3e-4, checks.positive_integer("gamma_ratios", self.gamma_ratios)
            )
        ratios = np.unique(np.asarray(self.gamma_ratios, dtype=float))[::-1]
        if not len(ratios) or not ((ratios > 0) & (ratios < 1)).all():
            raise ValueError("gamma_ratios must be a count, or numbers between 0 and 1")
        return ratios


def _mined(miner: Miner, given: Supervision, solves: Solves) -> Relative:
    return miner.rounds(given, solves).data if miner.has_rounds(given) else miner.triplets(given)


def _path(triplets: Relative, ratios: Array, solves: Solves, chosen: int = 0) -> Any:
    """The results at these shares of `gamma_max`. The `chosen` one becomes the best."""
    from gsml_sdp.models import GSMLModel
    from gsml_sdp.solving.stopping import solve_path, stop_if_interrupted

    gammas = ratios * solves.gamma_max(GSMLModel(), triplets)
    stages.stage("solving along the path")
    with uninterrupted():
        path = solve_path(GSMLModel(), triplets, gammas, **solves.options)
        # Cut short of the chosen gamma, a path is still better than nothing.
        finished = sum(result.status != "interrupted" for result in path)
        if len(path) and (chosen < finished or not solves.best):
            last = min(chosen, len(path) - 1)
            solves.best = Solved(GSMLModel(float(gammas[last])), triplets, path[last])
    stop_if_interrupted(path)
    return path
