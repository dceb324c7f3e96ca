"""`gsml reproduce`."""

import shlex
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from gsml_sdp.cli import options, sweeping
from gsml_sdp.cli.streams import note, print_json, split_list

if TYPE_CHECKING:
    from gsml_sdp.experiments.paper.summary import Summary
    from gsml_sdp.io import Table

_PAGES = ("table1", "agreement", "poster")
_OUT = Path("reports")
_SPLITS, _QUICK_SPLITS = 10, 3


@options.including(sweeping.workers)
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
    data_dir: options.DataDir = None,
    as_json: options.Json = False,
    **workers: Any,
) -> None:
    """Repeat the papers' experiments, and write reports that set them beside the papers."""
    from gsml_sdp.cli.drafts import drafts
    from gsml_sdp.datasets import BUILT_IN, CREDITS, PAPER_SETS
    from gsml_sdp.experiments.agreement import write_agreement
    from gsml_sdp.experiments.paper.protocol import METHODS, Protocol
    from gsml_sdp.experiments.paper.report import write_report
    from gsml_sdp.experiments.paper.summary import Summary
    from gsml_sdp.experiments.paper.sweep import sweep
    from gsml_sdp.experiments.poster import write_poster

    pages = _chosen("--only", only, _PAGES) or (_PAGES[:1] if quick else _PAGES)
    usual_sets = [name for name in PAPER_SETS if name in BUILT_IN or not quick]
    names = _chosen("--sets", sets, CREDITS) or usual_sets
    chosen_methods = _chosen("--methods", methods, METHODS) or list(METHODS)
    sweeping.make_folder(out)
    if set(pages) != {"poster"}:
        running, tables = sweeping.workers(**workers), _load(names, data_dir)
        skipped = [name for name in names if name not in tables]
    where = {"--data-dir": data_dir and "DATA"}

    figures: dict[str, Any] = {}
    with drafts(out) as draft_of:
        draft = sweeping.make_folder(draft_of[out])
        if "table1" in pages:
            protocol, count = Protocol(), splits or (_QUICK_SPLITS if quick else _SPLITS)
            with sweeping.progress_bar("table1") as progress:
                cells = sweep(tables, chosen_methods, count, protocol, progress=progress, **running)
            settings = {"--quick": quick, "--splits": splits, "--sets": sets, "--methods": methods}
            command, summary = _command("table1", out, settings | where), Summary(cells)
            figures["table1"] = write_report(summary, protocol, skipped, draft, command)
            if not as_json:
                _print_summary(summary, figures["table1"])
        if "agreement" in pages:
            command = _command("agreement", out, {"--quick": quick, "--sets": sets} | where)
            with sweeping.progress_bar("agreement") as progress:
                figures["agreement"] = write_agreement(
                    draft, command, tables, skipped, progress=progress, **running
                )
        if "poster" in pages:
            note("Making the poster page.")
            figures["poster"] = write_poster(draft, _command("poster", out, {}))
    if as_json:
        print_json(figures)


def _chosen(option: str, text: str | None, known: Collection[str]) -> list[str]:
    names = list(dict.fromkeys(split_list((text or "").lower())))
    if text is not None and not (names and set(names) <= set(known)):
        raise ValueError(f"{option} takes one or more of {', '.join(known)}; not {text!r}")
    return names


def _load(names: list[str], data_dir: Path | None) -> dict[str, "Table"]:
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
    elsewhere = "OUT" if out.is_absolute() or ".." in out.parts else out.as_posix()
    words = ["gsml", "reproduce", "--only", page]
    for option, value in (settings | {"--out": out != _OUT and elsewhere}).items():
        if value:
            words += [option] if value is True else [option, str(value)]
    return shlex.join(words)


def _print_summary(summary: "Summary", figures: dict[str, Any]) -> None:
    from gsml_sdp.experiments.paper.report import accuracy_rows, claim_rows, shortfall
    from gsml_sdp.io.display import text_table

    rows, columns = accuracy_rows(summary), {"here": "{}", "statement": "{}"}
    blocks = [
        f"Test accuracy (%), splits = {summary.splits}",
        text_table(rows, dict.fromkeys(rows[0], "{}")),
        "The paper's claims",
        text_table(claim_rows(figures["claims"]), columns),
        shortfall(summary),
    ]
    print("\n\n".join(filter(None, blocks)))
