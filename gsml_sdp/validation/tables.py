"""A frame of figures as a table for a terminal, a page or a paper."""

import re
from collections.abc import Mapping

import pandas as pd

from gsml_sdp import checks
from gsml_sdp.io.display import Rows, text_table

_STYLES = {"markdown": "pipe", "latex": "latex_booktabs", "plain": "plain"}
_FORMATS = {"gamma": "{:g}", "error": "{:.1e}", "gap": "{:.1e}", "seconds": "{:.3f}"}
# Between two letters or digits, an underscore is no markup.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])")
# At the start of a row, LaTeX would take these for an argument of the line break before it.
_LATEX = re.compile(r"^( *)([\[*])", re.MULTILINE)


def laid_out(
    frame: pd.DataFrame, formats: Mapping[str, str] = _FORMATS, number: str = "{}"
) -> tuple[Rows, dict[str, str]]:
    """The rows, with None for a missing figure, and each column's format.

    A column of numbers takes the format of its name's last word, or else `number`.
    """
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return rows, {
        name: formats.get(re.split("[ _]", name)[-1], number) if kind.kind in "if" else "{}"
        for name, kind in frame.infer_objects().dtypes.items()
    }


def table(frame: pd.DataFrame, headers: list[str], style: str) -> str:
    """For names that users chose, which stay text."""

    def text(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        cell = " ".join(cell.split())
        return _MARKDOWN.sub(r"\\\g<0>", cell) if style == "markdown" else cell

    layout = _STYLES[checks.one_of("style", style, _STYLES)]
    rows, formats = laid_out(frame)
    rows = [{key: text(cell) for key, cell in row.items()} for row in rows]
    shown = text_table(rows, formats, layout, [str(text(header)) for header in headers])
    return _LATEX.sub(r"\1{\2}", shown).replace("|", r"\textbar{}") if style == "latex" else shown
