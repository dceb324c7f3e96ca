"""The page that sets the experiment beside the paper."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from gsml_sdp.datasets import CREDITS
from gsml_sdp.experiments.pages import GSML_PAPER, picture, write_page
from gsml_sdp.experiments.paper.claims import CLAIMS
from gsml_sdp.experiments.paper.figure import figure_2
from gsml_sdp.experiments.paper.printed import PRINTED
from gsml_sdp.experiments.paper.protocol import METHODS, Protocol
from gsml_sdp.experiments.paper.summary import SIGNIFICANCE, Lead, Summary
from gsml_sdp.io.display import Rows, markdown_table
from gsml_sdp.io.writing import write_csv
from gsml_sdp.validation.tables import laid_out


def write_report(
    summary: Summary, protocol: Protocol, skipped: Sequence[str], out: Path, command: str
) -> dict[str, Any]:
    """Write table1.md, table1-splits.csv and figure2.png in `out`, and return their figures."""
    claims = [claim.verdict(summary) for claim in CLAIMS]
    leads = {
        (data, other): summary.lead(data, "gsml", other)
        for data, other in summary.means.index
        if other != "gsml" and "gsml" in summary.methods
    }
    write_csv(summary.cells, out / "table1-splits.csv")
    blocks = [
        f"This repeats section 3 of {GSML_PAPER}, over {summary.splits} random "
        f"split{'s' * (summary.splits > 1)}. Each split's figures are in "
        "[table1-splits.csv](table1-splits.csv).",
        *map(how_to_get, skipped),
        "## Table 1",
        "The percentage of test triplets ordered correctly: the mean ± the standard deviation "
        "over the splits.",
        "Xing is the root form; the squared form is the one that the GSML paper writes down. Both "
        "have its trace term, weighted by gamma." * any("xing" in m for m in summary.methods),
        _markdown(accuracy_rows(summary)),
        "## The paper's claims",
        "Differences are in points of accuracy, or in dimensions. Bold marks a set that goes "
        "against the statement.",
        _markdown(claim_rows(claims)),
        "## Dimensions learned",
        "The mean rank of W, or for SML the number of features kept, with the gamma most often "
        "chosen in brackets. Euclidean distance uses all D features.",
        _by_set(summary.means.apply(_dimensions, axis=1)),
        "## Figure 2",
        picture(figure_2(summary), out / "figure2.png", "Test error and dimensions by method"),
        "Whiskers are one standard deviation. Diamonds are the errors in the paper's Table 1.",
        *(_t_tests(leads) if leads else []),
        "## Protocol",
        _protocol(protocol),
        shortfall(summary),
        "## Data",
        "\n".join(f"- {data}: {CREDITS[data].rstrip('.')}." for data in summary.sets),
    ]
    write_page(out / "table1.md", "The GSML paper's experiment", command, blocks)
    return {
        "splits": summary.splits,
        "protocol": asdict(protocol),
        "skipped": list(skipped),
        "results": laid_out(summary.means.reset_index())[0],
        "t_tests": [
            {"data": data, "against": other} | lead._asdict()
            for (data, other), lead in leads.items()
        ],
        "claims": claims,
        "solves": int(summary.cells["solves"].sum()),
        "stopped_short": int(summary.cells["short"].sum()),
    }


def how_to_get(data: str) -> str:
    return (
        f"Skipped {data}, which could not be loaded. Run with a connection to OpenML, or put "
        f"{data}.csv (a header, the features, then a column 'label') in a folder and name that "
        "with --data-dir or GSML_DATA_DIR."
    )


def accuracy_rows(summary: Summary) -> Rows:
    """For each set, and then for the mean over the sets, our row and the paper's."""
    groups = {data: [data] for data in summary.sets}
    if len(groups) > 1:
        groups["mean"] = summary.sets
    return [
        {"data": name, "source": source}
        | {METHODS[method]: _accuracy(figures, sets, method) for method in summary.methods}
        for name, sets in groups.items()
        for source, figures in (("here", summary.means), ("paper", PRINTED))
        if sets[0] in figures.index
    ]


def claim_rows(claims: Sequence[Mapping[str, str]]) -> Rows:
    return [
        {"statement": claim["statement"], "here": claim["verdict"], "evidence": claim["evidence"]}
        for claim in claims
    ]


def shortfall(summary: Summary) -> str:
    """How many solves missed their tolerance, and where."""
    cells = summary.cells
    if not cells["solves"].any():
        return ""
    counts = cells[cells["short"] > 0].groupby(["method", "data"], sort=False)["short"].sum()
    places = ", ".join(
        f"{n} of {METHODS[method]} on {data}" for (method, data), n in counts.items()
    )
    return (
        f"{counts.sum()} of {cells['solves'].sum():,} solves stopped short of their tolerance"
        + (f" ({places}); their best points were used." if places else ".")
        + f" The largest certified gap of a final solve is {cells['gap'].max():.1e}."
    )


def _accuracy(figures: pd.DataFrame, sets: list[str], method: str) -> str | None:
    own = figures.reindex([(data, method) for data in sets])
    if own["accuracy"].hasnans:
        return None
    if len(sets) > 1 or own["deviation"].hasnans:
        return f"{own['accuracy'].mean():.2f}"
    return f"{own['accuracy'].item():.2f} ± {own['deviation'].item():.2f}"


def _dimensions(means: pd.Series) -> str:
    if pd.isna(means["gamma"]):  # nothing was learned
        return f"{means['dimensions']:.0f}"
    return f"{means['dimensions']:.1f} ({means['gamma']:g})"


def _t_tests(leads: Mapping[tuple[str, str], Lead]) -> list[str]:
    return [
        "## t-tests",
        "GSML's accuracy less each other method's, with a two-sided t-test paired by split; the "
        f"claims use the paper's level of {SIGNIFICANCE:.0%}. Splits share points, so these p "
        "are somewhat too small.",
        _by_set(pd.Series({cell: str(lead) for cell, lead in leads.items()})),
    ]


def _protocol(protocol: Protocol) -> str:
    grid = ", ".join(f"{gamma:g}" for gamma in protocol.gammas)
    return (
        f"- **From the paper.** Each split holds out {protocol.test_share:.0%} of the points. "
        f"{protocol.train_triplets:,} training and {protocol.test_triplets:,} test triplets are "
        f"drawn at random, the same for every method. Gamma is one of {grid}.\n"
        f"- **Left open by the paper.** Splits are not stratified. Scaling is {protocol.scaling}, "
        "fitted on the training part. A tie counts as wrong. Breast is the diagnostic set. "
        "These readings were chosen because they match the paper's Euclidean column. "
        f"Split n is drawn from the seed ({protocol.seed}, n), whatever the number of splits.\n"
        f"- **Cross-validation.** {protocol.folds} stratified folds divide the training points. "
        "Each draws its own triplets; their number and gamma shrink with the fold's share of the "
        "points. A tie goes to the larger gamma.\n"
        f"- **Solvers.** Each solve runs to a certified relative gap of {protocol.tol:g}, or "
        f"{protocol.cv_tol:g} within cross-validation."
    )


def _by_set(cells: pd.Series) -> str:
    """A table of sets by methods."""
    table = cells.unstack().reindex(cells.index.unique(0), columns=cells.index.unique(1))
    return _markdown(table.rename(columns=METHODS).reset_index(names="data").to_dict("records"))


def _markdown(rows: Rows) -> str:
    return markdown_table(rows, dict.fromkeys(rows[0], "{}"))
