"""The page on solver agreement: validations over the paper's sets, raw and z-scored."""

import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gsml_sdp.datasets import CREDITS
from gsml_sdp.experiments.pages import picture, write_page
from gsml_sdp.io import Table
from gsml_sdp.io.writing import write_csv
from gsml_sdp.plots.figures import new_figure
from gsml_sdp.validation.outcome import Validation
from gsml_sdp.validation.validate import validate

_SCALINGS, _GAMMA, _TOL = ("none", "zscore"), 10.0, 1e-6


@dataclass(frozen=True)
class Study:
    """`solvers` maps each column's heading to its solver. The profile is at `accuracy`."""

    name: str
    title: str
    models: Sequence[str]
    solvers: Mapping[str, str]
    triplets: int
    time_limit: float
    accuracy: float


STUDIES = (
    Study(
        "iterative",
        "The first-order solvers",
        ("gsml", "lmnn", "pairwise-svm", "xing-root", "pair-margin"),
        {"subgradient": "subgradient"}
        | {
            f"{name} {divergence}": f"{name}:divergence={divergence}"
            for name in ("comid", "primal_dual")
            for divergence in ("frobenius", "von_neumann", "burg")
        },
        triplets=200,
        time_limit=20.0,
        accuracy=1e-3,
    ),
    Study(
        "fast",
        "The fast solvers",
        (
            *("gsml", "lmnn", "d-ranking", "pairwise-svm", "xing", "xing-root", "sml"),
            *("pair-margin", "pair-margin-squared-hinge"),
            *("pair-margin-exponential", "pair-margin-logistic"),
        ),
        {name: name for name in ("interior_point", "working_set", "low_rank", "ray_generation")},
        triplets=200,
        time_limit=5.0,
        accuracy=1e-5,
    ),
    Study(
        "general",
        "The general solvers",
        ("gsml", "lmnn", "pairwise-svm"),
        {name: name for name in ("admm", "clarabel", "scs")},
        triplets=100,
        time_limit=6.0,
        accuracy=1e-5,
    ),
)


def write_agreement(
    out: Path,
    command: str,
    tables: Mapping[str, Table],
    skipped: Sequence[str] = (),
    **running: Any,
) -> dict[str, Any]:
    """Write agreement.md in `out`, with its runs and pictures. `running` goes to `validate`."""
    blocks = [
        "Each solver runs at its default settings, to a certified gap of "
        f"{_TOL:g}, with gamma = {_GAMMA:g}, on random triplets (seed 0) of each set, raw and "
        "z-scored. [Validation](../docs/validation.md) defines the figures. Seconds are wall time "
        f"on one thread, on {platform.system()} {platform.machine()} with {os.cpu_count()} logical "
        "cores. [Every run](agreement-runs.csv) is listed.",
        "`subgradient` and `comid` are the methods of the two papers, and `primal_dual` is "
        "Chambolle and Pock's. [Their page](../docs/iterative.md) lists what the defaults add.",
        f"Skipped, as they could not be had: {', '.join(skipped)}." if skipped else "",
    ]
    validations = {}
    for study in STUDIES:
        validations[study.name] = validation = validate(
            study.models,
            tables,
            study.solvers,
            gammas=_GAMMA,
            scalings=_SCALINGS,
            triplets=study.triplets,
            tol=_TOL,
            time_limit=study.time_limit,
            **running,
        )
        blocks += _section(study, validation, list(tables), out)
    blocks += ["## Data", "\n".join(f"- {name}: {CREDITS[name]}" for name in tables)]
    runs = (validation.to_frame().assign(study=name) for name, validation in validations.items())
    kept = pd.concat(runs).query("outcome != 'refused'")
    write_csv(kept, out / "agreement-runs.csv")
    write_page(out / "agreement.md", "Solver agreement", command, blocks)
    return {name: validation.to_dict() for name, validation in validations.items()}


def _section(study: Study, validation: Validation, sets: list[str], out: Path) -> list[str]:
    alone = (
        f"gsml validate {' '.join(sets)} --scalings {','.join(_SCALINGS)} --gammas {_GAMMA:g} "
        f"--triplets {study.triplets} --time-limit {study.time_limit:g} \\\n"
        f"    --models {','.join(study.models)} \\\n"
        f"    --solvers {','.join(study.solvers.values())}"
    )
    figure = new_figure()
    validation.plot_profile(study.accuracy, ax=figure.subplots())
    return [
        f"## {study.title}",
        f"On {study.triplets} triplets. A run that reaches {study.time_limit:g} s is stopped, and "
        "judged where it stands.",
        f"```sh\n{alone}\n```",
        validation.verdict.replace("\n", "\n\n"),
        validation.table(by=["solver", "scaling"]),
        "The worst error by model. A dash marks a solver that does not take it.",
        validation.table(by="model", measure="worst_error"),
        "The worst error by set.",
        validation.table(by=["data", "scaling"], measure="worst_error"),
        "In the profile, a problem that a solver does not take counts as unsolved.",
        picture(figure, out / f"agreement-{study.name}.png", "The performance profile"),
    ]
