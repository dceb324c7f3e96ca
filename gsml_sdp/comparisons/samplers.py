"""From class labels to index triplets."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from gsml_sdp.checks import Array, Indices

Seed = int | np.random.Generator | np.random.RandomState | None

_BLOCK_ENTRIES = 1 << 20


def class_codes(y: ArrayLike, n_points: int) -> Indices:
    """Number labels of any type by first appearance, so that renaming classes changes nothing."""
    import pandas as pd  # slow to import

    labels = pd.Series(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if isinstance(labels, np.ndarray) and labels.shape[1:] == (1,):
        labels = labels.ravel()
    if labels.shape != (n_points,):
        raise ValueError(f"y must have one label for each of {n_points} points, not {labels.shape}")
    codes = pd.factorize(labels)[0]
    if codes.min() < 0:
        raise ValueError(f"y has a missing label (NaN or None) at row {codes.argmin()}")
    if codes.max() == 0:
        raise ValueError("y has only one class; comparisons need at least two classes")
    if codes.max() == n_points - 1:
        raise ValueError("no class in y has two members, so no two points are similar")
    return codes


def random_triplets(classes: Indices, count: int, random_state: Seed) -> Indices:
    """Uniform over all valid triplets: the law of the paper's rejection sampler, drawn directly."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    rng = np.random.default_rng(random_state)
    by_class, sizes = np.argsort(classes, kind="stable"), np.bincount(classes)
    ways = sizes * (sizes - 1.0) * (len(classes) - sizes)
    drawn = rng.choice(len(sizes), size=count, p=ways / ways.sum())
    size, first = sizes[drawn], (np.cumsum(sizes) - sizes)[drawn]
    anchor = rng.integers(size)
    near = (anchor + rng.integers(1, size)) % size
    far = (first + rng.integers(size, len(classes))) % len(classes)
    return by_class[np.column_stack([first + anchor, first + near, far])]


def target_pairs(X: Array, classes: Indices, n_targets: int) -> Indices:
    """Each point with each of its nearest classmates, (P, 2)."""
    pairs = [
        np.column_stack([members.repeat(near.shape[1]), near.ravel()])
        for members, near in _targets_by_class(X, classes, n_targets)
    ]
    return _by_anchor(pairs)


def nearest_triplets(X: Array, classes: Indices, n_targets: int, n_impostors: int) -> Indices:
    triplets = []
    for members, near in _targets_by_class(X, classes, n_targets):
        others = np.flatnonzero(classes != classes[members[0]])
        far = _nearest(X, members, others, min(n_impostors, len(others)))
        grid = np.broadcast_arrays(members[:, None, None], near[:, :, None], far[:, None, :])
        triplets.append(np.stack(grid, axis=-1).reshape(-1, 3))
    return _by_anchor(triplets)


def _targets_by_class(X: Array, classes: Indices, count: int) -> Iterator[tuple[Indices, Indices]]:
    for code in np.flatnonzero(np.bincount(classes) > 1):
        members = np.flatnonzero(classes == code)
        yield members, _nearest(X, members, members, min(count, len(members) - 1))


def _by_anchor(parts: list[Indices]) -> Indices:
    rows = np.concatenate(parts)
    return rows[np.argsort(rows[:, 0], kind="stable")]


def _nearest(X: Array, queries: Indices, candidates: Indices, count: int) -> Indices:
    """For each query row, the `count` nearest candidate rows other than itself.

    scikit-learn's search settles ties by rounding error, so a change of units would change the
    triplets of gridded data. Here distances that agree to nine digits tie; the earlier row wins.
    """
    centre = X[queries].mean(axis=0)
    pool = X[candidates] - centre
    pool_norms = np.einsum("nd,nd->n", pool, pool)
    step = max(1, _BLOCK_ENTRIES // len(candidates))
    found = []
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        points = X[block] - centre
        norms = np.einsum("nd,nd->n", points, points)[:, None]
        rough = (-2 * points) @ pool.T + pool_norms  # each distance, less the query's own norm
        if queries is candidates:
            rough[np.arange(len(block)), start + np.arange(len(block))] = np.inf
        cutoff = np.partition(rough, count - 1, axis=1)[:, count - 1 : count]
        rows, columns = np.nonzero(rough <= cutoff + 1e-8 * np.abs(cutoff + norms) + 1e-12 * norms)
        mantissa, exponent = np.frexp(_exact_distances(X, block[rows], candidates[columns]))
        order = np.lexsort((np.ldexp(np.round(mantissa * 2**30), exponent), rows))
        firsts = np.searchsorted(rows, np.arange(len(block)))
        found.append(candidates[columns[order][firsts[:, None] + np.arange(count)]])
    return np.concatenate(found)


def _exact_distances(X: Array, first: Indices, second: Indices) -> Array:
    step = max(1, _BLOCK_ENTRIES // X.shape[1])
    parts = (slice(start, start + step) for start in range(0, len(first), step))
    return np.concatenate([np.square(X[first[part]] - X[second[part]]).sum(1) for part in parts])
