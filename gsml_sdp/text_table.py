"""Tables as text, for the terminal and for Markdown."""

from collections.abc import Mapping, Sequence
from typing import Any

Rows = Sequence[Mapping[str, Any]]


def text_table(rows: Rows, formats: Mapping[str, str]) -> str:
    """Aligned columns. `formats` maps each column's key to a format string such as "{:.3f}"."""
    return "\n".join("  ".join(cells).rstrip() for cells in _aligned(rows, formats))


def markdown_table(rows: Rows, formats: Mapping[str, str]) -> str:
    header, *body = _aligned(rows, formats)
    rule = ["---" if _is_text(rows, key) else "---:" for key in formats]
    lines = ([cell.strip() for cell in cells] for cells in (header, rule, *body))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _aligned(rows: Rows, formats: Mapping[str, str]) -> list[tuple[str, ...]]:
    columns = []
    for key, form in formats.items():
        cells = [key.replace("_", " ")]
        cells += ["-" if row.get(key) is None else form.format(row[key]) for row in rows]
        pad = str.ljust if _is_text(rows, key) else str.rjust
        columns.append([pad(cell, max(map(len, cells))) for cell in cells])
    return list(zip(*columns, strict=True))


def _is_text(rows: Rows, key: str) -> bool:
    return any(isinstance(row.get(key), str) for row in rows)
