"""The poster's rank-one eigen update, alone and in a stream."""

from functools import partial

import numpy as np
from scipy.special import expit

from gsml_sdp.checks import Array
from gsml_sdp.comparisons import Pairs, Triplets
from gsml_sdp.experiments.benchmark.harness import Section, Setup, timed
from gsml_sdp.plots.figures import new_figure
from gsml_solvers.linalg.rank_one import rank_one_update
from gsml_solvers.methods.mirror_descent.stream import Stream
from gsml_solvers.operators.listed import Listed

_SIZE = 500
_STEP, _RHO = 0.02, 0.01


def eigen_update(setup: Setup) -> Section:
    section = Section(
        "The rank-one eigen update",
        f"`rank_one_update` against `numpy.linalg.eigh` of the updated {_SIZE} x {_SIZE} matrix, "
        "as its spectrum grows sparser.",
        {"rank": "{}", "eigh_ms": "{:.2f}", "update_ms": "{:.3f}", "speed-up": "{:.1f}"},
    )
    rng = np.random.default_rng(0)
    basis, u = np.linalg.qr(rng.standard_normal((_SIZE, _SIZE)))[0], rng.standard_normal(_SIZE)
    for rank in (25, 500) if setup.quick else (10, 25, 50, 100, 250, 400, 500):
        values, vectors = np.sort(rng.uniform(1, 10, rank)), basis[:, :rank].copy()
        updated = (vectors * values) @ vectors.T + 0.01 * np.outer(u, u)
        full = timed(partial(np.linalg.eigh, updated))[0]
        update = timed(partial(rank_one_update, values, vectors, 0.01, u), patience=30)[0]
        section.rows.append(
            {"rank": rank, "eigh_ms": 1e3 * full, "update_ms": 1e3 * update}
            | {"speed-up": full / update}
        )
    figure = section.figures["eigen-update"] = new_figure((6.4, 3.2))
    ax, sparsity = figure.subplots(), [100 * (1 - row["rank"] / _SIZE) for row in section.rows]
    for key, label in (("eigh_ms", "full decomposition"), ("update_ms", "rank-one update")):
        ax.semilogy(sparsity, [row[key] for row in section.rows], marker="o", label=label)
    ax.set(xlabel="zero eigenvalues, %", ylabel="milliseconds")
    ax.legend()
    return section


def stream(setup: Setup) -> Section:
    count = 2_000 if setup.quick else 20_000
    rng, y = np.random.default_rng(0), np.arange(2000) % 4
    X = rng.standard_normal((4, 16))[y] + rng.standard_normal((2000, 16))
    pairs = Triplets.random(X, y, count // 2, rng).to_pairs()
    order = rng.permutation(count)
    pairs = Pairs(X, pairs.indices[order], pairs.labels[order])
    section = Section(
        "A stream",
        f"Frobenius COMID with steps of {_STEP} / sqrt(t), on {count:,} pairs from four Gaussian "
        "classes in 16 dimensions, against a NumPy loop that calls `eigh` at each step. Under the "
        "hinge loss a satisfied pair needs no update; under the logistic loss every pair does.",
        {
            "loss": "{}",
            "NumPy_µs_a_pair": "{:.1f}",
            "ours_µs_a_pair": "{:.2f}",
            "speed-up": "{:.1f}",
        },
    )
    for loss in ("hinge", "logistic"):
        plain = timed(partial(_plain_stream, pairs, loss))[0]
        ours = timed(partial(_compiled_stream, pairs, loss), patience=30)[0]
        section.rows.append(
            {
                "loss": loss,
                "NumPy_µs_a_pair": 1e6 * plain / count,
                "ours_µs_a_pair": 1e6 * ours / count,
            }
            | {"speed-up": plain / ours}
        )
    return section


def _compiled_stream(pairs: Pairs, loss: str) -> None:
    comparisons = Listed.of_pairs(pairs.X, pairs.indices, pairs.labels.astype(float))
    Stream(pairs.X.shape[1], loss=loss, rho=_RHO, step_size=_STEP).update(comparisons)


def _plain_stream(pairs: Pairs, loss: str) -> Array:
    M, mu = np.eye(pairs.X.shape[1]), 1.0
    for t, (u, y) in enumerate(zip(pairs.differences(), pairs.labels, strict=True), start=1):
        eta, margin = _STEP / t**0.5, y * (mu - u @ M @ u)
        if alpha := y * (margin < 1 if loss == "hinge" else expit(-margin)):
            M, mu = M - eta * alpha * np.outer(u, u), max(1.0, mu + eta * alpha)
        values, vectors = np.linalg.eigh(M)
        M = (vectors * np.maximum(values - eta * _RHO, 0)) @ vectors.T
    return M
