"""The command that runs the sweep."""

import warnings
from typing import Annotated

import typer
from joblib import Parallel, delayed

from gsml_sdp.experiments.soundness.report import report
from gsml_sdp.experiments.soundness.sweep import Outcome, examine

app = typer.Typer(add_completion=False)


@app.command()
def main(
    problems: Annotated[int, typer.Option(min=1, help="How many seeds to try.")] = 1000,
    first: Annotated[int, typer.Option(min=0, help="The first seed.")] = 0,
    jobs: Annotated[int, typer.Option(min=1, help="How many processes to use.")] = 1,
) -> None:
    """Search awkward problems for false certificates. Exit with 1 on a false claim or a crash."""
    seeds = range(first, first + problems)
    outcomes = Parallel(jobs)(delayed(_strictly)(seed) for seed in seeds)
    typer.echo(report(outcomes))
    raise typer.Exit(int(any(outcome.failures for outcome in outcomes)))


def _strictly(seed: int) -> Outcome:
    """As in the tests, an overflow or a NaN that reaches the user as a warning is a crash."""
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        return examine(seed)


if __name__ == "__main__":
    app()
