"""Points of one class in small boxes, so that a scan for impostors can skip most of them."""

import numpy as np

from gsml_solvers.arrays import Array, Indices
from gsml_solvers.compiled import FAST_MATH, jit

_MOST_IN_A_BOX = 128
_FEWEST_BOXED = 2_500  # below this many points a whole scan costs less than the boxes


class Boxes:
    """Box b holds the points `order[starts[b] : starts[b + 1]]`."""

    def __init__(self, points: Array, classes: Indices) -> None:
        self.points, self.classes = points, classes
        # Too few points, or classes too small to fill a box each, are only cut into even parts.
        self.boxed = len(points) >= max(_FEWEST_BOXED, _MOST_IN_A_BOX / 4 * classes.max())
        if not (self.boxed and points.size):
            self.boxed, self.order = False, np.arange(len(points))
            self.starts = np.append(self.order[::_MOST_IN_A_BOX], len(points))
            return
        order = np.argsort(classes, kind="stable")
        pending, boxes = np.split(order, 1 + np.flatnonzero(np.diff(classes[order]))), []
        while pending:
            if len(rows := pending.pop()) <= _MOST_IN_A_BOX:
                boxes.append(rows)
                continue
            inside = points[rows]
            rows = rows[np.argsort(inside[:, inside.var(axis=0).argmax()], kind="stable")]
            pending += np.array_split(rows, 2)
        self.order, self.starts = np.concatenate(boxes), np.cumsum([0, *map(len, boxes)])
        self.lows = np.minimum.reduceat(points[self.order], self.starts[:-1])
        self.highs = np.maximum.reduceat(points[self.order], self.starts[:-1])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def members(self, box: int) -> Indices:
        return self.order[self.starts[box] : self.starts[box + 1]]

    def within_reach(self, box: int, radii: Array) -> Indices | slice:
        """Places in `order` that include each point of another class whose squared distance from
        some member i of the box is below `radii[i]`."""
        if not self.boxed:
            return slice(None)
        members, labels = self.members(box), self.classes[self.order[self.starts[:-1]]]
        reached = labels != labels[box]
        _rule_out(self.points[members], radii[members] * (1 + 1e-9), self.lows, self.highs, reached)
        return np.flatnonzero(reached.repeat(np.diff(self.starts)))


@jit(fastmath=FAST_MATH)
def _rule_out(points: Array, radii: Array, lows: Array, highs: Array, reached: np.ndarray) -> None:
    for box in range(len(reached)):
        if reached[box]:
            reached[box] = False
            for i in range(len(points)):
                square = 0.0
                for column in range(points.shape[1]):
                    value = points[i, column]
                    square += max(lows[box, column] - value, value - highs[box, column], 0.0) ** 2
                if not square > radii[i]:
                    reached[box] = True
                    break
