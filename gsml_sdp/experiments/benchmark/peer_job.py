"""The job of another library's own Python, which cannot hold this package."""

import time
from importlib import import_module
from typing import Any

import numpy as np


def fit(path: str, choices: list[dict[str, Any]], **arrays: Any) -> dict[str, Any]:
    """Fit the class at this import `path`, with the first of the `choices` of settings that can."""
    module, name = path.split(".")
    make, times = getattr(import_module(module), name), list[float]()
    arrays = {key: np.array(values) for key, values in arrays.items()}
    while sum(times) < 0.3:
        learner, started = make(random_state=0, **choices[0]), time.perf_counter()
        try:
            if name == "SCML":  # its `fit` fails on a basis given as an array
                learner._fit(arrays["X"], arrays["basis"], len(arrays["basis"]))
            else:
                learner.fit(*(arrays[key] for key in ("X", "y", "bounds") if key in arrays))
            times.append(time.perf_counter() - started)
        except (RuntimeError, ValueError):
            if not (choices := choices[1:]):
                raise
    return {"seconds": min(times), "components": learner.components_}
