"""From batches of any kind to one stream of pairs, in fixed coordinates."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Pairs
from gsml_sdp.estimators.inputs import Labelled, Supervision, Tuples
from gsml_solvers.threads import one_at_a_time

if TYPE_CHECKING:
    from gsml_solvers.methods.mirror_descent import Stream

_REMEMBERED = 30  # points of each class


class PairStream:
    """Feeds batches to mirror descent.

    examples  the latest points of each class, which are the partners of later ones
    recorded  if asked for, each batch's pair differences, labels and losses
    """

    def __init__(self, stream: Stream, rho: float, seed: int, record: bool) -> None:
        self.stream, self.rho = stream, rho
        self.examples: Labelled | None = None
        self.recorded: list[tuple[Array, Any, Array]] | None = [] if record else None
        self._random = np.random.default_rng(seed)

    def update(self, batch: Supervision) -> None:
        from gsml_solvers.operators.listed import Listed

        if not len(batch.X):  # every row was unlabelled
            return
        pairs = self._paired(batch) if isinstance(batch, Labelled) else in_turn(batch)
        if pairs is None:
            return
        signs = pairs.labels.astype(float)
        losses = self.stream.update(Listed.of_pairs(pairs.X, pairs.indices, signs))
        if self.recorded is not None:
            self.recorded.append((pairs.differences(), pairs.labels, losses))

    def remember(self, pool: Labelled) -> None:
        import pandas as pd

        with one_at_a_time:
            by_class = pd.Series(pool.y).groupby(pool.y, sort=False)
            latest = by_class.tail(_REMEMBERED).index.to_numpy()
        self.examples = Labelled(pool.X[latest], pool.y[latest])

    def _paired(self, batch: Labelled) -> Pairs | None:
        """Each new point with a classmate and a point of another class, where there is one."""
        import pandas as pd

        pool = batch if self.examples is None else _joined(self.examples, batch)
        self.remember(pool)
        classes = pd.factorize(pool.y)[0]
        by_class, sizes = np.argsort(classes, kind="stable"), np.bincount(classes)
        # A batch may be sorted by class, which is the worst order for a stream.
        new = len(classes) - 1 - self._random.permutation(len(batch.X))
        size, first = sizes[classes[new]], (np.cumsum(sizes) - sizes)[classes[new]]
        place = np.argsort(by_class)[new] - first
        near = first + (place + self._random.integers(1, np.maximum(size, 2))) % size
        far = (first + self._random.integers(size, np.maximum(len(classes), size + 1))) % len(
            classes
        )
        indices = np.column_stack([new, by_class[near], new, by_class[far]]).reshape(-1, 2)
        exists = np.column_stack([size > 1, size < len(classes)]).ravel()
        labels = np.tile([1, -1], len(new))
        return Pairs(pool.X, indices[exists], labels[exists]) if exists.any() else None


class ResumedStream(PairStream):
    """A saved stream. It is rebuilt when first used, since that takes Numba."""

    def __init__(
        self, settings: dict[str, Any], rho: float, snapshot: Any, n_seen: int, loss: float
    ) -> None:
        self.rho, self.examples, self.recorded = rho, None, None
        self._random, self._saved = np.random.default_rng(0), (settings, snapshot, n_seen, loss)

    @cached_property
    def stream(self) -> Stream:  # type: ignore[override]
        from gsml_solvers.methods.mirror_descent import Stream

        settings, snapshot, n_seen, loss = self._saved
        divergence, name, step = (settings[key] for key in ("divergence", "loss", "step_size"))
        stream = Stream(snapshot[2].shape[1], divergence, name, self.rho, step)
        stream.restore(snapshot)
        stream.n_seen, stream.cumulative_loss = n_seen, loss
        return stream


def in_turn(batch: Tuples) -> Pairs:
    """Pairs as they are; each other tuple as its similar pair, then its dissimilar one."""
    if isinstance(batch, Pairs):
        return batch
    indices = batch.indices[:, batch._near + batch._far].reshape(-1, 2)
    return Pairs(batch.X, indices, np.tile([1, -1], len(batch)))


def _joined(old: Labelled, new: Labelled) -> Labelled:
    if isinstance(old.y[0], str) != isinstance(new.y[0], str):
        raise ValueError("the labels of one batch are text, and those of another are numbers")
    return Labelled(np.vstack([old.X, new.X]), np.concatenate([old.y, new.y]))
