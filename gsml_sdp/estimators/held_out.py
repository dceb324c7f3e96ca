"""Scores on points that a fit has never seen, and the folds that keep them apart."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold

from gsml_sdp.checks import Array, Indices
from gsml_sdp.comparisons import Pairs, Triplets
from gsml_sdp.comparisons.samplers import class_codes
from gsml_sdp.estimators.inputs import Labelled, Supervision, with_points
from gsml_sdp.estimators.neighbours import votes


def point_folds(given: Supervision, count: int, seed: Any) -> Iterator[tuple[Indices, Indices]]:
    """Shuffled training and test rows, stratified if every class is large enough."""
    classes = class_codes(given.y, len(given.X)) if isinstance(given, Labelled) else None
    stratified = classes is not None and np.bincount(classes).min() >= count
    folds = StratifiedKFold if stratified else KFold
    return folds(min(count, len(given.X)), shuffle=True, random_state=seed).split(given.X, classes)


def training_part(given: Supervision, train: Indices) -> Supervision | None:
    """What involves the rows `train` alone; None if that is too little to learn from."""
    if isinstance(given, Labelled):
        y = given.y[train]
        return Labelled(given.X[train], y) if 1 < len(set(y)) < len(y) else None
    place = np.full(len(given.X), -1)
    place[train] = np.arange(len(train))
    indices = place[given.indices]
    inside = indices.min(axis=1) >= 0
    if not inside.any():
        return None
    if isinstance(given, Triplets):
        return Triplets(given.X[train], indices[inside])
    return Pairs(given.X[train], indices[inside], given.labels[inside])


def held_out_score(given: Supervision, embedded: Array, train: Indices, test: Indices) -> float:
    """3-NN accuracy on the rows `test`, with all points at `embedded`; NaN if there is none.

    Of tuples whose first point is in `test`: the share of triplets in order, or the pairs' ROC AUC.
    """
    if isinstance(given, Labelled):
        classes = np.unique(given.y, return_inverse=True)[1]
        voted = votes(embedded[train], classes[train], embedded[test]).argmax(axis=1)
        return float(np.mean(voted == classes[test]))
    unseen = np.isin(given.indices[:, 0], test)
    distances = np.square(with_points(given, embedded).differences()).sum(axis=-1)[..., unseen]
    if isinstance(given, Triplets):
        return float(np.mean(distances[0] < distances[1])) if unseen.any() else np.nan
    labels = given.labels[unseen]
    return float(roc_auc_score(labels, -distances)) if len(set(labels)) == 2 else np.nan
