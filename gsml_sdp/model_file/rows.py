"""The training rows that a model file keeps on request."""

from dataclasses import fields
from typing import Any

import numpy as np

from gsml_sdp.estimators.rows import Rows
from gsml_sdp.model_file import values


def describe_rows(rows: Rows) -> dict[str, Any]:
    ids = {name: [str(cell) for cell in cells] for name, cells in rows.ids.items()}
    return {part.name: getattr(rows, part.name) for part in fields(rows)} | {"ids": ids}


def rebuild_rows(saved: dict[str, Any], width: int, continuous: bool) -> Rows:
    points = values.matrix(saved, "points", width)
    if not (count := len(points)):
        raise ValueError("points has no row")
    labels = weights = numbers = None
    if saved["labels"] is not None:
        labels = (values.numbers if continuous else values.labels)(saved, "labels", count)
    if saved["weights"] is not None:
        weights = values.numbers(saved, "weights", count)
        if weights.min() <= 0:
            raise ValueError("the rows' weights must be positive")
    if saved["numbers"] is not None:
        numbers = values.labels(saved, "numbers", count).astype(np.intp, casting="safe")
    ids = {name: values.labels(saved["ids"], name, count) for name in saved["ids"]}
    return Rows(points, labels, weights, numbers, ids)
