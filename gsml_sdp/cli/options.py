"""Options that several commands share.

A group of them is declared once, as the parameters of a function.
"""

from collections.abc import Callable
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

_FILE = "Reading the file"
ESTIMATORS = {
    "auto": "AutoMetric",
    "gsml": "GSML",
    "gsml-cv": "GSMLCV",
    "lmnn": "LMNN",
    "d-ranking": "DRanking",
    "pairwise-svm": "PairwiseSVM",
    "xing": "SparseXing",
    "rca": "SparseRCA",
    "sml": "SML",
    "comid": "COMID",
    "itml": "ITML",
    "sdml": "SDML",
    "lsml": "LSML",
    "scml": "SCML",
}

Json = Annotated[bool, Option("--json", help="Print the results as JSON.")]
Seed = Annotated[int, Option(min=0, help="Seed of the random draws.")]
TripletCount = Annotated[int, Option("--triplets", min=1, help="Number of random triplets.")]
DataDir = Annotated[
    Path | None, Option(envvar="GSML_DATA_DIR", help="Folder with the larger named sets.")
]


def including(*groups: Callable[..., Any]) -> Callable[[Any], Any]:
    """Give a command the options of these groups too. It gets them as further keywords."""

    def extended(command: Any) -> Any:
        declared = (p for f in (command, *groups) for p in signature(f).parameters.values())
        command.__signature__ = Signature(
            [p.replace(kind=p.KEYWORD_ONLY) for p in declared if p.kind is not p.VAR_KEYWORD]
        )
        return command

    return extended


def columns(
    data_dir: DataDir = None,
    label: Annotated[
        str | None,
        Option(help="Column of classes: a name, or a number from 1.", rich_help_panel=_FILE),
    ] = None,
    drop: Annotated[
        list[str] | None,
        Option(help="Columns to leave out; repeat it or use commas.", rich_help_panel=_FILE),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(
            help="Columns to use as they stand, though they look like IDs.", rich_help_panel=_FILE
        ),
    ] = None,
    missing: Annotated[
        str,
        Option(
            help="A missing number gets its column's median, or drop its row.",
            rich_help_panel=_FILE,
        ),
    ] = "median",
    categorical: Annotated[
        list[str] | None,
        Option(help="Columns to encode as categories, besides text.", rich_help_panel=_FILE),
    ] = None,
    labels: Annotated[
        Path | None, Option(help="A second file that holds the classes.", rich_help_panel=_FILE)
    ] = None,
) -> None:
    """What a table's columns are for."""


def layout(
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Whether row one holds names.", rich_help_panel=_FILE),
    ] = None,
    decimal: Annotated[
        str | None, Option(help="Decimal mark: . or ,", rich_help_panel=_FILE)
    ] = None,
    encoding: Annotated[
        str | None, Option(help="Encoding of a text file.", rich_help_panel=_FILE)
    ] = None,
    sheet: Annotated[str | None, Option(help="Sheet of a workbook.", rich_help_panel=_FILE)] = None,
    transpose: Annotated[
        bool,
        Option("--transpose", help="The file has a column for each sample.", rich_help_panel=_FILE),
    ] = False,
) -> None:
    """How a file is written."""
