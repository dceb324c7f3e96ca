"""`verify`: every check, on one set of triplets."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gsml_sdp import checks
from gsml_sdp.comparisons import Triplets
from gsml_sdp.io import display
from gsml_sdp.theory import examples, instances, theorem_1, theorem_2
from gsml_sdp.theory.check import Check
from gsml_sdp.theory.sides import require_plain
from gsml_solvers.threads import solver_threads

_COLUMNS = {
    "name": "{}",
    "left": "{:.8g}",
    "relation": "{}",
    "right": "{:.8g}",
    "difference": "{:.1e}",
    "verdict": "{}",
}
_PARTS_OF_THEOREM_2 = {
    "theorem_2_rank_one_identity": "(11)-(12) is (7) at rank one",
    "theorem_2_relaxation_bound": "(7) bounds it below",
    "theorem_2_sign_condition": "(12) and (14) order a triplet alike if v'x_ij, v'x_ik >= 0",
    "theorem_2_ranking_svm": "(13)-(14) is a ranking SVM",
}


@dataclass(frozen=True, repr=False)
class Verification:
    """What `verify` returns. Print it for a report.

    Attributes
    ----------
    checks : tuple of Check
        Those that reached a verdict. Iterating gives them too.
    undecided : tuple of Check
        Those for which these data are no evidence.
    notes : tuple of str
        How the data were cut down, if they were.
    """

    checks: tuple[Check, ...]
    undecided: tuple[Check, ...]
    notes: tuple[str, ...]

    def __iter__(self) -> Iterator[Check]:
        return iter(self.checks)

    @property
    def passed(self) -> bool:
        """Whether no check failed."""
        return all(check.passed for check in self)

    @property
    def theorem_2(self) -> str:
        """Which part of Theorem 2 holds, according to these checks."""
        held = {check.name for check in self if check.passed}
        sentences = [
            "Theorem 2 is false as printed: the rank-one model (11)-(12) is not the linear "
            "D-ranking machine (13)-(14)."
            if "theorem_2_counterexample" in held
            else "The counterexample to Theorem 2 was not reproduced."
        ]
        for heading, wanted in (("What holds", True), ("Not confirmed here", False)):
            parts = [part for name, part in _PARTS_OF_THEOREM_2.items() if (name in held) == wanted]
            if parts:
                sentences.append(f"{heading}: {'; '.join(parts)}.")
        return " ".join(sentences)

    def __repr__(self) -> str:
        header, *lines = display.text_table(rows := self._rows(), _COLUMNS).splitlines()
        table = [header]
        for line, row in zip(lines, rows, strict=True):
            table += [line, textwrap.indent(textwrap.fill(row["sentence"], 96), "    ")]
        notes = [textwrap.fill(note, 100) for note in self.notes]
        return "\n\n".join(
            [*notes, "\n".join(table), textwrap.fill(self.theorem_2, 100), self._tally()]
        )

    def _tally(self) -> str:
        failed = sum(not check.passed for check in self)
        tally = f"{len(self.checks) - failed} passed, {failed} failed"
        if self.undecided:
            tally += f", {len(self.undecided)} gave no evidence on these data"
        return f"{tally}."

    def _rows(self) -> list[dict[str, Any]]:
        return [_row(check) for check in self.checks + self.undecided]

    def to_frame(self) -> Any:
        """A pandas DataFrame, with one row a check, the undecided ones too."""
        return display.frame(self._rows()).reindex(columns=[*_COLUMNS, "sentence"])

    def _repr_html_(self) -> str:
        columns = _COLUMNS | {"sentence": "{}"}
        return display.html(self._rows(), columns, *self.notes, self.theorem_2, self._tally())


def verify(
    data: Triplets, gamma: float, *, max_features: int = 13, max_triplets: int = 500
) -> Verification:
    """Run every check.

    The checks solve a dozen dense conic programs, so large data are cut down first.

    Parameters
    ----------
    data : Triplets
        The comparisons to check the claims on.
    gamma : float
        The weight of the penalty.
    max_features : int
        Wider data are projected on this many principal directions.
    max_triplets : int
        This many evenly spaced triplets stand for a longer list.

    Returns
    -------
    Verification

    Examples
    --------
    >>> from gsml_sdp import Triplets
    >>> from gsml_sdp.theory import verify
    >>> data = Triplets([[0, 0], [0, 1], [2, 0], [4, 3]], [[0, 1, 2], [1, 0, 3], [2, 0, 3]])
    >>> verify(data, 0.5).passed
    True
    """
    require_plain(data, gamma)
    data, notes = _cut_down(
        data,
        checks.positive_integer("max_features", max_features),
        checks.positive_integer("max_triplets", max_triplets),
    )
    with solver_threads():
        outcomes = (
            theorem_1.check_optimal_rotation(data, gamma),
            theorem_1.check_convex_form(data, gamma),
            theorem_1.check_other_rotations(data, gamma),
            instances.check_lmnn(data, gamma),
            theorem_2.check_rank_one_identity(data, gamma),
            theorem_2.check_relaxation_bound(data, gamma),
            examples.check_tight_relaxation(),
            examples.check_loose_relaxation(),
            theorem_2.check_sign_condition(data, gamma),
            theorem_2.check_ranking_svm(data, gamma),
            examples.check_counterexample(),
            instances.check_pairwise_svm(data, gamma),
            instances.check_xing(data, gamma),
            instances.check_rca(data, gamma),
            instances.check_sml(data, gamma),
        )
    return Verification(
        tuple(check for check in outcomes if check.passed is not None),
        tuple(check for check in outcomes if check.passed is None),
        notes,
    )


def _cut_down(
    data: Triplets, max_features: int, max_triplets: int
) -> tuple[Triplets, tuple[str, ...]]:
    notes = []
    if len(data) > max_triplets:
        notes.append(f"The checks ran on {max_triplets} of the {len(data)} triplets.")
        data = Triplets(data.X, data.indices[np.arange(max_triplets) * len(data) // max_triplets])
    if data.X.shape[1] > max_features:
        axes = np.linalg.svd(np.vstack(data.differences()), full_matrices=False)[2][:max_features]
        notes.append(
            f"The checks ran on a projection of the {data.X.shape[1]} features on their top "
            f"{len(axes)} principal directions, not on the full data."
        )
        origin = 0 if issparse(data.X) else data.X[0]  # an offset would cost digits
        data = Triplets((data.X - origin) @ axes.T, data.indices)
    return data, tuple(notes)


def _row(check: Check) -> dict[str, Any]:
    """Without the sides that could not be computed."""
    cells = {key: getattr(check, key) for key in [*_COLUMNS, "sentence"]}
    return {key: cell for key, cell in cells.items() if isinstance(cell, str) or np.isfinite(cell)}
