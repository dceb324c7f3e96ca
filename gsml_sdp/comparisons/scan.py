"""The nearest classmates and others seen so far, with ties settled the same way in any units."""

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from gsml_sdp.checks import Array, Indices, Points, handed_over
from gsml_sdp.stages import checkpoint
from gsml_solvers.compiled import jit
from gsml_solvers.core.interrupts import uninterrupted

_BLOCK_ENTRIES = 1 << 19


class Scan:
    """For each of the `anchors`, its `counts` nearest classmates and others among the rows offered.

    `found` is (anchors, 2, count), nearest first, with -1 for none. `seen` counts the offers of
    each kind. scikit-learn's search settles ties by rounding error, so a change of units would
    change the triplets of gridded data. Here distances that agree to nine digits tie, and the
    earlier row wins.
    """

    def __init__(self, X: Points, classes: Indices, anchors: Indices, counts: Indices) -> None:
        self.X, self.classes, self.anchors, self.counts = X, classes, anchors, counts
        self.found = np.full((len(anchors), 2, counts.max()), -1)
        self.seen = np.zeros((len(anchors), 2), np.intp)
        self._lengths = np.full(self.found.shape, np.inf)

    def offer(self, asking: Indices, rows: Indices) -> None:
        """Show these `rows` to the anchors at the places `asking`."""
        if not len(asking) or not len(rows):
            return
        X, pool, sparse = self.X, self.X[rows], issparse(self.X)
        # Squares are expanded, which an offset would ruin. Sparse points cannot be centred.
        centre = 0 if sparse else np.median(pool[:: 1 + len(rows) // 16], axis=0)
        pool = pool - centre
        norms, pool = row_norms(pool, squared=True), pool.T.tocsr() if sparse else pool.T
        exact = handed_over(np.empty((0, 0))) if sparse else X
        step = 1 + _BLOCK_ENTRIES // len(rows)
        for block in np.split(asking, range(step, len(asking), step)):
            checkpoint()
            points = X[self.anchors[block]] - centre
            products = np.ascontiguousarray(safe_sparse_dot(points, pool, dense_output=True))
            given = products, row_norms(points, squared=True), norms, block, rows, exact
            state = self.anchors, self.classes, self.counts, self._lengths, self.found, self.seen
            with uninterrupted():  # a compiled loop would turn Ctrl-C into a SystemError
                _scan(*given, *state)


@jit()
def _scan(
    products: Array,
    norms: Array,
    pool_norms: Array,
    asking: Indices,
    rows: Indices,
    X: Array,
    anchors: Indices,
    classes: Indices,
    counts: Indices,
    lengths: Array,
    found: Indices,
    seen: Indices,
) -> None:
    """The products shortlist a row. Its distance is then taken from X, if that is dense.

    The rough distances have a loop of their own, which vectorises: one loop took 40% longer.
    """
    codes, cutoffs, rough = classes[rows], np.empty(2), np.empty(len(rows))
    for turn, place in enumerate(asking):
        anchor, code = anchors[place], classes[anchors[place]]
        for side in range(2):
            cutoffs[side] = lengths[place, side, counts[side] - 1] if counts[side] else -np.inf
        others = 0
        for each in range(len(rows)):  # at most the distance, whatever the rounding
            squares = (norms[turn] + pool_norms[each]) * (1 - 1e-12)
            rough[each] = (squares - 2 * products[turn, each]) * (1 - 1e-8)
            others += codes[each] != code
        seen[place, 0] += len(rows) - others
        seen[place, 1] += others
        for column in range(len(rows)):
            kind, row = 1 if codes[column] != code else 0, rows[column]
            if rough[column] > cutoffs[kind] or row == anchor:
                continue
            length = max(rough[column], 0.0) * (len(X) == 0)
            for feature in range(X.shape[1]):
                length += (X[anchor, feature] - X[row, feature]) ** 2
            _insert(lengths[place, kind], found[place, kind], counts[kind], length, row)
            cutoffs[kind] = lengths[place, kind, counts[kind] - 1]


@jit()
def _insert(lengths: Array, found: Indices, count: int, length: float, row: int) -> None:
    split = length * (2**23 + 1)  # Veltkamp's way to round to 30 bits
    length, slot = split - (split - length), count
    while slot and (lengths[slot - 1], found[slot - 1]) > (length, row):
        slot -= 1
    if slot < count and not (slot and found[slot - 1] == row):  # it may be offered twice
        for later in range(count - 1, slot, -1):
            lengths[later], found[later] = lengths[later - 1], found[later - 1]
        lengths[slot], found[slot] = length, row
