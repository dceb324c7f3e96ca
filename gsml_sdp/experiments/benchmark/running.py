"""Running a section's jobs, under this version and another in turn."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import gsml_sdp
import gsml_solvers
from gsml_sdp.experiments.benchmark.harness import Job, Row, Section
from gsml_sdp.experiments.benchmark.worker import Worker

_TURNS, _LONG = 3, 0.5  # a machine's slow spell can outlast a job of under this many seconds
_HERE = [Path(package.__path__[0]).parent for package in (gsml_sdp, gsml_solvers)]


class Setup(NamedTuple):
    quick: bool
    data_dir: Path | None
    peers: Mapping[str, Path | None]  # each library's Python
    against: Path | None  # a checkout of another version
    cap: float | None  # seconds, in place of a job's own cap


class Measured(NamedTuple):
    """`beside` has a row for each job that the other version ran too."""

    figures: pd.DataFrame
    beside: pd.DataFrame
    skipped: list[str]


class Bench(ExitStack):
    """Measures sections, with a worker for this version and one for any other."""

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        if setup.against and not (setup.against / "gsml_sdp/__init__.py").is_file():
            raise ValueError(f"--against needs a checkout, but {setup.against} has no gsml_sdp")
        self._setup, self._runs = setup, defaultdict[tuple[Worker, str], list[Row]](list)
        there = [setup.against.absolute() / part for part in ("", "solvers") if setup.against]
        self._ours, self._other = self._worker(_HERE), self._worker(there)

    def measure(self, section: Section) -> Measured:
        if "MB" in section.columns:  # a process does not give back all that it has freed
            self._ours.close()
            self._other.close()
        rows, beside, skipped = [], [], []
        for workload in section.quick if self._setup.quick else section.rows:
            rows.append(row := dict(workload))
            for name, job in {**section.ours, **section.baselines}.items():
                own = {k: v(row) if callable(v) else v for k, v in job.keywords.items()}
                label = ", ".join(filter(None, map(str, [*workload.values(), name])))
                if self._setup.against and name in section.ours:
                    found, theirs = self._in_turn(job, workload | own, section.against)
                    other = {f"other {key}": value for key, value in theirs.items()}
                    beside.append({"workload": label} | found | other)
                else:
                    found = self._best(self._ours, job, workload | own)
                row |= {f"{name} {key}".removesuffix(" score").strip(): found[key] for key in found}
                if "skipped" in found:
                    skipped.append(f"Skipped {own.get('peer', label)}: {found['skipped']}.")
        return Measured(pd.DataFrame(rows), pd.DataFrame(beside), list(dict.fromkeys(skipped)))

    def _worker(self, folders: Iterable[Path]) -> Worker:
        """It takes the toolkit from these folders."""
        data = {"GSML_DATA_DIR": str(self._setup.data_dir)} if self._setup.data_dir else {}
        return self.enter_context(Worker(PYTHONPATH=os.pathsep.join(map(str, folders)), **data))

    def _in_turn(self, job: Job, arguments: Row, changes: Row) -> tuple[Row, Row]:
        for turn in range(1 if self._setup.quick else _TURNS):
            found = self._best(self._ours, job, arguments, turn)
            theirs = self._best(self._other, job, arguments | changes, turn)
        return found, theirs

    def _best(self, worker: Worker, job: Job, arguments: Row, turn: int = 0) -> Row:
        """The quickest of a job's runs. A short job runs once a turn, and a long one only once."""
        if peer := arguments.get("peer"):
            if not self._setup.peers[peer]:
                return {"skipped": f"name a Python that has {peer} with --{peer}"}
            arguments = arguments | {"peer": str(self._setup.peers[peer])}
        if self._setup.cap and "cap" in arguments:
            arguments = arguments | {"cap": self._setup.cap}
        request = job.func.__module__.split(".")[-1], job.func.__name__, arguments
        runs = self._runs[worker, repr(request)]
        if len(runs) <= turn and (not runs or _seconds(runs[0]) < _LONG):
            runs.append(worker.ask(*request))
        return min(runs, key=_seconds)


def _seconds(figures: Row) -> float:
    return figures.get("seconds", float("inf"))
