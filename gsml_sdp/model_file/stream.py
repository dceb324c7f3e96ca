"""All that `COMID.partial_fit` needs to go on as if it had never been saved."""

from typing import Any

import numpy as np

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Pairs
from gsml_sdp.estimators.comid import COMID, STREAM_SETTINGS
from gsml_sdp.estimators.inputs import Labelled, Supervision
from gsml_sdp.estimators.online import ResumedStream, in_turn
from gsml_sdp.model_file import values

_SCALARS = ("rest", "threshold", "unit", "measured", "noise", "log_length", "log_start")


def describe_stream(estimator: Any) -> dict[str, Any]:
    online, early = estimator._online, estimator._early
    stream, random = online.stream, online._random.bit_generator.state
    state, images, vectors = stream.snapshot()
    return {
        "settings": estimator._stream_settings,
        "rho": online.rho,
        "n_seen": stream.n_seen,
        "cumulative_loss": stream.cumulative_loss,
        "state": {name: state[name] for name in (*_SCALARS, "opened")},
        "images": images,
        "vectors": vectors,
        # As text, since other readers of JSON would round 128 bits.
        "random": [str(number) for number in _generator_numbers(random)],
        "examples": online.examples and {"X": online.examples.X, "y": online.examples.y},
        "recorded": online.recorded
        and [
            dict(zip(("differences", "labels", "losses"), batch, strict=True))
            for batch in online.recorded
        ],
        "early": early and [_describe_batch(*batch) for batch in early],
    }


def resume_stream(estimator: COMID, saved: dict[str, Any]) -> None:
    """The compiled steps trust their arrays' sizes, so each is checked here."""
    n_features, dimension = len(estimator._space.weights), estimator.components_.shape[1]
    settings = {name: saved["settings"][name] for name in STREAM_SETTINGS}
    vectors = values.matrix(saved, "vectors", dimension)
    if len(vectors) > dimension:
        raise ValueError(f"the stream has more than {dimension} vectors")
    state = {name: float(values.numbers(saved["state"], name)) for name in _SCALARS}
    state["opened"] = values.whole(saved["state"], "opened")
    snapshot = state, values.numbers(saved, "images", len(vectors)), vectors
    estimator.rho_, estimator.n_iter_ = float(values.numbers(saved, "rho")), 1
    estimator.n_pairs_seen_ = values.whole(saved, "n_seen")
    estimator.cumulative_loss_ = float(saved["cumulative_loss"])
    online = ResumedStream(
        settings, estimator.rho_, snapshot, estimator.n_pairs_seen_, estimator.cumulative_loss_
    )
    state_bits, increment, has_spare, spare = map(int, saved["random"])
    online._random.bit_generator.state = {
        "bit_generator": "PCG64",
        "state": {"state": state_bits, "inc": increment},
        "has_uint32": has_spare,
        "uinteger": spare,
    }
    if saved["examples"] is not None:
        online.examples = _labelled(saved["examples"], dimension)
        if not len(online.examples.X):
            raise ValueError("the stream's examples have no row")
    if settings["record"]:
        online.recorded = [_recorded(batch, dimension) for batch in saved["recorded"]]
    estimator._online, estimator._stream_settings = online, settings
    estimator._early = saved["early"] and [_batch(batch, n_features) for batch in saved["early"]]
    estimator._remember(online.examples)


def _generator_numbers(random: Any) -> list[int]:
    return [
        random["state"]["state"],
        random["state"]["inc"],
        random["has_uint32"],
        random["uinteger"],
    ]


def _describe_batch(batch: Supervision, points: Array) -> dict[str, Any]:
    if isinstance(batch, Labelled):
        return {"points": points, "X": batch.X, "y": batch.y}
    pairs = in_turn(batch)
    return {"points": points, "indices": pairs.indices, "labels": pairs.labels}


def _batch(saved: dict[str, Any], width: int) -> tuple[Supervision, Array]:
    points = values.matrix(saved, "points", width)
    if "y" in saved:
        return _labelled(saved, width), points
    return Pairs(points, saved["indices"], saved["labels"]), points


def _labelled(saved: dict[str, Any], width: int) -> Labelled:
    X = values.matrix(saved, "X", width)
    return Labelled(X, values.labels(saved, "y", len(X)))


def _recorded(saved: dict[str, Any], width: int) -> tuple[Array, Any, Array]:
    differences = values.matrix(saved, "differences", width)
    labels = values.numbers(saved, "labels", len(differences))
    if (np.abs(labels) != 1).any():
        raise ValueError("the recorded labels must be -1 or 1")
    return differences, labels.astype(np.intp), values.numbers(saved, "losses", len(labels))
