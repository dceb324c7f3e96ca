"""The page on solver agreement: every model by every solver that takes it."""

import os
import platform
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gsml_sdp.catalogue import MODELS
from gsml_sdp.comparisons import Triplets
from gsml_sdp.datasets import CREDITS, load_dataset, scale_features
from gsml_sdp.experiments.pages import write_page
from gsml_sdp.solving.compare import Comparison
from gsml_sdp.stopping import compare_or_stop
from gsml_sdp.text_table import markdown_table

# The problem that `gsml compare` solves by default.
_DATA, _TRIPLETS, _GAMMA, _TOL = "wine", 200, 10.0, 1e-6
_SECONDS = 10.0  # On the exponential cone SCS would take minutes.

_COLUMNS = {
    "solver": "{}",
    "objective": "{:.8g}",
    "error": "{:.1e}",
    "gap": "{:.1e}",
    "rank": "{}",
    "seconds": "{:.3f}",
    "status": "{}",
}


def write_agreement(out: Path, command: str, models: Iterable[str] = MODELS) -> dict[str, Any]:
    """Write agreement.md in `out`, and return its figures by model."""
    table = load_dataset(_DATA)
    assert table.y is not None
    data = Triplets.random(scale_features(table.X, "zscore"), table.y, _TRIPLETS, random_state=0)
    comparisons = {}
    for name in models:
        comparisons[name] = compare_or_stop(
            MODELS[name](_GAMMA), data, tol=_TOL, time_limit=_SECONDS
        )

    blocks = [
        f"Each model is solved by every solver that takes it, on {_TRIPLETS} random triplets of "
        f"the z-scored {_DATA} data ({CREDITS[_DATA]}), with gamma = {_GAMMA:g}, a tolerance of "
        f"{_TOL:g} and at most {_SECONDS:g} seconds. "
        f"`gsml compare --model NAME --time-limit {_SECONDS:g}` repeats one table.",
        "- **error**: the relative excess over the least objective that any solver reached.\n"
        "- **gap**: the solver's own certified relative gap, which needs no other solver.\n"
        "- **seconds**: the wall time of one run, compilation aside, on "
        f"{platform.system()} {platform.machine()} with {os.cpu_count()} logical cores.",
        _verdict(comparisons),
        "## Error by model and solver",
        _overview(comparisons),
        "A dash marks a solver that does not take the model.",
    ]
    for name, comparison in comparisons.items():
        blocks += [f"## {name}", markdown_table(comparison.rows(), _COLUMNS), comparison.verdict]
    write_page(out / "agreement.md", "Solver agreement", command, blocks)
    return {
        name: {"agree": comparison.agree, "results": comparison.rows()}
        for name, comparison in comparisons.items()
    }


def _verdict(comparisons: dict[str, Comparison]) -> str:
    results = [result for comparison in comparisons.values() for result in comparison]
    disputed = [name for name, comparison in comparisons.items() if not comparison.agree]
    return (
        f"On {len(comparisons) - len(disputed)} of {len(comparisons)} models, one value lies "
        f"between every solver's bounds. {sum(len(c.reached) for c in comparisons.values())} of "
        f"{len(results)} solves ended within the tolerance of the best lower bound."
        + (f" **The solvers disagree on {', '.join(disputed)}.**" if disputed else "")
    )


def _overview(comparisons: dict[str, Comparison]) -> str:
    rows = [
        {"model": name} | {row["solver"]: row["error"] for row in comparison.rows()}
        for name, comparison in comparisons.items()
    ]
    return markdown_table(rows, {key: "{:.0e}" for row in rows for key in row} | {"model": "{}"})
