"""`gsml compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from gsml_sdp.cli import options, sweeping
from gsml_sdp.cli.streams import check_target, note, print_json, split_list


@options.including(sweeping.problem, options.columns, options.layout)
def compare(
    model: Annotated[
        str,
        Option(help="Such as gsml, lmnn, xing or log-det. A wrong name lists them all."),
    ] = "gsml",
    solvers: Annotated[
        str | None, Option(help="Names, with commas between; default all that take the model.")
    ] = None,
    tol: Annotated[float, Option(help="The certified gap at which a solver stops.")] = 1e-6,
    max_iter: sweeping.MaxIter = None,
    time_limit: Annotated[float, Option(help="Seconds for each solver.")] = 20.0,
    memory_limit: Annotated[float, Option(help="GB; a solver that needs more refuses.")] = 4.0,
    plot: Annotated[Path | None, Option(help="Draw the gaps in this file.")] = None,
    plot_axis: Annotated[
        str, Option(help="Draw against seconds, iteration or passes.")
    ] = "seconds",
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Solve one problem with exact and iterative solvers, and check that they agree."""
    import gsml_sdp
    from gsml_sdp import checks
    from gsml_sdp.solving.catalogue import MODELS, match_name

    check_target(plot)
    checks.one_of("--plot-axis", plot_axis, ("seconds", "iteration", "passes"))
    names = split_list((solvers or "").lower())
    model = match_name(model, list(MODELS))
    chosen = MODELS[model](given["gamma"])
    drawn, asked, words = sweeping.problem(**given)
    comparison = gsml_sdp.compare(
        chosen,
        drawn,
        None if solvers is None else names,
        tol=tol,
        max_iter=sweeping.by_solver("--max-iter", max_iter, int, names),
        time_limit=time_limit,
        memory_limit=memory_limit,
        progress=True,
    )
    if as_json:
        found = {"results": comparison.rows(), "agree": comparison.agree}
        print_json(asked | {"model": model, "tol": tol} | found | {"reached": comparison.reached})
    else:
        print(f"\n{model} on {words}\n\n{comparison}")
    if comparison.results[-1].status is gsml_sdp.Status.INTERRUPTED:
        raise typer.Exit(130)
    if plot is not None:
        from gsml_sdp.plots import plot_convergence
        from gsml_sdp.plots.figures import new_axes, save_figure

        save_figure(plot_convergence(comparison, x=plot_axis, ax=new_axes()), plot)
        note(f"Wrote {plot}.")
    if not comparison.agree:
        raise typer.Exit(1)
