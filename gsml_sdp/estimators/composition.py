"""From `GSML`'s settings to the model that they name."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from gsml_sdp import checks
from gsml_sdp.checks import Array
from gsml_sdp.estimators.space import Space
from gsml_solvers.core.metric import check_room_for_matrix

if TYPE_CHECKING:
    from gsml_sdp.models import Model
    from gsml_sdp.parts import Penalty


def _penalty(name: str) -> Penalty:
    from gsml_sdp.parts import L1, Frobenius, GroupSparse, LogDet, Trace

    kinds: dict[str, Any] = {"trace": Trace, "frobenius": Frobenius, "log_det": LogDet}
    kinds |= {"group_sparse": GroupSparse, "l1": L1}
    return kinds[checks.one_of("penalty (unless a Penalty)", name, kinds)]()


def composed_model(settings: Any, space: Space, dimension: int) -> Model:
    """With gamma = 1, on the coordinates of `space`."""
    from gsml_sdp.models import GSMLModel, MetricModel
    from gsml_sdp.parts import Trace
    from gsml_sdp.parts.cones import CONES

    cones = [name for name, cone in CONES.items() if cone.definite]
    penalty, L = settings.penalty, None
    if isinstance(penalty, str):
        penalty = _penalty(penalty)
    if settings.L is not None:
        if settings.penalty != "trace":
            raise ValueError("L belongs to penalty='trace'; in a sum of penalties, use Trace(L)")
        L, units = checks.psd_matrix("L", settings.L), space.units(dimension)
        checks.matching_size("L", len(L), dimension)
        penalty = Trace(L := L * np.outer(units, units))
    if settings.loss is None:
        raise ValueError("loss must be a name or a Loss, not None")
    if (settings.loss, settings.penalty, settings.cone) == (
        "hinge",
        "trace",
        "psd",
    ) and settings.floor is None:
        return GSMLModel(L=L)
    cone = checks.one_of("cone", settings.cone, cones)
    return MetricModel(1.0, settings.loss, penalty, cone, _floor(settings.floor, space, dimension))


def _floor(floor: Any, space: Space, dimension: int) -> Array | float | None:
    if isinstance(floor, Real | str):
        size = checks.positive_number("floor (unless a matrix)", floor, zero_allowed=True)
        if size:  # its components have full rank
            check_room_for_matrix(
                dimension, "solve MetricModel(floor=...) in place of an estimator"
            )
        return size or None
    if floor is None:
        return None
    return space.scaled_metric("floor", floor, dimension)


def selects_features(settings: Any) -> bool:
    from gsml_sdp.parts import GroupSparse

    named = isinstance(settings.penalty, GroupSparse) or settings.penalty == "group_sparse"
    return named or settings.cone == "diagonal"


def has_full_rank(model: Model, dimension: int) -> bool:
    """Whether a floor or a barrier keeps directions that the comparisons do not ask for."""
    from gsml_sdp.models import MetricModel

    if not isinstance(model, MetricModel):
        return False
    forms = (term.form(dimension) for _, term in model.penalty.terms())
    return model.floor is not None or any(form and form.barrier for form in forms)
