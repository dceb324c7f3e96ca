"""The GSML paper's equivalences, checked by machine.

Each `check_*` computes both sides of one claim, the toolkit's and an independent one, and returns
a `Check`. Its `model` argument, a function from gamma to a model, is the side under test: pass a
wrong one, such as `check_lmnn(data, 1.0, model=GSMLModel)`, to see the check fail. `verify` runs
them all.
"""

from gsml_sdp.theory.check import Check
from gsml_sdp.theory.examples import (
    check_counterexample,
    check_loose_relaxation,
    check_tight_relaxation,
)
from gsml_sdp.theory.instances import (
    check_lmnn,
    check_pairwise_svm,
    check_rca,
    check_sml,
    check_xing,
)
from gsml_sdp.theory.theorem_1 import (
    check_convex_form,
    check_optimal_rotation,
    check_other_rotations,
)
from gsml_sdp.theory.theorem_2 import (
    check_rank_one_identity,
    check_ranking_svm,
    check_relaxation_bound,
    check_sign_condition,
)
from gsml_sdp.theory.verification import Verification, verify

__all__ = [
    "Check",
    "Verification",
    "check_convex_form",
    "check_counterexample",
    "check_lmnn",
    "check_loose_relaxation",
    "check_optimal_rotation",
    "check_other_rotations",
    "check_pairwise_svm",
    "check_rank_one_identity",
    "check_ranking_svm",
    "check_rca",
    "check_relaxation_bound",
    "check_sign_condition",
    "check_sml",
    "check_tight_relaxation",
    "check_xing",
    "verify",
]
