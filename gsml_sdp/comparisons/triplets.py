"""Triplets (i, j, k): point i should be nearer to j than to k."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp import checks
from gsml_sdp.checks import Indices
from gsml_sdp.comparisons import samplers, targets
from gsml_sdp.comparisons.base import Comparisons
from gsml_sdp.comparisons.pairs import Pairs
from gsml_sdp.comparisons.quadruplets import Relative

_MOST_LISTED = 50_000_000


class Triplets(Relative):
    """Comparisons (i, j, k), each of which asks that point i be nearer to j than to k.

    Parameters
    ----------
    X : array or sparse matrix (N, D)
        The points.
    indices : array (T, 3)
        Rows of X: anchor, near, far.
    weights, margins : array (T,), optional
        What multiplies each comparison's loss, and by how much it should hold. Both default to 1.

    Examples
    --------
    >>> from gsml_sdp import Triplets
    >>> X = [[0.0], [1.0], [5.0], [7.0]]
    >>> Triplets(X, [[0, 1, 2], [2, 3, 1]])
    Triplets(2 on 4 points with 1 features)
    """

    width, _far = 3, [0, 2]

    @classmethod
    def random(
        cls, X: ArrayLike, y: ArrayLike, n: int = 1500, random_state: samplers.Seed = None
    ) -> Triplets:
        """Draw as the paper does: three distinct points, of which the first two share a class.

        Parameters
        ----------
        X : array or sparse matrix (N, D)
            The points.
        y : array (N,)
            Their classes.
        n : int
            How many to draw, with replacement.
        random_state : int, Generator, RandomState or None

        Returns
        -------
        Triplets

        Examples
        --------
        >>> from gsml_sdp import Triplets
        >>> X = [[0.0], [1.0], [5.0], [7.0]]
        >>> len(Triplets.random(X, list("aabb"), 10, random_state=0))
        10
        """
        X = checks.points(X)
        classes = samplers.class_codes(y, X.shape[0])
        return cls(
            X, samplers.random_triplets(classes, checks.positive_integer("n", n), random_state)
        )

    @classmethod
    def nearest(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        n_targets: int = 3,
        n_impostors: int = 10,
        *,
        n_anchors: int | None = None,
        random_state: samplers.Seed = 0,
    ) -> Triplets:
        """Set each point's nearest classmates against its nearest points of other classes.

        Small classes give as many neighbours as they have. Ties go to the earlier row. Past 20,000
        rows only near clusters are searched, so a neighbour may be missed.

        Parameters
        ----------
        X : array or sparse matrix (N, D)
            The points.
        y : array (N,)
            Their classes.
        n_targets, n_impostors : int
            How many classmates, and how many others.
        n_anchors : int, optional
            Draw this many points in place of taking each. Their neighbours are still among all.
        random_state : int, Generator, RandomState or None

        Returns
        -------
        Triplets

        Examples
        --------
        >>> from gsml_sdp import Triplets
        >>> X = [[0.0], [1.0], [5.0], [7.0]]
        >>> Triplets.nearest(X, list("aabb"), 1, 1).indices.tolist()
        [[0, 1, 2], [1, 0, 2], [2, 3, 1], [3, 2, 1]]
        """
        X = checks.points(X)
        n_targets = checks.positive_integer("n_targets", n_targets)
        n_impostors = checks.positive_integer("n_impostors", n_impostors)
        classes = samplers.class_codes(y, X.shape[0])
        n_anchors = None if n_anchors is None else checks.positive_integer("n_anchors", n_anchors)
        counts = n_targets, n_impostors, n_anchors
        return cls(X, samplers.nearest_triplets(X, classes, *counts, random_state))

    @classmethod
    def from_targets(
        cls, X: ArrayLike, y: ArrayLike, n_targets: int = 3, n_impostors: int = 10, pool: int = 40
    ) -> Triplets:
        """Set the neighbours closest to each point in a continuous y against the farthest.

        Parameters
        ----------
        X : array or sparse matrix (N, D)
            The points.
        y : array (N,)
            Their values. Ties in y give no triplet.
        n_targets, n_impostors : int
            How many of the closest, and how many of the farthest.
        pool : int
            How many nearest points these are chosen from.

        Returns
        -------
        Triplets

        Examples
        --------
        >>> from gsml_sdp import Triplets
        >>> X = [[0.0], [1.0], [5.0], [7.0]]
        >>> Triplets.from_targets(X, [0.0, 9.0, 1.0, 4.0], 1, 1).indices[0].tolist()
        [0, 2, 1]
        """
        X = checks.points(X)
        sizes = {"n_targets": n_targets, "n_impostors": n_impostors, "pool": pool}
        sizes = {name: checks.positive_integer(name, size) for name, size in sizes.items()}
        if pool < 2:
            raise ValueError("pool must be at least 2, to hold a near point and a far one")
        return cls(X, targets.target_triplets(X, targets.target_values(y, X.shape[0]), **sizes))

    @staticmethod
    def all_impostors(X: ArrayLike, y: ArrayLike, n_targets: int = 3) -> AllImpostors:
        """Make LMNN's full set: as `nearest`, against every point of another class.

        Parameters
        ----------
        X : array or sparse matrix (N, D)
            The points.
        y : array (N,)
            Their classes.
        n_targets : int
            How many nearest classmates each point has.

        Returns
        -------
        AllImpostors
            The triplets, which are not stored. `to_triplets()` lists them.

        Examples
        --------
        >>> from gsml_sdp import Triplets
        >>> X = [[0.0], [1.0], [5.0], [7.0]]
        >>> len(Triplets.all_impostors(X, list("aabb"), 1))
        8
        """
        return AllImpostors(X, y, n_targets)


class AllImpostors(Comparisons):
    """Every triplet of a target pair (i, j) and a point k of another class, held implicitly.

    Parameters
    ----------
    X, y, n_targets
        As for `Triplets.all_impostors`, which makes one.

    Attributes
    ----------
    targets : array (P, 2)
        Each point, paired with its nearest classmates.
    classes : array (N,)
        The labels, as numbers from 0.
    """

    def __init__(self, X: ArrayLike, y: ArrayLike, n_targets: int = 3) -> None:
        self.X = checks.points(X)
        self.classes: Indices = samplers.class_codes(y, self.X.shape[0])
        n_targets = checks.positive_integer("n_targets", n_targets)
        self.targets: Indices = samplers.target_pairs(self.X, self.classes, n_targets)

    def __len__(self) -> int:
        others = self.X.shape[0] - np.bincount(self.classes)
        return int(others[self.classes[self.targets[:, 0]]].sum())

    def to_triplets(self) -> Triplets:
        """The same triplets, listed."""
        if len(self) > _MOST_LISTED:
            raise ValueError(
                f"{len(self):,} triplets are too many to list; use Triplets.nearest, "
                'or GSMLModel or LMNNModel with solver="auto", which do not list them'
            )
        rows, far = np.nonzero(self.classes[self.targets[:, :1]] != self.classes)
        return Triplets(self.X, np.column_stack([self.targets[rows], far]))

    def to_pairs(self) -> Pairs:
        """List the triplets, and give each as a similar pair and a dissimilar one."""
        return self.to_triplets().to_pairs()
