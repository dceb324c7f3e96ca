"""Run by another library's own Python: `python peer_fit.py METHOD IN.npz OUT.npz`.

It imports nothing of this package, whose dependencies those environments cannot hold.
"""

import sys
import time

import numpy as np


def main(method: str, source: str, target: str) -> None:
    if method == "pylmnn":
        from pylmnn import LargeMarginNearestNeighbor

        learner = LargeMarginNearestNeighbor(n_neighbors=3, random_state=0)
    else:
        from metric_learn import LMNN, MMC

        learner = LMNN(n_neighbors=3, random_state=0) if method == "lmnn" else MMC(random_state=0)
    with np.load(source) as arrays:
        X, y = arrays["X"], arrays["y"]
    started = time.perf_counter()
    learner.fit(X, y)
    np.savez(target, seconds=time.perf_counter() - started, components=learner.components_)


if __name__ == "__main__":
    main(*sys.argv[1:])
