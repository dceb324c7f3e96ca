"""What the estimators' settings may be. A mistake is named before any work is done."""

from collections.abc import Hashable
from functools import partial
from math import inf
from typing import Any

from gsml_sdp.checks import boolean, one_of, positive_integer, positive_number

_nonnegative = partial(positive_number, zero_allowed=True)

# Each setting's check, and then the values that it may have without passing that.
RULES: dict[str, Any] = {
    "balance_param": (_nonnegative, "auto"),
    "beta": (positive_number, "auto"),
    "center": (boolean, "auto"),
    "cone": (partial(one_of, choices=("psd", "diagonal", "diagonally_dominant")),),
    "gamma": (_nonnegative, "auto"),
    "max_iter": (positive_integer, None),
    "memory_limit": (positive_number, None, inf),
    "n_basis": (positive_integer, None),
    "n_components": (positive_integer, None),
    "n_impostors": (positive_integer,),
    "n_landmarks": (positive_integer, None),
    "n_neighbors": (positive_integer,),
    "n_pairs": (positive_integer,),
    "n_rounds": (positive_integer,),
    "n_triplets": (positive_integer,),
    "new_classes": (boolean,),
    "rho": (_nonnegative, "auto"),
    "scale": (partial(one_of, choices=("auto", "zscore", "minmax")), None),
    "sparsity_param": (_nonnegative,),
    "time_budget": (positive_number, None, inf),
    "time_limit": (positive_number, None, inf),
    "tol": (positive_number,),
}


class SettingError(ValueError, TypeError):
    """A setting has a wrong value or type. It is both errors, as scikit-learn's own is."""


def check_settings(estimator: Any) -> None:
    one_of("target", estimator.target, estimator._targets)
    if estimator.kernel is None and estimator.kernel_params:
        raise ValueError("kernel_params is given, but kernel is None")
    for name, (check, *others) in estimator._rules.items():
        try:
            if hasattr(estimator, name) and not _is_among(getattr(estimator, name), others):
                check(name, getattr(estimator, name))
        except (TypeError, ValueError) as error:
            choice = f"; it may also be {' or '.join(map(repr, others))}" if others else ""
            raise SettingError(f"{error}{choice}") from None


def _is_among(value: Any, others: list[Any]) -> bool:
    """An array is not, and `in` would compare it entry by entry."""
    return isinstance(value, Hashable) and value in others
