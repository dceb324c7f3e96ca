"""Kunapuli and Shavlik's mirror descent, on a batch or on a stream."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from gsml_sdp import checks
from gsml_sdp.checks import Array, Indices
from gsml_sdp.comparisons import Pairs
from gsml_sdp.errors import ZeroMetricWarning, warn
from gsml_sdp.estimators.base import MetricLearner
from gsml_sdp.estimators.fitting import Fit, space_for
from gsml_sdp.estimators.inputs import Labelled, Reader, Supervision, rows_of, with_points
from gsml_sdp.estimators.labels import own_pair_labels
from gsml_sdp.estimators.learned_metric import LearnedMetric
from gsml_sdp.estimators.rows import Rows
from gsml_sdp.estimators.settings import check_settings
from gsml_sdp.estimators.solves import Solved, load_solvers
from gsml_sdp.estimators.space import Space
from gsml_sdp.estimators.stream import STREAM_SETTINGS, PairStream, latest
from gsml_solvers.core.interrupts import uninterrupted

_SHARE = 0.01  # of the weight at which the trace takes over
_SETTLING_POINTS = 200


@dataclass(repr=False, eq=False)
class COMID(MetricLearner):
    """A margin loss on pairs plus a trace term, by composite mirror descent.

    Parameters
    ----------
    gamma : float or "auto"
        The weight of the trace in `fit`. "auto" is 0.01 of `gamma_max`.
    rho : float or "auto"
        The weight of the trace in each pair's loss in `partial_fit`. "auto" is 0.01 of the
        features' mean variance.
    divergence : {"frobenius", "von_neumann", "burg"}
    loss : {"hinge", "squared_hinge", "exponential", "logistic"}
    solver : str
        That of `fit`: "primal_dual", which reaches `tol` sooner, or "comid", the poster's own.
    step_size : float or None
        Mirror descent's first step, which falls as 1 / sqrt(t). None takes it from the data.
    record : bool
        Whether `partial_fit` keeps its pairs and losses, as `regret` needs.
    n_pairs : int
        The most pairs to take from classes.
    **settings
        Those of `MetricLearner`, which also lists the attributes.

    Attributes
    ----------
    n_pairs_seen_, cumulative_loss_, rho_
        After `partial_fit`: the pairs so far, their summed loss, and the rho used.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gsml_sdp import COMID
    >>> X, y = load_iris(return_X_y=True)
    >>> COMID().partial_fit(X, y).n_pairs_seen_
    300
    """

    gamma: float | str = "auto"
    _: KW_ONLY
    rho: float | str = "auto"
    divergence: str = "frobenius"
    loss: str = "hinge"
    step_size: float | None = None
    record: bool = False
    n_pairs: int = 2000
    solver: Any = "primal_dual"
    tol: float = 1e-2

    _matrices = "features"

    def partial_fit(
        self, X: Any, y: ArrayLike | None = None, classes: ArrayLike | None = None
    ) -> Self:
        """Take one step on each pair of a batch, which has any form that `fit` takes.

        A triplet gives two pairs. A labelled point is paired with a classmate and with a point of
        another class, from this batch or the latest 30 of each class.

        Scaling and kernel are fixed by the first 200 points (with a kernel, `n_landmarks` if that
        is more). Until then each call measures them anew and replays the stream. After `fit`, the
        stream begins with that fit's pairs, in its coordinates.

        One pass proves nothing about the optimum, so `result_` becomes None. Ctrl-C is raised
        once the batch is in, so that the stream can go on from the next.

        Parameters
        ----------
        X, y
            The batch, as for `MetricLearner.fit`.
        classes : array, optional
            Accepted as scikit-learn's classifiers take it, and ignored: a new class may turn up
            at any time.

        Returns
        -------
        self
        """
        check_settings(self)
        load_solvers()
        reader = Reader(self, reset=not self.__sklearn_is_fitted__())
        batch, points = reader.supervision(X, y)
        plain = isinstance(batch, Labelled) or ((batch.weights == 1) & (batch.margins == 1)).all()
        if self.class_weight is not None or not plain:
            raise ValueError(
                "a stream takes no weights, margins or class_weight; use fit for those"
            )
        with uninterrupted():
            space = self._take(batch, points, reader)
            stream, examples = self._online.stream, self._online.examples
            self.result_: Any = None
            self.rho_, self.n_iter_ = self._online.rho, 1
            self.n_pairs_seen_, self.cumulative_loss_ = stream.n_seen, stream.cumulative_loss
            signs = (-1, 1) if reader.reset else self.metric_.pair_labels
            factor = stream.metric.principal().factor
            self.metric_ = LearnedMetric(
                space,
                factor,
                self.n_components or len(factor) or 1,
                float(np.sqrt(stream.threshold)),
                reader.coding,
                pair_labels=own_pair_labels(y if isinstance(batch, Pairs) else None, signs),
            )
            if examples:
                rows = Rows(examples.X @ self.scaled_components_.T, examples.y)
                self.metric_ = replace(self.metric_, rows=rows)
        if not self.rank_ and self._early is None:
            message = "the metric is still zero: the stream lacks dissimilar pairs, or rho is large"
            warn(message, ZeroMetricWarning, stacklevel=2)
        return self

    def batch_problem(self, n_pairs: int | None = None) -> tuple[Any, Pairs]:
        """Give the model and pairs whose objective is the stream's summed loss at a fixed metric.

        Regret is `cumulative_loss_` less `solve(*batch_problem()).objective`.

        Parameters
        ----------
        n_pairs : int, optional
            How many of the first pairs to cover; by default all.

        Returns
        -------
        model : PairMarginModel
        pairs : Pairs
        """
        from gsml_sdp.models import PairMarginModel

        differences, labels, _ = self._recorded()
        count = len(labels) if n_pairs is None else checks.positive_integer("n_pairs", n_pairs)
        if count > len(labels):
            raise ValueError(f"the stream has had only {len(labels)} pairs")
        if not self.rho_:
            raise ValueError("the batch problem needs a positive rho")
        points = np.vstack([np.zeros(differences.shape[1]), differences[:count]])
        indices = np.column_stack([np.arange(1, count + 1), np.zeros(count, dtype=int)])
        return PairMarginModel(self.rho_ * count, self.loss), Pairs(points, indices, labels[:count])

    def regret(self, n_points: int = 8) -> tuple[Indices, Array]:
        """Give the stream's summed loss, less that of the best fixed metric, at several lengths.

        The latter is taken at its certified lower bound, so regret is never understated.

        Parameters
        ----------
        n_points : int
            The most lengths to give. Each costs a solve.

        Returns
        -------
        lengths, regrets : array
            Up to `n_points` numbers of pairs, spaced on a log scale, and the regret after each.
        """
        from gsml_sdp.solving.stopping import solve_or_stop

        _, labels, losses = self._recorded()
        if len(set(labels)) < 2:
            raise ValueError("regret needs both similar and dissimilar pairs in the stream")
        first = max(int(np.argmax(labels != labels[0])) + 1, min(20, len(labels)))
        lengths = np.geomspace(len(labels), first, checks.positive_integer("n_points", n_points))
        counts = np.unique(lengths.round().astype(np.intp))
        best = [solve_or_stop(*self.batch_problem(count), tol=1e-4).lower_bound for count in counts]
        return counts, np.cumsum(losses)[counts - 1] - best

    def _learn(self, fit: Fit) -> Solved:
        from gsml_sdp.models import PairMarginModel
        from gsml_sdp.numerics import MirrorDescent, PrimalDual

        self.__dict__.pop("_online", None)
        self._examples = latest(fit.given) if isinstance(fit.given, Labelled) else None
        pairs = fit.miner.pairs(fit.given, self.n_pairs)
        model = fit.solves.with_gamma(PairMarginModel(loss=self.loss), pairs, _SHARE)
        solver = self.solver
        if solver == "primal_dual":
            solver = PrimalDual(self.divergence)
        elif solver == "comid":
            solver = MirrorDescent(self.divergence, self.step_size, self._seed())
        return fit.solves.solve(model, pairs, solver=solver)

    def _take(self, batch: Supervision, points: Array, reader: Reader) -> Space:
        """Step on the batch, in the coordinates that are returned."""
        if not reader.reset and not hasattr(self, "n_pairs_seen_"):
            self._continue_from_fit()
        if reader.reset or self._early is not None:
            return self._settle(
                [] if reader.reset else self._early or [], batch, points, reader.coding
            )
        for name, value in self._stream_settings.items():
            if getattr(self, name) != value:
                raise ValueError(
                    f"{name} cannot change in mid-stream, and this one began with {value!r}; "
                    "clone the estimator to start another"
                )
        self._online.update(with_points(batch, self.metric_.space.coordinates(batch.X)))
        return self.metric_.space

    def _settle(self, early: list[Any], batch: Supervision, new: Array, coding: Any) -> Space:
        """Measure all the points so far, and replay their batches."""
        if not isinstance(batch, Labelled):  # its X may be a whole table, the same in each batch
            used, places = np.unique(batch.indices, return_inverse=True)
            new = batch.X[used]
            batch = rows_of(batch, X=new, indices=places.reshape(batch.indices.shape))
        early = [*early, (batch, new)]
        points = np.vstack([part for _, part in early])
        space = space_for(self, points, coding, stream=True)
        online = self._start(space.coordinates(points))
        for past, _ in early:
            online.update(with_points(past, space.coordinates(past.X)))
        enough = max(_SETTLING_POINTS, 0 if self.kernel is None else self.n_landmarks or 0)
        self._online = online
        self._early: list[Any] | None = early if len(points) < enough else None
        return space

    def _start(self, points: Array) -> PairStream:
        rho = _SHARE * points.var(axis=0).mean() if self.rho == "auto" else self.rho
        self._stream_settings = {name: getattr(self, name) for name in STREAM_SETTINGS}
        return PairStream(points.shape[1], self._stream_settings, float(rho), self._seed())

    def _continue_from_fit(self) -> None:
        if not hasattr(self, "data_"):
            raise ValueError(
                "this model file holds no stream to resume; one does if it is saved after "
                "partial_fit, with keep_rows=True"
            )
        self._online, self._early = self._start(self.data_.X), None
        order = check_random_state(self.random_state).permutation(len(self.data_))
        self._online.update(rows_of(self.data_, order))
        self._online.examples = self._examples and latest(self._examples)
        del self.model_, self.data_, self.gamma_

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31))

    def _recorded(self) -> list[Any]:
        if not (hasattr(self, "_online") and self._online.recorded):
            raise ValueError("no pairs are on record; use COMID(record=True) and partial_fit")
        return [np.concatenate(parts) for parts in zip(*self._online.recorded, strict=True)]
