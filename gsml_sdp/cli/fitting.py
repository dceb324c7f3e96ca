"""The steps of `gsml fit`: the estimator, what it learns from, and the model that is saved."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gsml_sdp import estimators
from gsml_sdp.cli.options import ESTIMATORS
from gsml_sdp.comparisons import Pairs, Triplets
from gsml_sdp.estimators.inputs import Labelled, Supervision
from gsml_sdp.estimators.labels import check_not_a_quantity
from gsml_sdp.estimators.settings import check_settings
from gsml_sdp.estimators.space import Space
from gsml_sdp.io import Coding, Table, read_pairs, read_triplets
from gsml_sdp.solving.catalogue import match_name

_SETTINGS = ("gamma", "n_components", "kernel", "target", "tol", "time_limit", "time_budget")


def make_estimator(given: dict[str, Any], table: Table) -> Any:
    """The estimator that the arguments ask for. Only GSML never makes sparse features dense."""
    usual = "gsml" if issparse(table.X) else "itml" if given["pairs"] else "auto"
    usual = "gsml" if given["gamma"] is not None else "auto" if given["time_budget"] else usual
    name = match_name(given["model"] or usual, list(ESTIMATORS))
    estimator = getattr(estimators, ESTIMATORS[name])(random_state=given["seed"], unlabelled=None)
    settings = {key: given[key] for key in _SETTINGS if given[key] is not None}
    for key in settings.keys() - estimator.get_params().keys():
        raise ValueError(f"--model {name} has no such setting; leave out --{key.replace('_', '-')}")
    if name == "auto":
        settings |= {"scoring": given["scoring"], "new_classes": given["new_classes"]}
    scale = None if given["scale"] == "none" else given["scale"]
    estimator.set_params(scale=scale, center=given["center"] or "auto", **settings)
    check_settings(estimator)
    return estimator


def with_coding(table: Table) -> Table:
    """A named set gets what a file has: columns, and the medians that fill gaps in new rows."""
    if table.coding or issparse(table.X):
        return table
    columns = dict(zip(table.feature_names, table.X.T, strict=True))
    return replace(table, columns=columns, coding=Coding.fit(columns))


def supervision(table: Table, given: dict[str, Any]) -> tuple[Supervision, tuple[str, ...]]:
    """What there is to learn from, and notes on it."""
    if path := given["triplets"] or given["pairs"]:
        read = read_pairs if given["pairs"] else read_triplets
        indices, labels, notes = read(path, table, first_row=given["first_row"], by=given["by"])
        return Triplets(table.X, indices) if labels is None else Pairs(
            table.X, indices, labels
        ), notes
    assert table.y is not None
    groups = None if given["new_classes"] and given["group"] is None else table.groups
    labelled = Labelled(table.X, table.y, groups=groups, continuous=table.y.dtype.kind == "f")
    if labelled.continuous or given["target"] == "classes":
        return labelled, ()
    try:
        check_not_a_quantity(Space.fit(table.X, "zscore").coordinates(table.X), table.y)
    except ValueError:
        return replace(labelled, y=table.y.astype(float), continuous=True), (
            "The label is read as a continuous target, since it has many values and similar rows "
            "have similar ones (--target classes reads classes).",
        )
    if table.y.dtype.kind == "i" and table.y.min() == -1 and len(np.unique(table.y)) > 3:
        raise ValueError(
            "the label has -1, which often marks a row without a class; give --target classes if "
            "it is one, or else leave those cells empty"
        )
    return labelled, ()


def for_the_file(estimator: Any, table: Table, given: Supervision) -> Any:
    """The estimator as one that takes the table's own columns, and knows each of its rows."""
    ids = {name: cells[table.rows] for name, cells in table.ids.items() if name != table.label}
    labels = given.y if isinstance(given, Labelled) else None
    saved = copy(estimator)
    saved.metric_ = replace(estimator.metric_, coding=table.coding).with_rows(
        table.X, labels, None, table.rows + 1, ids, estimator.target == "continuous"
    )
    return saved
