"""Many features, sparse and dense, and many rows."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import KNeighborsClassifier

from gsml_sdp.comparisons import Triplets
from gsml_sdp.estimators import GSML
from gsml_sdp.experiments.benchmark.harness import Section, Setup, in_fresh_process
from gsml_sdp.experiments.benchmark.versions import NO_EARLIER, Job, run_jobs
from gsml_sdp.models import GSMLModel
from gsml_sdp.solving.gamma_max import gamma_max
from gsml_sdp.stopping import solve_or_stop

_FIT_COLUMNS = {"seconds": "{:.1f}", "peak_MB": "{:.0f}", "rank": "{}", "gap": "{:.1e}"}
_SIDE_BY_SIDE = 40_000  # rows


def text(setup: Setup) -> Section:
    section = Section(
        "Text",
        "TF-IDF of the words and word pairs in Banking77's training file, with sublinear counts. "
        "A solve is GSML on `Triplets.nearest(X, y, 3, 10)` at 0.01 of `gamma_max`; its time "
        "includes finding both. Accuracy is 3-NN on the test file. Each row has a process to "
        "itself, and the memory is that whole process's peak.",
        {"method": "{}", **_FIT_COLUMNS, "times_SVD": "{:.1f}", "accuracy": "{:.1f}"},
    )
    folder = setup.data_folder
    files = [Path(folder or "", f"banking77_{part}.csv") for part in ("train", "test")]
    if setup.quick or folder is None or not all(file.is_file() for file in files):
        section.findings.append("Skipped: it needs a full run, with Banking77 in the data folder.")
        return section
    methods = {"cosine": _unchanged, "TruncatedSVD(300)": _by_svd}
    methods |= {f"solve to {tol:g}": partial(_by_solve, tol=tol) for tol in (1e-2, 1e-3)}
    for name, method in (methods | {"GSML(scale=None)": _by_estimator}).items():
        row, peak = in_fresh_process(partial(_scored, method, files))
        section.rows.append({"method": name, "peak_MB": peak} | row)
    for row in section.rows[1:]:
        row["times_SVD"] = row["seconds"] / section.rows[1]["seconds"]
    risk = max(row.get("risk", 0.0) for row in section.rows)
    section.findings.append(f"No lower bound is wrong with a probability above {risk:.0e}.")
    return section


def _scored(method: Any, files: list[Path]) -> dict[str, Any]:
    train, test = (pd.read_csv(file).to_numpy() for file in files)
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    X, queries = words.fit_transform(train[:, 0]), words.transform(test[:, 0])
    started = time.perf_counter()
    embed, result = method(X, train[:, 1])
    row: dict[str, Any] = {"seconds": time.perf_counter() - started}
    if result is not None:
        row |= {"rank": result.rank, "gap": result.gap, "risk": result.failure_probability}
    voters = KNeighborsClassifier(3).fit(embed(X), train[:, 1])
    return row | {"accuracy": 100 * voters.score(embed(queries), test[:, 1])}


def _unchanged(X: Any, y: np.ndarray) -> Any:
    return (lambda rows: rows), None  # of unit length, so Euclid orders them as the cosine does


def _by_svd(X: Any, y: np.ndarray) -> Any:
    return TruncatedSVD(300, random_state=0).fit(X).transform, None


def _by_solve(X: Any, y: np.ndarray, tol: float) -> Any:
    data = Triplets.nearest(X, y, 3, 10)
    result = solve_or_stop(GSMLModel(0.01 * gamma_max(GSMLModel(), data)), data, tol=tol)
    return (lambda rows: rows @ result.components.T), result


def _by_estimator(X: Any, y: np.ndarray) -> Any:
    learner = GSML(scale=None).fit(X, y)
    return learner.transform, learner.result_


def wide(setup: Setup) -> Section:
    section = Section(
        "Wide and dense",
        "`GSML().fit` on scikit-learn's `make_classification` with ten classes and 50 informative "
        "features. The memory is the whole process's peak, the data included.",
        {"rows": "{:,}", "features": "{:,}", **_FIT_COLUMNS},
    )
    rows, features = (100, 1_000) if setup.quick else (2_000, 5_000)
    found = run_jobs([("fitting", 1, (rows, features, 50))])[0]
    section.rows.append({"rows": rows, "features": features} | found)
    return section


def many_rows(setup: Setup) -> Section:
    section = Section(
        "Many rows",
        "`GSML().fit` on scikit-learn's `make_classification` with ten classes and 50 features, "
        "ten of them informative. Accuracy is 3-NN on up to 5,000 more rows. The memory is the "
        "whole process's peak, the data included. The step is the time over that for a tenth of "
        "the rows.",
        {"version": "{}", "rows": "{:,}", **_FIT_COLUMNS, "step": "{:.1f}", "accuracy": "{:.1f}"},
    )
    counts = (100, 1_000) if setup.quick else (1_000, 10_000, _SIDE_BY_SIDE, 100_000, 1_000_000)
    jobs: dict[int, Job] = {count: ("fitting", 1, (count, 50, 10)) for count in counts}
    found = {count: run_jobs([job])[0] for count, job in jobs.items()}
    for count, row in found.items():
        step = row["seconds"] / found[count // 10]["seconds"] if count // 10 in found else None
        section.rows.append({"version": "this", "rows": count, "step": step} | row)
    if setup.against is None:
        section.findings.append(NO_EARLIER)
        return section
    count = min(_SIDE_BY_SIDE, counts[-1])
    earlier = run_jobs([jobs[count]], setup.against)[0]
    section.rows.append({"version": "earlier", "rows": count} | earlier)
    ratio = earlier["seconds"] / found[count]["seconds"]
    section.findings.append(f"The speed-up on {count:,} rows: {ratio:.1f}.")
    return section
