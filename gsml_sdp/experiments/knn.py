"""The k-NN protocol: 3-NN accuracy over five shuffled, stratified folds, on z-scored features."""

import os
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gsml_sdp.datasets import load_dataset
from gsml_sdp.io import Table

__all__ = ["KNN_SETS", "knn_accuracy"]

KNN_SETS = (
    *("iris", "wine", "breast", "ionosphere", "balance"),
    *("sonar", "glass", "vehicle", "segment", "digits"),
)


def knn_accuracy(
    data: str | Table,
    transformer: Any = None,
    *,
    seed: int = 0,
    data_dir: str | os.PathLike[str] | None = None,
) -> float:
    """Mean held-out accuracy in percent, after `transformer`; None is the Euclidean distance.

    The scaling and a clone of the transformer are fitted on each fold's training part alone.
    """
    table = load_dataset(data, data_dir) if isinstance(data, str) else data
    learner = "passthrough" if transformer is None else transformer
    pipeline = make_pipeline(StandardScaler(), learner, KNeighborsClassifier(3))
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    scores = cross_val_score(pipeline, table.X, table.y, cv=folds, error_score="raise")
    return 100 * float(np.mean(scores))
