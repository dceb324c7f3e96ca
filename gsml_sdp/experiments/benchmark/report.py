"""The sections, as tables for the terminal and as their parts of the report."""

import os
import platform
import re
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

import pandas as pd

from gsml_sdp.experiments.benchmark import learning, online, peers, programs, solving
from gsml_sdp.experiments.benchmark.harness import Section
from gsml_sdp.experiments.benchmark.running import Measured
from gsml_sdp.io.display import text_table
from gsml_sdp.io.writing import write_text
from gsml_sdp.plots.figures import new_axes, save_figure
from gsml_sdp.validation.tables import laid_out
from gsml_solvers.core.interrupts import uninterrupted

SECTIONS = (
    solving.SECTIONS | programs.SECTIONS | peers.SECTIONS | online.SECTIONS | learning.SECTIONS
)

# By a column's last word.
_FORMATS = (
    dict.fromkeys(["T", "N", "D", "rows", "features", "rank", "iterations"], "{:,.0f}")
    | dict.fromkeys(["gap", "error", "excess", "tol", "risk"], "{:.1e}")
    | dict.fromkeys(["gamma", "MB"], "{:.4g}")
    | {"objective": "{:.7g}", "seconds": "{:.3g}", "accuracy": "{:.1f}"}
)
_BESIDE = [
    *("workload", "seconds", "other seconds", "ratio", "peak MB", "other peak MB"),
    *("gap", "other gap", "accuracy", "other accuracy", "score", "other score", "other skipped"),
]
_OPENING = (
    "# Benchmarks\n\nThis page has the toolkit's times and accuracies, beside those of its "
    "baselines. Times are for one thread, unless marked, and leave out compilation. A short task "
    "is repeated and its least time kept, for baselines too. Peak memory is that of the whole "
    "process, the data included. Read the ratios: within a section they come from one run, and "
    "between sections the same solve can differ twofold."
)


def shown(section: Section, figures: pd.DataFrame) -> pd.DataFrame:
    """The section's own columns, with the derived ones and the means."""
    names = list(dict.fromkeys([*section.rows[0], *section.columns.split(", ")]))
    times = [f"{job} seconds".strip() for job in [*section.ours, *section.baselines]]
    frame = figures.reindex(columns=list({*names, *times})).assign(**section.derived)
    if section.mean:
        frame.loc["mean"] = {names[0]: "mean", **frame.mean(numeric_only=True, skipna=False)}
    return frame[[*names, *section.derived]]


def blocks(section: Section, measured: Measured, style: str) -> list[str]:
    frame = shown(section, measured.figures)
    table = text_table(*laid_out(frame, _FORMATS, section.number), style)
    return [table, *_geometric_mean(frame, section.geometric_mean), *measured.skipped]


def beside_other(measured: Measured) -> list[str]:
    """For the terminal alone: the report holds only this version's figures."""
    if measured.beside.empty:
        return []
    frame = measured.beside.reindex(columns=_BESIDE)
    frame = frame.assign(ratio=frame["seconds"] / frame["other seconds"]).dropna(axis=1, how="all")
    return [
        "Beside the other version, where a ratio under one means that this one is faster:",
        text_table(*laid_out(frame, _FORMATS, "{:.3g}")),
        *_geometric_mean(frame, "ratio"),
    ]


def _geometric_mean(frame: pd.DataFrame, column: str | None) -> list[str]:
    if column not in frame or not (values := frame[column].dropna()).size:
        return []
    return [
        f"Over {len(values)} of {len(frame)} rows, the {column} has a geometric mean of "
        f"{geometric_mean(values):.3g}, and runs from {values.min():.3g} to {values.max():.3g}."
    ]


def update_report(path: Path, measured: Mapping[str, Measured], options: str) -> None:
    """Replace these sections of the page and their pictures, and keep the others."""
    page = path.read_text(encoding="utf-8") if path.is_file() else ""
    parts = {part.splitlines()[0]: part.strip() for part in re.split(r"(?m)^## ", page)[1:]}
    with uninterrupted():
        for name, found in measured.items():
            section, made = SECTIONS[name], f"Made by `gsml bench --only {name}{options}` on "
            own = [section.title, section.method, *blocks(section, found, "pipe")]
            if section.picture and "seconds" in found.figures:
                section.picture(found.figures, ax := new_axes())
                path.with_suffix("").mkdir(exist_ok=True)
                save_figure(ax, path.with_suffix("") / f"{name}.png")
                own.append(f"![{section.title}]({path.stem}/{name}.png)")
            parts[section.title] = "\n\n".join([*own, made + hardware()])
        kept = (parts[section.title] for section in SECTIONS.values() if section.title in parts)
        write_text("\n\n## ".join([_OPENING, *kept]) + "\n", path)


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    libraries = ("gsml-sdp", "numpy", "scipy", "numba", "cvxpy", "scs", "clarabel", "scikit-learn")
    return (
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, "
        f"{platform.system()}, Python {platform.python_version()}, "
        f"{', '.join(f'{name} {version(name)}' for name in libraries)}."
    )
