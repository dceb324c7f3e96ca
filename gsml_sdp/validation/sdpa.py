"""`write_sdpa`: a model's CVXPY program, in the sparse format that SDP solvers read."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy import sparse

from gsml_sdp.checks import Array, Indices
from gsml_sdp.comparisons import Data
from gsml_sdp.io.writing import atomic_path
from gsml_sdp.models import Formulation, Model
from gsml_sdp.solving.given import check_problem

_MOST_ENTRIES = 10_000_000  # comparisons times entries of W: a file of about 350 MB


@dataclass(frozen=True, eq=False)
class _Program:
    """Affine functions of the unknowns x, one a row, with the constant in column 0.

    Row 0 is minimised. The next `equal` rows are zero and the next `linear` are not negative.
    The rest are the upper triangles, row by row, of PSD matrices with these `sides`.
    `names` has W's entry or the threshold for each column that is one, and otherwise "".
    """

    rows: sparse.csr_array
    equal: int
    linear: int
    sides: list[int]
    names: np.ndarray


def write_sdpa(model: Model, data: Data, path: str | os.PathLike[str]) -> None:
    r"""Write a problem in the sparse SDPA format, for other semidefinite solvers.

    .. math:: \min_x\ c^T x \quad \text{subject to} \quad \sum_i x_i F_i - F_0 \succeq 0

    Its optimum is the model's; for D-ranking, the relaxation's. The file's opening comments say
    which unknowns are the entries of W. A model that is not a linear SDP raises ValueError.

    Parameters
    ----------
    model : Model
        The model.
    data : Triplets, Quadruplets or Pairs
        Its comparisons.
    path : str or path
        The file to write, usually ending in ".dat-s".

    Examples
    --------
    >>> import tempfile
    >>> from gsml_sdp import Triplets, write_sdpa
    >>> from gsml_sdp.models import GSMLModel
    >>> model, data = GSMLModel(1.0), Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_sdpa(model, data, f"{folder}/gsml.dat-s")
    """
    check_problem(model, data)
    name, features = type(model).__name__, data.X.shape[1]
    if (entries := len(data) * features * (features + 1) // 2) > _MOST_ENTRIES:
        raise ValueError(
            f"the problem is too large for an SDPA file: it has {entries:,} entries, "
            f"and the limit is {_MOST_ENTRIES:,}; use fewer comparisons or features"
        )
    program = _without_equations(_conic(model.formulate(data), name))
    with atomic_path(path) as draft, draft.open("w", encoding="ascii", newline="\n") as file:
        file.writelines(f"{line}\n" for line in _lines(program))


def _conic(formulation: Formulation, name: str) -> _Program:
    W = formulation.W
    places = np.triu_indices(W.shape[0]) if W.is_symmetric() else np.nonzero(np.ones(W.shape))
    named = [f"W{list(map(int, place))}" for place in zip(*places, strict=True)]
    wanted = [W[places]]
    if formulation.threshold is not None:
        named.append("threshold")
        wanted.append(cp.vec(formulation.threshold, order="C"))
    # Plain copies, since CVXPY packs a symmetric variable in an order of its own. A variable for
    # the objective keeps its constant, and turns any square in it into a cone.
    copies, cost = cp.Variable(len(named)), cp.Variable()
    ties = [copies == cp.hstack(wanted), formulation.objective <= cost]
    problem = cp.Problem(cp.Minimize(cost), [*formulation.constraints.values(), *ties])
    try:
        found = problem.get_problem_data(cp.SCS)[0]
    except cp.SolverError:
        raise ValueError(f"{name} is not a linear SDP: it has whole-number variables") from None
    cones, columns = found["dims"], found[cp.settings.PARAM_PROB].var_id_to_col
    if cones.soc or cones.exp or cones.p3d:
        needed = "a second-order" if cones.soc else "an exponential or power"
        raise ValueError(
            f"{name} is not a linear SDP, which is all that the SDPA format holds: it needs "
            f"{needed} cone. model.formulate(data).problem goes to any of CVXPY's solvers"
        )

    # SCS has b - Ax in the cones, with entries off the diagonal multiplied by the root of two.
    blocks = [np.where(np.equal(*np.triu_indices(side)), 1, np.sqrt(2)) for side in cones.psd]
    rows = sparse.csr_array(sparse.hstack([sparse.csr_array(found["b"][:, None]), -found["A"]]))
    units = np.concatenate([np.ones(cones.zero + cones.nonneg), *blocks])
    rows.data /= np.repeat(units, np.diff(rows.indptr))
    objective = sparse.csr_array(np.append(0.0, found["c"])[None])
    names = np.full(rows.shape[1], "", dtype=object)
    names[1 + columns[copies.id] + np.arange(copies.size)] = named
    rows = sparse.csr_array(sparse.vstack([objective, rows]))
    return _Program(rows, cones.zero, cones.nonneg, list(cones.psd), names)


def _without_equations(program: _Program) -> _Program:
    """The format has none, and two inequalities leave no interior. So each is solved for an
    unknown that no other equation has, where there is one."""
    rows, equal, names = program.rows, program.equal, program.names
    while True:
        rows.eliminate_zeros()
        solved, pivots = _pivots(rows[1 : 1 + equal], names != "")
        if not len(solved):
            break
        values = sparse.diags_array(1 / rows[1 + solved, pivots]) @ rows[1 + solved]
        kept = np.setdiff1d(np.arange(len(names)), pivots)
        rest = rows[np.setdiff1d(np.arange(rows.shape[0]), 1 + solved)]
        rows = sparse.csr_array(rest[:, kept] - rest[:, pivots] @ values[:, kept])
        equal, names = equal - len(solved), names[kept]
    rows = sparse.csr_array(sparse.vstack([rows[:1], -rows[1 : 1 + equal], rows[1:]]))
    return _Program(rows, 0, 2 * equal + program.linear, program.sides, names)


def _pivots(equations: sparse.csr_array, named: np.ndarray) -> tuple[Indices, Indices]:
    """Equations, and an unknown for each. A named one is given up only where it is a constant."""
    entries = sparse.coo_array(equations[:, 1:])
    row, column = entries.row, entries.col + 1
    fit = (np.bincount(column)[column] == 1) & ~named[column]
    if not fit.any():
        fit = np.bincount(row)[row] == 1
    solved, first = np.unique(row[fit], return_index=True)
    pivots, first = np.unique(column[fit][first], return_index=True)
    return solved[first], pivots


def _lines(program: _Program) -> Iterator[str]:
    used = np.unique(program.rows.indices[program.rows.indices > 0])
    used = used[np.argsort(program.names[used] == "", kind="stable")]
    costs: Array = program.rows[:1].toarray()[0, used]
    yield "* Metric learning, from gsml-sdp. Entries of W that are not listed are fixed or idle."
    yield from (f"* x{i} = {name}" for i, name in enumerate(program.names[used], 1) if name)

    blocks = [np.triu_indices(side) for side in program.sides]
    linear = np.arange(program.linear)
    places = [
        f"{block} {i + 1} {j + 1}"
        for block, triangle in [(len(blocks) + 1, (linear, linear)), *enumerate(blocks, 1)]
        for i, j in zip(*triangle, strict=True)
    ]
    yield from (str(len(used)), str(len(blocks) + 1))
    yield " ".join(map(str, [*program.sides, -program.linear]))
    yield " ".join(map(repr, costs.tolist()))
    entries = program.rows[1:][:, np.append(0, used)].tocsc().tocoo()
    for i, row, value in zip(entries.col, entries.row, entries.data, strict=True):
        yield f"{i} {places[row]} {float(value if i else -value)!r}"
