"""What the commands that test solvers share: their options, problems, folders and progress bar."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

from gsml_sdp.cli import options
from gsml_sdp.cli.streams import note, read_data, split_list

MaxIter = Annotated[
    str | None, Option(help="The most iterations: one number, or one for each solver.")
]


def problem(
    data: Annotated[
        str, Argument(metavar="[DATA]", help="A file, or iris, wine, breast, digits or balance.")
    ] = "wine",
    scale: Annotated[
        str, Option(help="Scaling of the features: zscore, minmax or none.")
    ] = "zscore",
    gamma: Annotated[float, Option(help="Weight of the regulariser.")] = 10.0,
    triplets: options.TripletCount = 200,
    seed: options.Seed = 0,
    **reading: Any,
) -> tuple[Any, dict[str, Any], str]:
    """The triplets that these options ask for, and their description as values and in words."""
    from gsml_sdp import Triplets
    from gsml_sdp.datasets import scale_features

    table = read_data(data, **reading)
    n, d = table.X.shape
    return (
        Triplets.random(scale_features(table.X, scale), cast(Any, table.y), triplets, seed),
        {"data": data, "scale": scale, "gamma": gamma, "triplets": triplets, "seed": seed}
        | {"n_samples": n, "n_features": d},
        f"{data}: {n} points, {d} features ({scale}), {triplets} triplets, gamma = {gamma:g}",
    )


def workers(
    jobs: Annotated[int, Option(help="Processes to use; -1 for one a core.")] = 1,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the cells on this Dask cluster.")
    ] = None,
    cache: Annotated[bool, Option(help="Keep finished cells, to resume from.")] = True,
    cache_dir: Annotated[
        Path | None, Option(help="Folder for those cells; default ~/.cache/gsml-sdp/cells.")
    ] = None,
) -> dict[str, Any]:
    """The arguments that tell a sweep where to run, and where to keep its cells."""
    from gsml_sdp.validation.sweeps.cache import default_folder
    from gsml_sdp.validation.sweeps.running import check_workers

    check_workers(jobs, scheduler)
    folder = make_folder(cache_dir or default_folder()) if cache else None
    return {"jobs": jobs, "scheduler": scheduler, "cache": folder}


def numbers(option: str, text: str, kind: Callable[[str], Any]) -> list[Any]:
    try:
        return [kind(part) for part in split_list(text)]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise ValueError(f"{option} takes {wanted}, with commas between; not {text!r}") from None


def by_solver(option: str, text: str | None, kind: Callable[[str], Any], solvers: list[str]) -> Any:
    """None, one number for all, or a dictionary with one for each solver."""
    values = [None] if text is None else numbers(option, text, kind)
    if not values or len(values) not in (1, len(solvers)):
        raise ValueError(f"{option} takes one number, or one for each of {len(solvers)} solvers")
    return values[0] if len(values) == 1 else dict(zip(solvers, values, strict=True))


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OSError(f"cannot make the folder {folder}: {error.strerror}") from error
    if not os.access(folder, os.W_OK):
        raise OSError(f"cannot write in the folder {folder}")
    return folder


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:

        def report(done: int, total: int) -> None:
            if not bar.tasks or bar.tasks[-1].finished:  # a page may hold several sweeps
                note(f"Cells: {total - done} to compute, {done} from the cache.")
                bar.add_task(title, total=total)
            bar.update(bar.task_ids[-1], completed=done)

        yield report
