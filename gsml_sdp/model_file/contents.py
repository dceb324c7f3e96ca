"""A fitted estimator as plain values, and back."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.utils.validation import check_is_fitted

from gsml_sdp import checks, estimators
from gsml_sdp.checks import Array
from gsml_sdp.estimators.base import MetricLearner
from gsml_sdp.estimators.space import Space
from gsml_sdp.kernels import KernelMap
from gsml_solvers.core.metric import Factored, Iterate
from gsml_solvers.core.result import Record, Result, Status

# Written only where they are not at their defaults, so that other files stay as they first were.
_OPTIONAL = {"center", "verbose", "memory_limit", "class_weight", "diagonal"}
_OPTIONAL_OF = {"GSML": {"L", "loss", "penalty", "cone", "floor", "target"}}
_SELECTION = ("choice", "scale", "measure", "candidates")


def describe(estimator: MetricLearner) -> dict[str, Any]:
    name = type(estimator).__name__
    if name not in estimators.__all__ or type(estimator) is not getattr(estimators, name):
        raise TypeError(f"only {', '.join(estimators.__all__)} can be saved, not {name}")
    check_is_fitted(estimator)
    space, result = estimator._space, estimator.result_
    settings, optional = {}, _OPTIONAL | _OPTIONAL_OF.get(name, set())
    for key, value in estimator.get_params(deep=False).items():
        if key in optional and np.array_equal(value, getattr(type(estimator), key)):
            continue
        if key == "class_weight" and isinstance(value, dict):
            value = list(value.items())  # JSON's keys are all text
        with suppress(TypeError):  # such as a splitter or a solver object, which only `fit` needs
            settings[key] = None if key == "preprocessor" else _plain(value)
    solved = (
        estimator.scaled_components_[: estimator.rank_] if result is None else result.components
    )
    solved = solved if estimator._reordered is None else estimator._reordered
    contents = {
        "estimator": name,
        "settings": settings,
        "feature_names": getattr(estimator, "feature_names_in_", None),
        "scaling": {"offset": space.offset, "weights": space.weights},
        "kernel": None if space.kernel_map is None else _describe_kernel(space.kernel_map),
        "components": solved,
        "n_outputs": len(estimator.components_),
        "threshold": estimator.threshold_,
        "gamma": getattr(estimator, "gamma_", None),
        "certificate": None if result is None else _describe_result(result),
    }
    if estimator._pair_labels[0] != -1:
        contents["pair_labels"] = estimator._pair_labels
    if isinstance(estimator, estimators.AutoMetric):
        contents["selection"] = {key: getattr(estimator, f"{key}_") for key in _SELECTION}
    return _plain(contents)


def rebuild(contents: dict[str, Any]) -> MetricLearner:
    kind = getattr(
        estimators, checks.one_of("estimator", contents["estimator"], estimators.__all__)
    )
    known = kind().get_params()
    estimator = kind(**{key: value for key, value in contents["settings"].items() if key in known})
    if estimator.unlabelled == "nan":
        estimator.unlabelled = np.nan
    estimator.preprocessor = None
    checks.boolean("center", estimator.center)
    if isinstance(getattr(estimator, "class_weight", None), list):
        estimator.class_weight = dict(estimator.class_weight)
    if (labels := contents.get("pair_labels")) is not None:
        if labels != [0, 1]:
            raise ValueError("pair_labels must be [0, 1] or [false, true]")
        estimator._pair_labels = np.array(labels)
    if isinstance(estimator, estimators.AutoMetric):
        for key in _SELECTION:
            setattr(estimator, f"{key}_", contents["selection"][key])

    count = len(contents["scaling"]["weights"])
    offset, weights = (_array(contents["scaling"], key, count) for key in ("offset", "weights"))
    kernel = None if contents["kernel"] is None else _rebuild_kernel(contents["kernel"], count)
    dimension = count if kernel is None else len(kernel.offset)
    components = _array(contents, "components", len(contents["components"]), dimension)
    width = checks.positive_integer("n_outputs", contents["n_outputs"])
    if width > max(dimension, estimator.n_landmarks or 0) or width * dimension > 1e8:
        raise ValueError(f"{width} outputs are too many for {dimension} features")

    estimator.n_features_in_ = count
    if (names := contents["feature_names"]) is not None:
        if len(names) != count or not all(isinstance(name, str) for name in names):
            raise ValueError(f"feature_names must be {count} names")
        estimator.feature_names_in_ = np.array(names, dtype=object)
    if contents["gamma"] is not None:
        estimator.gamma_ = float(contents["gamma"])
    certificate = contents["certificate"]
    estimator.result_ = None if certificate is None else _rebuild_result(certificate, components)
    estimator._remember(None)
    estimator._adopt(Space(offset, weights, estimator.scale is not None, kernel), components, width)
    return estimator.set_threshold(contents["threshold"])


def _describe_kernel(kernel: KernelMap) -> dict[str, Any]:
    if callable(kernel.kernel):
        raise ValueError("a kernel given as a function cannot be saved; use a named one, or pickle")
    arrays = {key: getattr(kernel, key) for key in ("landmarks", "projection", "offset")}
    return {"name": kernel.kernel, "params": kernel.params} | arrays


def _rebuild_kernel(saved: dict[str, Any], n_features: int) -> KernelMap:
    name = checks.one_of("kernel", saved["name"], sorted(kernel_metrics()))
    # Other keywords would reach scikit-learn's own arguments, such as its number of jobs.
    if unknown := set(saved["params"]) - {"gamma", "degree", "coef0"}:
        raise ValueError(f"the kernel has the unknown parameters {sorted(unknown)}")
    count, dimension = len(saved["landmarks"]), len(saved["offset"])
    return KernelMap(
        name,
        saved["params"],
        _array(saved, "landmarks", count, n_features),
        _array(saved, "projection", count, dimension),
        _array(saved, "offset", dimension),
    )


def _describe_result(result: Result) -> dict[str, Any]:
    names = "objective lower_bound gap status tol solver iterations seconds threshold history"
    names += " failure_probability" * bool(result.failure_probability)
    return {name: getattr(result, name) for name in names.split()}


def _rebuild_result(saved: dict[str, Any], components: Array) -> Result:
    return Result(
        float(saved["objective"]),
        float(saved["lower_bound"]),
        Status(saved["status"]),
        float(saved["tol"]),
        str(saved["solver"]),
        int(saved["iterations"]),
        float(saved["seconds"]),
        tuple(Record(int(first), *map(float, rest)) for first, *rest in saved["history"]),
        Iterate(Factored(components), threshold=float(saved["threshold"] or 0.0)),
        saved["threshold"] is not None,
        failure_probability=float(saved.get("failure_probability", 0.0)),
    )


def _array(saved: dict[str, Any], key: str, *shape: int) -> Array:
    array = np.array(saved[key], dtype=float) if shape[0] else np.zeros(shape)
    if array.shape != shape or not shape[-1] or not np.isfinite(array).all():
        raise ValueError(f"{key} must be finite numbers of shape {shape}")
    return array


def _plain(value: Any) -> Any:
    """JSON has no arrays of NumPy's, and no infinity: that becomes the text "inf"."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"{value!r} cannot be saved")
