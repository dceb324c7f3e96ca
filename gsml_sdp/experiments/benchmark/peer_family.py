"""Run by metric-learn's own Python: `python peer_family.py IN.npz OUT.npz`.

IN holds `jobs`, a JSON list of [class, settings to try], and the arrays of job 3 as "3 X", "3 y"
and so on. A job is repeated for `patience` seconds. OUT gets "3 seconds", the least, and
"3 components", or "3 error". It imports nothing of this package.
"""

import json
import sys
import time
import warnings
from typing import Any

import numpy as np


def fitted(name: str, settings: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
    import metric_learn

    given = [arrays.pop(key) for key in ("X", "y") if key in arrays]
    learner = getattr(metric_learn, name)(random_state=0, **settings)
    started = time.perf_counter()
    if name == "SCML":  # its `fit` fails on a basis given as an array
        learner._fit(*given, arrays["basis"], len(arrays["basis"]))
    else:
        learner.fit(*given, **arrays)
    return {"seconds": time.perf_counter() - started, "components": learner.components_}


def first_that_fits(
    name: str, choices: list[dict], arrays: dict[str, Any], patience: float
) -> dict[str, Any]:
    for settings in choices:
        try:
            runs = [fitted(name, settings, dict(arrays))]
            while len(runs) < 25 and sum(run["seconds"] for run in runs) < patience:
                runs.append(fitted(name, settings, dict(arrays)))
            return min(runs, key=lambda run: run["seconds"])
        except (RuntimeError, ValueError) as error:
            failure = str(error)
    return {"error": failure}


def main(source: str, target: str) -> None:
    warnings.simplefilter("ignore")
    answers: dict[str, Any] = {}
    with np.load(source) as stored:
        for job, (name, choices) in enumerate(json.loads(str(stored["jobs"]))):
            arrays = {key.split()[1]: stored[key] for key in stored if key.startswith(f"{job} ")}
            answer = first_that_fits(name, choices, arrays, float(stored["patience"]))
            answers |= {f"{job} {key}": value for key, value in answer.items()}
    np.savez(target, **answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
