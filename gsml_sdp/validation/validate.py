"""`validate`: models x data x scalings x seeds x solvers, against the exact optimum."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from gsml_sdp import checks
from gsml_sdp.solving.compare import by_solver
from gsml_sdp.solving.solve import Options
from gsml_sdp.validation.grid import named_data, named_models, named_solvers
from gsml_sdp.validation.outcome import KEYS, Validation
from gsml_sdp.validation.runs import FAILED, judged, run
from gsml_sdp.validation.sweeps.running import Progress, run_tasks

_EXACT_TOL = 1e-8  # about the least that an interior point certifies in double precision


def validate(
    models: Any,
    data: Any,
    solvers: Any = ("subgradient", "comid"),
    *,
    gammas: Any = 10.0,
    scalings: Any = "zscore",
    seeds: Any = 0,
    triplets: int = 200,
    accuracy: float | Mapping[str, float] | None = None,
    tol: float = 1e-6,
    max_iter: int | Mapping[str, int] | None = None,
    time_limit: float | None = None,
    memory_limit: float = 4.0,
    exact_time_limit: float | None = 60.0,
    jobs: int = 1,
    scheduler: str | None = None,
    cache: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Validation:
    """Run every solver on every problem, and hold it against an exact solve.

    Each of the first three arguments is one thing, a list, or a dictionary that names them.

    Parameters
    ----------
    models
        Names such as "lmnn" or functions of gamma, made at each of `gammas`; or models.
    data
        Named sets, files or pairs (X, y), which give `triplets` random triplets for each of
        `scalings` and `seeds`; or comparisons, which are taken as they are.
    solvers
        As for `solve`. A name may carry settings, as in "comid:divergence=burg".
    gammas, scalings, seeds
        One value each, or a list.
    triplets : int
        The number of triplets to draw from labelled points.
    accuracy : float or dict, optional
        The largest relative error that passes: for all solvers, or by their names.
    max_iter : int or dict, optional
        The most iterations: for all solvers, or by their names.
    tol, time_limit, memory_limit
        As for `solve`.
    exact_time_limit : float, optional
        Seconds for each exact solve.
    jobs : int
        The number of processes; -1 is one for each core.
    scheduler : str, optional
        The address of a Dask cluster.
    cache : path, optional
        A folder for finished runs, from which the same call resumes.
    progress : callable, optional
        Called with the numbers of runs done and in all.

    Returns
    -------
    Validation

    Examples
    --------
    >>> from gsml_sdp import validate
    >>> validate("gsml", "iris", "interior_point", triplets=30, accuracy=1e-5).passed
    True
    """
    options = Options(tol, None, time_limit, memory_limit=memory_limit)
    exact_options = Options(min(tol, _EXACT_TOL), time_limit=exact_time_limit)
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of (done, total), not {progress!r}")
    solvers, models = named_solvers(solvers), named_models(models, gammas)
    accuracies = by_solver("accuracy", accuracy, solvers, checks.positive_number)
    limits = by_solver("max_iter", max_iter, solvers, checks.positive_integer)
    data = named_data(data, scalings, seeds, triplets)

    ways: dict[str | None, tuple[Any, Options]] = {None: ("auto", exact_options)}
    ways |= {name: (solvers[name], replace(options, max_iter=limits.get(name))) for name in solvers}
    cells = list(product(models, data, ways))
    figures = run_tasks(
        [partial(run, models[model], data[drawn], *ways[way]) for model, drawn, way in cells],
        jobs=jobs,
        scheduler=scheduler,
        cache=None if cache is None else Path(cache),
        progress=progress,
        lasting=lambda found: found["status"] != FAILED,
    )

    found = dict(zip(cells, figures, strict=True))
    rows = (
        dict(zip(KEYS, (*model, *drawn, solver), strict=True))
        | judged(found[model, drawn, solver], found[model, drawn, None], accuracies.get(solver))
        for model, drawn, solver in product(models, data, solvers)
    )
    return Validation(tuple(rows), accuracies)
