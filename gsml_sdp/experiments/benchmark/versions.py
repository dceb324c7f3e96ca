"""The same workloads under this version and an earlier one, each in a process of its own."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from operator import itemgetter
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from gsml_sdp.experiments.benchmark.harness import Section, Setup
from gsml_sdp.experiments.benchmark.large import WORKLOADS
from gsml_sdp.experiments.benchmark.small import SETS

Job = tuple[str, int, tuple[Any, ...]]  # a function of the timing script, threads, arguments
_TURNS = 4  # a machine's slow spell can outlast a process of short workloads
NO_EARLIER = "Skipped the earlier version: give its folder with --against."


def run_jobs(jobs: list[Job], source: Path | None = None) -> list[dict[str, Any]]:
    """`source` is a checkout to take the package from; None is the one that is running."""
    environment = dict(os.environ)
    if source is not None:
        if not ((source := source.resolve()) / "gsml_sdp").is_dir():
            raise ValueError(f"--against needs a checkout, but {source} has no gsml_sdp folder")
        environment["PYTHONPATH"] = os.pathsep.join([str(source), str(source / "solvers")])
    with tempfile.TemporaryDirectory() as folder:
        (listed := Path(folder, "jobs")).write_bytes(pickle.dumps(jobs))
        command = [
            sys.executable,
            "-P",
            str(Path(__file__).with_name("timing_script.py")),
            str(listed),
        ]
        run = subprocess.run(command, env=environment, capture_output=True, text=True)
    if run.returncode:
        raise ValueError(
            f"the timed process failed: {run.stderr.strip().rpartition(os.linesep)[2]}"
        )
    package, *found = map(json.loads, run.stdout.splitlines())
    if source is not None and Path(package).parent.parent != source:
        raise ValueError(f"the package came from {package}, and not from {source}")
    return found


def against_earlier(setup: Setup) -> Section:
    section = Section(
        "Against the earlier version",
        "The small workloads to a certified 1e-6 and the large ones to 1e-4, by `auto`, on the "
        "same triplets. The speed-up is on one thread; the last column is this version's time on "
        f"one thread over its time on two. On the small ones the versions take {_TURNS} turns "
        "each, and the least time is kept.",
        {"data": "{}", "T": "{:,}", "earlier_s": "{:.4f}", "seconds": "{:.4f}", "gap": "{:.0e}"}
        | {"speed-up": "{:.2f}", "two_threads_gain": "{:.2f}"},
    )
    if setup.against is None:
        section.findings.append(NO_EARLIER)
        return section
    small = dict.fromkeys(SETS, ("minmax", 1500, 1.0))
    for kind, workloads, tol in (("small", small, 1e-6), ("large", WORKLOADS, 1e-4)):
        jobs: dict[str, Job] = {}
        for name in setup.available(workloads, section):
            scale, count, gamma = workloads[name]
            data = setup.triplets(name, scale, count)
            jobs[name] = "solving", 1, (data.X, data.indices, gamma, tol)
        if not jobs:
            continue
        listed = list(jobs.values())
        doubled = [(task, 2, arguments) for task, _, arguments in listed if kind == "large"]
        turns = [
            (run_jobs(listed, setup.against), run_jobs(listed + doubled))
            for _ in range(_TURNS if kind == "small" and not setup.quick else 1)
        ]
        earlier, ours = (
            [min(runs, key=itemgetter("seconds")) for runs in zip(*side, strict=True)]
            for side in zip(*turns, strict=True)
        )
        rows = [
            {"data": name, "T": workloads[name][1], "earlier_s": old["seconds"]}
            | new
            | {"speed-up": old["seconds"] / new["seconds"]}
            for name, old, new in zip(jobs, earlier, ours, strict=False)
        ]
        for row, two in zip(rows, ours[len(rows) :], strict=False):
            row["two_threads_gain"] = row["seconds"] / two["seconds"]
        section.rows += rows
        for key, what in (
            ("speed-up", "speed-ups"),
            ("two_threads_gain", "gains from two threads"),
        ):
            if key in rows[0]:
                mean = geometric_mean(row[key] for row in rows)
                section.findings.append(f"Geometric mean of the {kind} ones' {what}: {mean:.2f}.")
    return section
