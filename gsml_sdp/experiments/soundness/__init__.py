"""A seeded search for false certificates: `python -m gsml_sdp.experiments.soundness --help`.

It reaches the models and solvers through public names only, and shares no arithmetic with them: its
rational numbers are those of `prove`. To study one problem, take `case = draw(seed)`:
`case.problem` has its `model` and `data`, `case.run("auto")` solves it, and `examine(case)` gives
the verdict.
"""

from gsml_sdp.experiments.soundness.cases import draw
from gsml_sdp.experiments.soundness.sweep import examine

__all__ = ["draw", "examine"]
