"""From what a user lists to named models, comparisons and solvers."""

import ast
import os
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from itertools import product
from numbers import Integral
from typing import Any

from gsml_sdp import checks
from gsml_sdp.comparisons import Data, Triplets
from gsml_sdp.datasets import load_data, scale_features
from gsml_sdp.io import Table
from gsml_sdp.models import GSMLModel, Model
from gsml_sdp.solving.catalogue import MODELS, match_name
from gsml_sdp.solving.choice import OWN_SOLVERS, Solver, method_of
from gsml_sdp.solving.compare import solver_name
from gsml_sdp.solving.outside import name_of
from gsml_sdp.solving.preparation import prepare
from gsml_solvers.core.method import Method


def named_models(models: Any, gammas: Any) -> dict[tuple[str, float], Model]:
    """By name and gamma. A name or a function gives a model for each gamma; a model has its own."""
    made: dict[tuple[str, float], Model] = {}
    gammas = dict.fromkeys(_listed("gammas", gammas))
    for name, given in _labelled("models", models, repeats=True):
        make = MODELS[match_name(given, list(MODELS))] if isinstance(given, str) else given
        for model in map(make, gammas) if callable(make) else [make]:
            if not isinstance(model, Model):
                raise TypeError(
                    "each of models must be a name, a model, or a function from gamma to a model; "
                    f"{name} gives {model!r}"
                )
            if made.setdefault((name, float(model.gamma)), model) is not model:
                raise ValueError(
                    f"two models are called {name} and have gamma = {model.gamma:g}; "
                    "give them as a dictionary, with a name for each"
                )
    return made


def named_data(data: Any, scalings: Any, seeds: Any, triplets: int) -> dict[tuple[Any, ...], Data]:
    """By name, scaling and seed. Labelled points give random triplets; comparisons are kept."""
    checks.positive_integer("triplets", triplets)
    scalings, seeds = _listed("scalings", scalings), _listed("seeds", seeds)
    if not all(isinstance(seed, Integral) and int(seed) >= 0 for seed in seeds):
        raise ValueError(f"seeds must list whole numbers from 0 up, not {seeds!r}")
    if isinstance(data, tuple) and len(data) == 2 and hasattr(data[0], "shape"):
        data = {"data": data}
    made: dict[tuple[Any, ...], Data] = {}
    for name, given in _labelled("data", data):
        if isinstance(given, Data):
            made[name, "none", None] = given
            continue
        X, y = _labelled_points(name, given)
        for scaling, seed in product(scalings, map(int, seeds)):
            made[name, scaling, seed] = Triplets.random(
                scale_features(X, scaling), y, triplets, seed
            )
    return made


def named_solvers(solvers: Any) -> dict[str, Solver]:
    """A name may carry settings, as in "comid:divergence=burg"."""
    named = {
        name: _with_settings(given) if isinstance(given, str) else given
        for name, given in _labelled("solvers", solvers)
    }
    model, data = GSMLModel(), Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]])
    for solver in named.values():  # a mistyped name must not pass for a refusal of every problem
        if solver != "auto":
            method_of(solver, prepare(model, data))
    return named


def _labelled_points(name: str, given: Any) -> tuple[Any, Any]:
    if isinstance(given, str | os.PathLike):
        given = load_data(given)
    if isinstance(given, Table):
        given = given.X, given.y
    if not isinstance(given, tuple | list) or len(given) != 2 or given[1] is None:
        raise TypeError(
            f"{name} must be a set's name, a file with labels, a pair (X, y), or comparisons"
        )
    return checks.points(given[0]), given[1]


def _with_settings(text: str) -> Solver:
    name, *settings = text.split(":")
    if not settings or name.lower() not in OWN_SOLVERS:
        return text.lower()
    solver: Any = OWN_SOLVERS[name.lower()]
    values = {key: _literal(value) for key, _, value in (s.partition("=") for s in settings)}
    known = [field.name for field in fields(solver)]
    if unknown := [key for key in values if key not in known]:
        raise ValueError(
            f"{name} has no setting {unknown[0]!r}; it has {', '.join(known) or 'none'}"
        )
    return replace(solver, **values)


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text


def _name_of(thing: Any) -> str:
    if isinstance(thing, str | os.PathLike):
        return os.fspath(thing)
    return solver_name(thing) if isinstance(thing, Method) else name_of(thing)


def _labelled(what: str, given: Any, repeats: bool = False) -> list[tuple[str, Any]]:
    if isinstance(given, Mapping):
        pairs = [(str(name), given[name]) for name in _listed(what, given)]
    else:
        pairs = [(_name_of(thing), thing) for thing in _listed(what, given)]
    names = [name for name, _ in pairs]
    if not repeats and (twice := [name for name in names if names.count(name) > 1]):
        raise ValueError(
            f"two of the {what} are called {twice[0]}; give them as a dictionary, "
            "with a name for each"
        )
    return pairs


def _listed(what: str, given: Any) -> list[Any]:
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not listed:
        raise ValueError(f"{what} is empty; list at least one")
    return listed
