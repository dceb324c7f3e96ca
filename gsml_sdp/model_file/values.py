"""Arrays and numbers as JSON holds them, and back."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsml_sdp.checks import Array


def plain(value: Any) -> Any:
    """JSON has no arrays of NumPy's, and no infinity: that becomes the text "inf"."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"{value!r} cannot be saved")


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


def whole(saved: dict[str, Any], key: str, most: float = 2**53) -> int:
    if type(saved[key]) is not int or not 0 <= saved[key] <= most:
        raise ValueError(f"{key} must be a whole number from 0 to {most}")
    return saved[key]


def labels(saved: dict[str, Any], key: str, count: int) -> NDArray[Any]:
    """`count` values that are all text or all numbers."""
    values = saved[key]
    if isinstance(values, list) and len(values) == count:
        if all(isinstance(value, str) for value in values):
            return np.array(values, dtype=object)
        if all(isinstance(value, int | float) and math.isfinite(value) for value in values):
            return np.array(values)
    raise ValueError(f"{key} must be {count} values, all text or all numbers")
