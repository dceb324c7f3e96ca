"""Arrays, rows and kernels as JSON holds them, and back. What is read is checked."""

import json
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from gsml_sdp.checks import Array
from gsml_sdp.estimators.rows import Rows
from gsml_sdp.kernels import KernelMap, check_kernel


def plain(value: Any) -> Any:
    """JSON has no arrays of NumPy's, and no infinity: that becomes the text "inf"."""
    return json.loads(json.dumps(value, default=_listed), parse_constant=lambda c: str(float(c)))


def _listed(array: Any) -> Any:
    if issparse(array):
        return {name: getattr(array.tocsr(), name) for name in ("data", "indices", "indptr")}
    if isinstance(array, np.ndarray | np.generic):
        return array.tolist()
    raise TypeError(f"{array!r} cannot be saved")


def numbers(saved: dict[str, Any], key: str, *shape: int) -> Array:
    """`saved[key]` as finite floats of this shape, which may have no rows."""
    array = np.array(saved[key], dtype=float)
    if shape and not shape[0] and array.shape == (0,):
        return np.zeros(shape)
    if array.shape != shape or 0 in shape or not np.isfinite(array).all():
        raise ValueError(f"{key} must be finite numbers of shape {shape}")
    return array


def matrix(saved: dict[str, Any], key: str, width: int) -> Array:
    return numbers(saved, key, len(saved[key]), width)


def labels(saved: dict[str, Any], key: str, count: int) -> NDArray[Any]:
    """`count` values that are all text or all numbers."""
    if isinstance(values := saved[key], list) and len(values) == count:
        if all(isinstance(value, str) for value in values):
            return np.array(values, dtype=object)
        if all(isinstance(value, int | float) and math.isfinite(value) for value in values):
            return np.array(values)
    raise ValueError(f"{key} must be {count} values, all text or all numbers")


def describe_rows(rows: Rows) -> dict[str, Any]:
    ids = {name: [str(cell) for cell in cells] for name, cells in rows.ids.items()}
    names = ("points", "labels", "weights", "numbers")
    return {name: getattr(rows, name) for name in names} | {"ids": ids}


def read_rows(saved: dict[str, Any], width: int, continuous: bool) -> Rows:
    if isinstance(parts := saved["points"], dict):
        arrays = numbers(parts, "data", len(parts["data"])), parts["indices"], parts["indptr"]
        points = csr_array(arrays, (len(parts["indptr"]) - 1, width))
        points.check_format()
    else:
        points = matrix(saved, "points", width)
    count = points.shape[0]
    readers: Any = {
        "labels": numbers if continuous else labels,
        "weights": numbers,
        "numbers": labels,
    }
    known = {
        key: read(saved, key, count) for key, read in readers.items() if saved[key] is not None
    }
    if not count or np.min(known.get("weights", 1)) <= 0:
        raise ValueError("there must be rows, with positive weights")
    ids = {name: labels(saved["ids"], name, count) for name in saved["ids"]}
    return Rows(points, **known, ids=ids, continuous=continuous)


def describe_kernel(kernel: KernelMap) -> dict[str, Any]:
    if callable(kernel.kernel):
        raise ValueError("a kernel given as a function cannot be saved; use a named one, or pickle")
    names = ("params", "landmarks", "projection", "offset")
    return {"name": kernel.kernel} | {name: getattr(kernel, name) for name in names}


def read_kernel(saved: dict[str, Any], n_features: int) -> KernelMap:
    check_kernel(saved["name"], saved["params"])
    count, dimension = len(saved["landmarks"]), len(saved["offset"])
    kernel = KernelMap(
        saved["name"],
        saved["params"],
        numbers(saved, "landmarks", count, n_features),
        numbers(saved, "projection", count, dimension),
        numbers(saved, "offset", dimension),
    )
    # scikit-learn checks the parameters' ranges only when it is called.
    if not count or not np.isfinite(kernel.transform(kernel.landmarks[:1])).all():
        raise ValueError("the kernel gives no finite value")
    return kernel
