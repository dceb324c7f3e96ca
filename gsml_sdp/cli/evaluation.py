"""The held-out score of `gsml fit`, and what it loses when the distance ignores each column."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from gsml_sdp.cli.streams import note
from gsml_sdp.errors import quietly
from gsml_sdp.estimators.held_out import Fold, HeldOut
from gsml_sdp.estimators.inputs import Labelled, Supervision, with_points
from gsml_sdp.estimators.space import Space
from gsml_sdp.io import Coding, Table

_ONE_FOLD_FROM = 3000  # rows: a fifth of them is then enough to score on
_MOST_COLUMNS = 30  # each costs a search for neighbours in every fold


def fit_on(estimator: Any, given: Supervision) -> Any:
    if not isinstance(given, Labelled):
        return estimator.fit(given)
    groups = {"groups": given.groups} if has_fit_parameter(estimator, "groups") else {}
    return estimator.fit(given.X, given.y, **groups)


def held_out_scores(
    estimator: Any, held: HeldOut, table: Table, shares: dict[str, float] | None
) -> dict[str, Any] | None:
    """The learned score beside its baselines. Coding, scaling and fit see only training rows."""
    columns, scores, sizes = _columns_to_test(table, shares), [], []
    for fold in held.folds[: 1 if held.given.X.shape[0] >= _ONE_FOLD_FROM else None]:
        X, sources = held.given.X, np.array([])
        if table.coding:
            coding = Coding.fit(table.columns, table.coding.categories, fold.train)
            X, sources = coding.apply(table.columns, fill=True)[0], np.array(coding.sources)
        try:
            with quietly(UserWarning):  # a fold's score is true whether or not it converged
                fitted = fit_on(clone(estimator), fold.training(with_points(held.given, X)))
        except ValueError as error:
            note(f"A fold is left out of the held-out score: {error}.")
            continue
        place = fitted.metric_.place
        learned = held.score(fold, place(X))
        euclidean = held.score(fold, Space.fit(X[fold.train], fitted.scale_).coordinates(X))
        # A column is ignored by holding it at its training mean, without a new fit.
        ignoring = (np.where(sources == name, X[fold.train].mean(axis=0), X) for name in columns)
        losses = [learned - held.score(fold, place(points)) for points in ignoring]
        scores.append([learned, euclidean, _majority(held, fold), *losses])
        sizes.append(len(fold.marked))
    if not scores:
        note("There are too few data for a held-out score.")
        return None
    learned, euclidean, majority, *losses = np.average(scores, axis=0, weights=sizes)
    errors = np.std(scores, axis=0)[3:] / np.sqrt(max(len(scores) - 1, 1))
    order = np.argsort(losses, kind="stable")[::-1]
    return {
        "measure": held.measure,
        "folds": len(scores),
        "learned": learned,
        "euclidean": euclidean,
        "majority": None if np.isnan(majority) else majority,
        "losses": {columns[place]: losses[place] for place in order},
        "loss_errors": {columns[place]: errors[place] for place in order},
    }


def _majority(held: HeldOut, fold: Fold) -> float:
    """The score of always naming the largest class that occurs; NaN if no class is named."""
    if not held.measure.startswith("3-NN"):
        return np.nan
    classes = held.given.classes()
    largest = max(np.unique(classes[fold.marked]), key=np.bincount(classes).item)
    return np.average(classes[fold.marked] == largest, weights=held.weights[fold.marked])


def _columns_to_test(table: Table, shares: dict[str, float] | None) -> list[str]:
    """Every column; of many, those with the largest shares of the metric. None if sparse."""
    if table.coding is None or (shares is None and len(table.columns) > _MOST_COLUMNS):
        return []
    each = pd.Series(shares, list(table.feature_names), dtype=float)
    totals = each.groupby(np.array(table.coding.sources), sort=False).sum()
    return totals.sort_values(ascending=False, kind="stable").index[:_MOST_COLUMNS].tolist()
