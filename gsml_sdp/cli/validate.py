"""`gsml validate`."""

import runpy
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from gsml_sdp.cli import options, sweeping
from gsml_sdp.cli.streams import note, print_json, read_data, split_list

_USUAL_SETS = ("iris", "wine")
_WORKER_OPTIONS = ("jobs", "scheduler", "cache", "cache_dir")  # the rest are for reading


@options.including(sweeping.workers, options.columns, options.layout)
def validate(
    data: Annotated[
        list[str] | None,
        Argument(metavar="[DATA]...", help="Files or named sets; default iris and wine."),
    ] = None,
    models: Annotated[
        str, Option(help="Names as for compare, or FILE.py:NAME for your own; commas between.")
    ] = "gsml",
    solvers: Annotated[
        str, Option(help="Such as clarabel, comid:divergence=burg or FILE.py:NAME; commas between.")
    ] = "subgradient,comid",
    gammas: Annotated[str, Option(help="Weights of the regulariser; commas between.")] = "10",
    scalings: Annotated[str, Option(help="Some of zscore, minmax and none.")] = "zscore",
    seeds: Annotated[str, Option(help="Seeds of the triplets; commas between.")] = "0",
    triplets: options.TripletCount = 200,
    accuracy: Annotated[
        str | None,
        Option(help="The largest error that passes: one number, or one for each solver."),
    ] = None,
    tol: Annotated[float, Option(help="The certified gap at which a solver stops.")] = 1e-6,
    max_iter: sweeping.MaxIter = None,
    time_limit: Annotated[float | None, Option(help="Seconds for each run.")] = None,
    memory_limit: Annotated[float, Option(help="GB; a solver that needs more refuses.")] = 4.0,
    exact_time_limit: Annotated[float, Option(help="Seconds for each exact solve.")] = 60.0,
    by: Annotated[
        str, Option(help="Rows of the summary: some of solver, model, gamma, data, scaling, seed.")
    ] = "solver",
    out: Annotated[Path | None, Option(help="Folder for the tables and the profile.")] = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Hold solvers against the exact optimum, over many models and data sets."""
    import gsml_sdp
    from gsml_sdp.validation.outcome import grouping

    running = sweeping.workers(**{name: given.pop(name) for name in _WORKER_OPTIONS})
    keys, named_solvers = grouping(split_list(by)), _things(solvers)
    tables = {source: read_data(source, **given) for source in data or _USUAL_SETS}
    if out is not None:
        sweeping.make_folder(out)
    with sweeping.progress_bar("validate") as progress:
        validation = gsml_sdp.validate(
            _things(models),
            tables,
            named_solvers,
            gammas=sweeping.numbers("--gammas", gammas, float),
            scalings=split_list(scalings),
            seeds=sweeping.numbers("--seeds", seeds, int),
            triplets=triplets,
            accuracy=sweeping.by_solver("--accuracy", accuracy, float, list(named_solvers)),
            tol=tol,
            max_iter=sweeping.by_solver("--max-iter", max_iter, int, list(named_solvers)),
            time_limit=time_limit,
            memory_limit=memory_limit,
            exact_time_limit=exact_time_limit,
            progress=progress,
            **running,
        )
    if as_json:
        print_json(validation.to_dict(keys))
    else:
        errors = "The worst error on each set:\n" + validation.table("plain", measure="worst_error")
        print("", validation.table("plain", keys), "", errors, "", validation.verdict, sep="\n")
    if out is not None:
        validation.save(out, keys)
        note(f"Wrote the tables and the profile in {out}.")
    if not validation.passed:
        raise typer.Exit(1)


def _things(text: str) -> dict[str, Any]:
    """Each name as it is, and for FILE.py:NAME what the file calls so."""
    things: dict[str, Any] = {}
    for item in dict.fromkeys(split_list(text)):
        file, _, name = item.rpartition(":")
        if item.endswith(".py"):
            raise ValueError(f"say what to take from {item}, as in {item}:NAME")
        if file.endswith(".py"):
            things[item if name in things or name in split_list(text) else name] = _own(file, name)
        else:
            things[item] = item
    return things


def _own(file: str, name: str) -> Any:
    sys.path.append(str(Path(file).absolute().parent))  # for the modules beside it
    try:
        # Under a name that cannot be imported, its code is sent whole to the workers.
        defined = runpy.run_path(file, run_name=f"<{Path(file).stem}>")
    except Exception as error:
        raise ValueError(f"{file} could not be run: {type(error).__name__}: {error}") from error
    if name not in defined:
        raise ValueError(f"{file} defines no {name!r}")
    return defined[name]
