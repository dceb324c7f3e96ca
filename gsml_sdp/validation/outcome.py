"""What `validate` returns: the runs, their summaries, and the verdict."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from gsml_sdp import checks
from gsml_sdp.io import display
from gsml_sdp.io.writing import atomic_path, write_csv, write_text
from gsml_sdp.plots.figures import new_axes, save_figure
from gsml_sdp.validation import profile, tables
from gsml_sdp.validation.runs import FAILED, MISSED, REFUSED, VIOLATED
from gsml_solvers.core.history import Record
from gsml_solvers.core.interrupts import uninterrupted

_PROBLEM = ["model", "gamma", "data", "scaling", "seed"]
KEYS = [*_PROBLEM, "solver"]
_COLUMNS = [
    *KEYS,
    "optimum",
    "optimum_gap",
    "objective",
    "lower_bound",
    "error",
    "gap",
    "rank",
    "iterations",
    "passes",
    "seconds",
    "certificate_seconds",
    "status",
    "outcome",
    "note",
]
_RECORD = [*(field.name for field in fields(Record)), "error"]
_WHOLE = dict.fromkeys(["seed", "rank", "iterations"], "Int64")
_FAULTS = (VIOLATED, MISSED, FAILED)
_MOST_NAMED = 10  # faults in the verdict
_USUAL_ACCURACY = 1e-3
_EXACT = 1e-6  # an optimum with a wider gap is pointed out


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """Every run of a validation. Print it for a summary by solver, and the verdict.

    Examples
    --------
    >>> from gsml_sdp import validate
    >>> validation = validate("gsml", ["iris", "wine"], "interior_point", triplets=30)
    >>> validation.by_solver("converged")["interior_point"].to_dict()
    {'iris': 1, 'wine': 1}
    """

    _rows: tuple[dict[str, Any], ...]
    _accuracies: Mapping[str, float]

    def to_frame(self) -> pd.DataFrame:
        """One row a run. `outcome` is passed, refused, missed, violated or failed."""
        return pd.DataFrame(self._rows, columns=_COLUMNS).astype(_WHOLE)

    def history(self) -> pd.DataFrame:
        """One row for each record of each run's history, with the `error` of its best point.

        The column `run` is that run's row in `to_frame()`.
        """
        records = (
            {"run": run} | dict(zip(row["history"], values, strict=True))
            for run, row in enumerate(self._rows)
            for values in zip(*row.get("history", {}).values(), strict=True)
        )
        names = self.to_frame()[KEYS].reset_index(names="run")
        return names.merge(pd.DataFrame(records, columns=["run", *_RECORD]), on="run")

    @property
    def passed(self) -> bool:
        """Whether no bound was violated, no accuracy missed or untested, and no run failed."""
        return not self._faults()

    @property
    def verdict(self) -> str:
        """The outcomes in words, with the first faults by name."""
        counts = Counter(row["outcome"] for row in self._rows)
        tally = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
        if faults := self._faults():
            lines = [f"Runs: {tally}. The validation FAILED.", *faults[:_MOST_NAMED]]
            lines += [f"And {len(faults) - _MOST_NAMED} more."] * (len(faults) > _MOST_NAMED)
        else:
            met = "every stated accuracy was met" if self._accuracies else "no accuracy was asked"
            lines = [f"Runs: {tally}. No bound was violated, and {met}."]
        if loose := {_problem(row) for row in self._rows if row.get("optimum_gap", 0) > _EXACT}:
            lines.append(
                f"Problems whose optimum is not certified to {_EXACT:g}: {len(loose)}. "
                "Their errors are no more accurate than their optimum_gap."
            )
        return "\n".join(lines)

    def _faults(self) -> list[str]:
        faulty = (row for fault in _FAULTS for row in self._rows if row["outcome"] == fault)
        faults = [f"{row['solver']} on {_problem(row)}: {row['note']}." for row in faulty]
        took = {row["solver"] for row in self._rows if row["outcome"] != REFUSED}
        idle = {row["solver"]: row["note"] for row in self._rows if row["solver"] not in took}
        return faults + [
            f"{solver} took none of the problems: {note}."
            for solver, note in idle.items()
            if solver in self._accuracies or not took
        ]

    def summary(self, by: str | Sequence[str] = "solver") -> pd.DataFrame:
        """Counts, errors and the median time, for each group of the runs that were not refused.

        Parameters
        ----------
        by : str or list of str
            What makes a row of the summary: some of "solver", "model", "gamma", "data",
            "scaling" and "seed".

        Returns
        -------
        DataFrame
        """
        runs = self.to_frame().query(f"outcome != {REFUSED!r}")
        runs = runs.assign(
            converged=runs["status"].eq("converged"), faults=runs["outcome"].isin(_FAULTS)
        )
        return runs.groupby(grouping(by), sort=False, dropna=False, as_index=False).agg(
            runs=("outcome", "size"),
            converged=("converged", "sum"),
            faults=("faults", "sum"),
            median_error=("error", "median"),
            worst_error=("error", "max"),
            worst_gap=("gap", "max"),
            median_seconds=("seconds", "median"),
        )

    def by_solver(
        self, measure: str = "worst_error", by: str | Sequence[str] = "data"
    ) -> pd.DataFrame:
        """A table of data sets by solvers.

        Parameters
        ----------
        measure : str
            The column of `summary` that fills the cells.
        by : str or list of str
            What makes a row: some of "model", "gamma", "data", "scaling" and "seed".

        Returns
        -------
        DataFrame
            Indexed by `by`, with a column for each solver. A solver that refused has NaN.
        """
        keys = [checks.one_of("by", key, _PROBLEM) for key in grouping(by)]
        summary = self.summary([*keys, "solver"]).set_index([*keys, "solver"])
        runs = self.to_frame()
        cells = summary[checks.one_of("measure", measure, list(summary))].unstack("solver")
        order = runs[keys].drop_duplicates().set_index(keys).index
        return cells.reindex(index=order, columns=runs["solver"].unique())

    def to_dict(self, by: str | Sequence[str] = "solver") -> dict[str, Any]:
        """Give the validation as data for JSON.

        Parameters
        ----------
        by : str or list of str
            As for `summary`.

        Returns
        -------
        dict
            `passed`, and the rows of `summary` and of `runs`, with None for a missing figure.
        """
        return {
            "passed": self.passed,
            "summary": tables.laid_out(self.summary(by))[0],
            "runs": tables.laid_out(self.to_frame())[0],
        }

    def table(
        self,
        style: str = "markdown",
        by: str | Sequence[str] | None = None,
        measure: str | None = None,
    ) -> str:
        """A table as text, in which every name stays text.

        Parameters
        ----------
        style : {"markdown", "latex", "plain"}
            LaTeX needs the package booktabs.
        by : str or list of str, optional
            What makes a row: by default the solver or, with a `measure`, the data set.
        measure : str, optional
            If given, the table is ``by_solver(measure, by)``, and otherwise ``summary(by)``.

        Returns
        -------
        str
        """
        if measure is None:
            frame = self.summary("solver" if by is None else by)
            return tables.table(frame, [name.replace("_", " ") for name in frame], style)
        cells = self.by_solver(measure, by or "data")
        # The suffix gives the format, and sets a solver apart from a column of the same name.
        frame = cells.add_suffix(f"_{measure}").reset_index()
        return tables.table(frame, [*cells.index.names, *cells], style)

    def profile(self, accuracy: float = _USUAL_ACCURACY, cost: str = "seconds") -> pd.DataFrame:
        """The performance profile of Dolan and Moré.

        Parameters
        ----------
        accuracy : float
            The relative error at which a problem counts as solved.
        cost : {"seconds", "iterations", "passes"}
            What is compared.

        Returns
        -------
        DataFrame
            For each `solver`, the `share` of all problems that it solved at no more than `ratio`
            times the least cost of any solver.
        """
        return profile.shares(self.to_frame(), self.history(), accuracy, cost)

    def plot_profile(
        self, accuracy: float = _USUAL_ACCURACY, cost: str = "seconds", *, ax: Axes | None = None
    ) -> Axes:
        """Draw `profile`.

        Parameters
        ----------
        accuracy : float
            The relative error at which a problem counts as solved.
        cost : {"seconds", "iterations", "passes"}
            What is compared.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return profile.plot(self.profile(accuracy, cost), accuracy, cost, ax)

    def save(self, folder: str | os.PathLike[str], by: str | Sequence[str] = "solver") -> None:
        """Write the runs, histories, tables and profile in `folder`: all of the files, or none.

        The profile is at the loosest accuracy that was stated, or else at 1e-3.

        Parameters
        ----------
        folder : str or path
            It is made if need be.
        by : str or list of str
            What makes a row of the summary: some of "solver", "model", "gamma", "data",
            "scaling" and "seed".
        """
        accuracy = max(self._accuracies.values(), default=_USUAL_ACCURACY)
        contents: dict[str, Any] = {
            "runs.csv": (write_csv, self.to_frame()),
            "history.csv": (write_csv, self.history()),
            "summary.csv": (write_csv, self.summary(by)),
            "summary.md": (write_text, self.table("markdown", by) + "\n"),
            "summary.tex": (write_text, self.table("latex", by) + "\n"),
            "errors.md": (write_text, self.table("markdown", measure="worst_error") + "\n"),
            "errors.tex": (write_text, self.table("latex", measure="worst_error") + "\n"),
            "profile.csv": (write_csv, self.profile(accuracy)),
            "profile.png": (save_figure, self.plot_profile(accuracy, ax=new_axes())),
        }
        Path(folder).mkdir(parents=True, exist_ok=True)
        with uninterrupted(), ExitStack() as drafts:  # none takes its place until all are written
            for name, (write, content) in contents.items():
                write(content, drafts.enter_context(atomic_path(Path(folder, name))))

    def __repr__(self) -> str:
        return f"{self.table('plain')}\n\n{self.verdict}"

    def _repr_html_(self) -> str:
        return display.html(*tables.laid_out(self.summary()), self.verdict)


def grouping(by: str | Sequence[str]) -> list[str]:
    keys = [by] if isinstance(by, str) else list(dict.fromkeys(by)) or [""]
    return [checks.one_of("by", key, KEYS) for key in keys]


def _problem(row: Mapping[str, Any]) -> str:
    drawn = "" if row["seed"] is None else f" (scaling {row['scaling']}, seed {row['seed']})"
    return f"{row['model']} at gamma {row['gamma']:g}, {row['data']}{drawn}"
