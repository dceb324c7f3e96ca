"""Scores on points that a fit has never seen, and the folds that keep them apart."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, check_cv

from gsml_sdp.checks import Array, Indices
from gsml_sdp.comparisons import Pairs
from gsml_sdp.estimators.inputs import Labelled, Supervision, rows_of, with_points
from gsml_sdp.estimators.neighbours import local_means, r_squared, votes


def point_folds(given: Supervision, count: int, seed: Any) -> Iterator[tuple[Indices, Indices]]:
    """Shuffled training and test rows, stratified if every class is large enough.

    A group's rows stay together.
    """
    if isinstance(given, Labelled) and given.groups is not None:
        if (n_groups := len(set(given.groups))) < 2:
            raise ValueError("all the rows are in one group, so none can be held out")
        grouped = GroupKFold(min(count, n_groups), shuffle=True, random_state=seed)
        return grouped.split(given.X, groups=given.groups)
    classes = given.classes() if isinstance(given, Labelled) else None
    stratified = classes is not None and np.bincount(classes).min() >= count
    folds = StratifiedKFold if stratified else KFold
    return folds(min(count, given.X.shape[0]), shuffle=True, random_state=seed).split(
        given.X, classes
    )


def splitter_folds(
    given: Supervision, cv: Any, n_rows: int, groups: Any
) -> Iterator[tuple[Indices, Indices]]:
    """The splitter sees the user's table, whose rows it may name; unused ones have y = -1."""
    splitter = check_cv(cv)
    if not isinstance(given, Labelled) or given.origins is None:
        yield from splitter.split(given.X)
        return
    classes, places = np.full((2, n_rows), -1)
    classes[given.origins] = given.classes()
    places[given.origins] = np.arange(given.X.shape[0])
    for fold in splitter.split(given.X[places], classes, groups):
        train, test = (np.setdiff1d(places[rows], -1) for rows in fold)
        if len(test):
            yield train, test


def training_part(given: Supervision, train: Indices) -> Supervision | None:
    """What involves the rows `train` alone; None if that is too little to learn from."""
    if isinstance(given, Labelled):
        y = given.y[train]
        enough = len(y) > 2 if given.continuous else len(set(y)) < len(y)
        return given.rows(train) if enough and len(set(y)) > 1 else None
    place = np.full(given.X.shape[0], -1)
    place[train] = np.arange(len(train))
    indices = place[given.indices]
    inside = indices.min(axis=1) >= 0
    if not given.weights[inside].any():
        return None
    return rows_of(given, inside, X=given.X[train], indices=indices[inside])


def held_out_score(given: Supervision, embedded: Array, train: Indices, test: Indices) -> float:
    """3-NN accuracy on the rows `test`, with all points at `embedded`; NaN if there is none.

    For a continuous target, 10-NN R^2.
    Of tuples whose first point is in `test`: the share of triplets in order, or the pairs' ROC AUC.
    """
    if isinstance(given, Labelled):
        weights = np.ones(len(given.y)) if given.weights is None else given.weights
        if given.continuous:
            means = local_means(embedded[train], given.y[train], embedded[test], weights[train])
            varies = np.ptp(given.y[test]) > 0
            return r_squared(given.y[test], means, weights[test]) if varies else np.nan
        classes = np.unique(given.y, return_inverse=True)[1]
        shares = votes(embedded[train], classes[train], embedded[test], weights[train])
        return float(np.average(shares.argmax(axis=1) == classes[test], weights=weights[test]))
    unseen = np.isin(given.indices[:, 0], test) & (given.weights > 0)
    weights = given.weights[unseen]
    distances = np.square(with_points(given, embedded).differences()).sum(axis=-1)[..., unseen]
    if not isinstance(given, Pairs):
        in_order = distances[0] < distances[1]
        return float(np.average(in_order, weights=weights)) if unseen.any() else np.nan
    labels = given.labels[unseen]
    if len(set(labels)) < 2:
        return np.nan
    return float(roc_auc_score(labels, -distances, sample_weight=weights))
