"""`gsml reproduce`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from gsml_sdp.cli import options
from gsml_sdp.cli.streams import note, print_json, split_list

if TYPE_CHECKING:
    from gsml_sdp.experiments.paper.summary import Summary
    from gsml_sdp.io import Table

_PAGES = ("table1", "agreement", "poster")
_OUT = Path("reports")
_SPLITS, _QUICK_SPLITS = 10, 3


def reproduce(
    out: Annotated[Path, Option(help="Folder for the reports.")] = _OUT,
    only: Annotated[
        str | None, Option(help="Pages, with commas between: table1, agreement, poster.")
    ] = None,
    quick: Annotated[
        bool,
        Option("--quick", help=f"Only table1, on the built-in sets, with {_QUICK_SPLITS} splits."),
    ] = False,
    splits: Annotated[
        int | None, Option(min=1, help=f"Random splits of each set; default {_SPLITS}.")
    ] = None,
    sets: Annotated[
        str | None, Option(help="Named sets, with commas between; default the paper's six.")
    ] = None,
    methods: Annotated[
        str | None, Option(help="Some of gsml, sml, xing-root, xing, lmnn, euclidean; default all.")
    ] = None,
    jobs: Annotated[int, Option(help="Processes to use; -1 for one a core.")] = 1,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the splits on this Dask cluster.")
    ] = None,
    cache: Annotated[bool, Option(help="Keep finished cells, to resume from.")] = True,
    cache_dir: Annotated[
        Path | None, Option(help="Folder for those cells; default ~/.cache/gsml-sdp/cells.")
    ] = None,
    data_dir: options.DataDir = None,
    as_json: options.Json = False,
) -> None:
    """Repeat the papers' experiments, and write reports that set them beside the papers."""
    from gsml_sdp.cli.drafts import drafts
    from gsml_sdp.datasets import BUILT_IN, CREDITS, PAPER_SETS
    from gsml_sdp.experiments.agreement import write_agreement
    from gsml_sdp.experiments.paper.cache import Cache, default_folder
    from gsml_sdp.experiments.paper.protocol import METHODS, Protocol
    from gsml_sdp.experiments.paper.report import write_report
    from gsml_sdp.experiments.paper.summary import Summary
    from gsml_sdp.experiments.paper.sweep import sweep
    from gsml_sdp.experiments.poster import write_poster

    pages = _chosen("--only", only, _PAGES) or (_PAGES[:1] if quick else _PAGES)
    usual_sets = [name for name in PAPER_SETS if name in BUILT_IN or not quick]
    names = _chosen("--sets", sets, CREDITS) or usual_sets
    chosen_methods = _chosen("--methods", methods, METHODS) or list(METHODS)
    if jobs == 0 or (scheduler is not None and jobs != 1):
        raise ValueError("--jobs cannot be 0, and with --scheduler the cluster's workers decide")
    _make_folder(out)

    figures: dict[str, Any] = {}
    with drafts() as draft_of:
        draft = _make_folder(draft_of(out))
        if "table1" in pages:
            data_dir = data_dir or _folder_in_environment()
            tables, protocol = _load(names, data_dir), Protocol()
            with _progress() as progress:
                cells = sweep(
                    tables,
                    chosen_methods,
                    splits or (_QUICK_SPLITS if quick else _SPLITS),
                    protocol,
                    jobs=jobs,
                    scheduler=scheduler,
                    cache=Cache(_make_folder(cache_dir or default_folder())) if cache else None,
                    progress=progress,
                )
            settings = {"--quick": quick, "--splits": splits, "--sets": sets, "--methods": methods}
            command = _command("table1", out, settings | {"--data-dir": data_dir and "DATA"})
            summary, skipped = Summary(cells), [name for name in names if name not in tables]
            figures["table1"] = write_report(summary, protocol, skipped, draft, command)
            if not as_json:
                _print_summary(summary, figures["table1"])
        for page, write in (("agreement", write_agreement), ("poster", write_poster)):
            if page in pages:
                note(f"Making the {page} page.")
                figures[page] = write(draft, _command(page, out, {}))
    if as_json:
        print_json(figures)


def _chosen(option: str, text: str | None, known: Collection[str]) -> list[str]:
    names = list(dict.fromkeys(split_list((text or "").lower())))
    if text is not None and not (names and set(names) <= set(known)):
        raise ValueError(f"{option} takes one or more of {', '.join(known)}; not {text!r}")
    return names


def _make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OSError(f"cannot make the folder {folder}: {error.strerror}") from error
    if not os.access(folder, os.W_OK):
        raise OSError(f"cannot write in the folder {folder}")
    return folder


def _folder_in_environment() -> Path | None:
    folder = os.environ.get("GSML_DATA_DIR")
    return Path(folder) if folder else None


def _load(names: list[str], data_dir: Path | None) -> dict[str, Table]:
    """The sets that can be had. A mistyped folder is an error, not a reason to skip them."""
    from gsml_sdp.datasets import DatasetUnavailable, load_dataset

    if data_dir is not None and not data_dir.is_dir():
        raise ValueError(f"the data folder {data_dir} does not exist")
    tables = {}
    for name in names:
        try:
            tables[name] = load_dataset(name, data_dir)
        except DatasetUnavailable as error:
            note(f"Skipped {name}: {error}.")
    if not tables:
        raise ValueError("none of the data sets could be loaded")
    return tables


def _command(page: str, out: Path, settings: dict[str, Any]) -> str:
    """The command that makes this page anywhere: no local path, nor options that only add speed."""
    words = ["gsml", "reproduce", "--only", page]
    for option, value in settings.items():
        if value:
            words += [option] if value is True else [option, str(value)]
    if out != _OUT:
        words += ["--out", "OUT" if out.is_absolute() or ".." in out.parts else out.as_posix()]
    return shlex.join(words)


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:

        def report(done: int, total: int) -> None:
            if not bar.tasks:
                note(f"Cells: {total - done} to compute, {done} from the cache.")
                bar.add_task("table1", total=total)
            bar.update(bar.task_ids[0], completed=done)

        yield report


def _print_summary(summary: Summary, figures: dict[str, Any]) -> None:
    from gsml_sdp.experiments.paper.report import accuracy_rows, claim_rows, shortfall
    from gsml_sdp.text_table import text_table

    rows, columns = accuracy_rows(summary), {"here": "{}", "statement": "{}"}
    blocks = [
        f"Test accuracy (%), splits = {summary.splits}",
        text_table(rows, dict.fromkeys(rows[0], "{}")),
        "The paper's claims",
        text_table(claim_rows(figures["claims"]), columns),
        shortfall(summary),
    ]
    print("\n\n".join(filter(None, blocks)))
