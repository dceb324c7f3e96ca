"""A fitted estimator as plain values, and back."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gsml_sdp import checks, estimators
from gsml_sdp.estimators.frames import column_names
from gsml_sdp.estimators.learned_metric import LearnedMetric
from gsml_sdp.estimators.model_file.stream import describe_stream, resume_stream
from gsml_sdp.estimators.stored import plain
from gsml_sdp.result import Result
from gsml_solvers.core.history import Record, Status
from gsml_solvers.core.metric import Factored, Iterate, Shifted

_SELECTION = ("choice", "scale", "measure", "candidates")


def describe(estimator: Any, keep_rows: bool | None) -> dict[str, Any]:
    name = type(estimator).__name__
    if type(estimator) is not getattr(estimators, name, None):
        raise TypeError(f"only {', '.join(estimators.__all__)} can be saved, not {name}")
    metric, streams = estimator.metric_, hasattr(estimator, "n_pairs_seen_")
    if not keep_rows and (metric.space.kernel_map or (streams and keep_rows is None)):
        need = "a kernel model" if metric.space.kernel_map else "a stream that is to go on"
        raise ValueError(
            f"{need} holds training rows, which anyone with its file could read; to save it, pass "
            "keep_rows=True, or --keep-rows"
            + ("" if metric.space.kernel_map else "; keep_rows=False saves its metric alone")
        )
    if keep_rows and not (metric.rows or metric.space.kernel_map or streams):
        raise ValueError(
            "there are no rows to keep: the estimator was fitted on tuples, or loaded without rows"
        )
    settings, chosen = {}, {"center": metric.space.centred, "preprocessor": None}
    if repr(estimator.unlabelled) == "<NA>":  # pandas' own mark, which reads y as NaN does
        chosen["unlabelled"] = np.nan
    for key, value in (estimator.get_params(deep=False) | chosen).items():
        as_list = key == "class_weight" and isinstance(value, dict)  # JSON's keys are all text
        with suppress(TypeError):  # such as a splitter or a solver object, which only `fit` needs
            settings[key] = plain(list(value.items()) if as_list else value)
    contents = {
        "estimator": name,
        "settings": settings,
        "feature_names": getattr(estimator, "encoded_names_", None),
        **replace(metric, rows=metric.rows if keep_rows else None).to_dict(),
        "gamma": getattr(estimator, "gamma_", None),
        "certificate": estimator.result_ and _describe_result(estimator.result_),
        "stream": describe_stream(estimator) if keep_rows and streams else None,
    }
    if name == "AutoMetric":
        contents["selection"] = {key: getattr(estimator, f"{key}_") for key in _SELECTION}
    return plain(contents)


def rebuild(saved: dict[str, Any]) -> Any:
    kind = getattr(estimators, checks.one_of("estimator", saved["estimator"], estimators.__all__))
    settings = {
        key: float(value) if value in ("inf", "nan") else value  # `plain` wrote these as text
        for key, value in saved["settings"].items()
        if key in kind().get_params()
    }
    estimator = kind(**settings | {"preprocessor": None})
    if isinstance(estimator.class_weight, list):
        estimator.class_weight = dict(estimator.class_weight)
    for key in _SELECTION if kind is estimators.AutoMetric else ():
        setattr(estimator, f"{key}_", saved["selection"][key])
    if saved["gamma"] is not None:
        estimator.gamma_ = float(saved["gamma"])
    estimator.metric_ = metric = LearnedMetric.from_dict(saved)
    certificate = saved["certificate"]
    estimator.result_ = None if certificate is None else _read_result(certificate, metric.factor)
    _name_columns(estimator, saved["feature_names"])
    if saved.get("stream") is not None:
        checks.one_of("the estimator of a stream", saved["estimator"], ["COMID"])
        resume_stream(estimator, saved["stream"])
    return estimator


def _name_columns(estimator: Any, names: Any) -> None:
    """Say what the estimator takes: its features, or the columns that they are made of."""
    coding, count = estimator.metric_.coding, len(estimator.metric_.space.weights)
    if names is not None and (len(names) != count or not all(isinstance(n, str) for n in names)):
        raise ValueError(f"feature_names must be {count} names")
    estimator.n_features_in_ = len(coding.columns) if coding else count
    if coding and list(coding.feature_names) != (names or column_names(estimator)[:count]):
        raise ValueError("the coding does not give the model's features")
    if names is not None:
        estimator.feature_names_in_ = np.array(coding.columns if coding else names, dtype=object)


def _describe_result(result: Result) -> dict[str, Any]:
    names = "objective lower_bound gap status tol solver iterations seconds threshold"
    names += " failure_probability" * bool(result.failure_probability)
    history = [(r.iteration, r.seconds, r.objective, r.lower_bound, r.gap) for r in result.history]
    return {name: getattr(result, name) for name in names.split()} | {"history": history}


def _read_result(saved: dict[str, Any], factor: Any) -> Result:
    metric: Any = Factored(np.zeros((0, factor.shape[1])) if issparse(factor) else factor)
    if issparse(factor):
        metric = Shifted(factor.diagonal()[0] ** 2, metric)
    return Result(
        float(saved["objective"]),
        float(saved["lower_bound"]),
        Status(saved["status"]),
        float(saved["tol"]),
        str(saved["solver"]),
        int(saved["iterations"]),
        float(saved["seconds"]),
        tuple(Record(int(first), *map(float, rest)) for first, *rest in saved["history"]),
        Iterate(metric, threshold=float(saved["threshold"] or 0.0)),
        saved["threshold"] is not None,
        failure_probability=float(saved.get("failure_probability", 0.0)),
    )
