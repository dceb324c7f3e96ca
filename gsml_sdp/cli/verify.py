"""`gsml verify`."""

from dataclasses import asdict
from typing import Annotated, Any

import typer
from typer import Option

from gsml_sdp.cli import options, sweeping
from gsml_sdp.cli.streams import print_json


@options.including(sweeping.problem, options.columns, options.layout)
def verify(
    max_features: Annotated[
        int, Option(min=1, help="Wider data are projected on this many principal directions.")
    ] = 13,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Check the GSML paper's theorems and equivalences against independent solvers."""
    from gsml_sdp import theory

    drawn, asked, words = sweeping.problem(**given)
    verification = theory.verify(
        drawn, asked["gamma"], max_features=max_features, max_triplets=len(drawn)
    )
    if as_json:
        groups = {"checks": verification.checks, "undecided": verification.undecided}
        print_json(
            asked
            | {"notes": verification.notes}
            | {
                key: [asdict(check) | {"difference": check.difference} for check in group]
                for key, group in groups.items()
            }
            | {"theorem_2": verification.theorem_2, "passed": verification.passed}
        )
    else:
        print(f"\n{words}\n\n{verification}")
    if not verification.passed:
        raise typer.Exit(1)
