"""Rows of named values, laid out by `tabulate` for the terminal or for Markdown."""

from collections.abc import Mapping, Sequence
from typing import Any

from tabulate import tabulate

Rows = Sequence[Mapping[str, Any]]


def text_table(rows: Rows, formats: Mapping[str, str], style: str = "plain") -> str:
    """`formats` maps each column's key to a format string such as "{:.3f}". Text goes left."""
    cells = [
        ["-" if row.get(key) is None else form.format(row[key]) for key, form in formats.items()]
        for row in rows
    ]
    is_text = (any(isinstance(row.get(key), str) for row in rows) for key in formats)
    sides = ["left" if text else "right" for text in is_text] if rows else None
    headers = [key.replace("_", " ") for key in formats]
    return tabulate(cells, headers, style, disable_numparse=True, colalign=sides)


def markdown_table(rows: Rows, formats: Mapping[str, str]) -> str:
    return text_table(rows, formats, "pipe")
