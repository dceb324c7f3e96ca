"""Times workloads with whichever gsml_sdp is first on the path, so it uses only released names.

Run as a script, with a pickled list of jobs. It prints a line of JSON for each.
"""

import json
import pickle
import re
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import gsml_sdp
from gsml_sdp import GSML, Triplets, solve
from gsml_sdp.models import GSMLModel

_TEST_ROWS = 5_000


def solving(X: Any, rows: Any, gamma: float, tol: float) -> dict[str, Any]:
    """The least time of up to 25 runs, repeated while they total under two seconds."""
    data, times = Triplets(X, rows), list[float]()
    while len(times) < 25 and sum(times) < 2:
        started = time.perf_counter()
        result = solve(GSMLModel(gamma), data, tol=tol)
        times.append(time.perf_counter() - started)
    return {"seconds": min(times), "gap": result.gap}


def fitting(rows: int, features: int, informative: int) -> dict[str, Any]:
    from sklearn.datasets import make_classification
    from sklearn.neighbors import KNeighborsClassifier

    options = {"n_informative": informative, "n_classes": 10, "random_state": 0}
    tested = min(rows, _TEST_ROWS) // (4 if features > rows else 1)
    X, y = make_classification(rows + tested, features, **options)
    started = time.perf_counter()
    learner = GSML().fit(X[:rows], y[:rows])
    found = {"seconds": time.perf_counter() - started, "peak_MB": _peak()}
    embedded = learner.transform(X)
    voters = KNeighborsClassifier(3, algorithm="brute").fit(embedded[:rows], y[:rows])
    found["accuracy"] = 100 * voters.score(embedded[rows:], y[rows:])
    return found | {"gap": learner.result_.gap, "rank": learner.rank_}


def _peak() -> float | None:
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return None if peak is None else int(peak[1]) * 1024 / 1e6


def _warm_up() -> None:
    X, y = np.random.default_rng(0).standard_normal((2000, 30)), np.arange(2000) % 3
    solve(GSMLModel(), Triplets.random(X, y, 5000, 0), "low_rank", max_iter=30)
    GSML().fit(X[:60, :4], y[:60])


def main(jobs: Path) -> None:
    warnings.simplefilter("ignore")  # every gap is reported
    print(json.dumps(gsml_sdp.__file__))
    _warm_up()
    tasks: dict[str, Any] = {"solving": solving, "fitting": fitting}
    for task, threads, arguments in pickle.loads(jobs.read_bytes()):
        with threadpool_limits(threads):
            print(json.dumps(tasks[task](*arguments)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
