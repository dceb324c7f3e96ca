"""A seeded search for false certificates: `python -m gsml_sdp.experiments.soundness --help`.

To study one problem, `case = draw(seed)` gives its `model`, `data` and `options`, as in
`solve(case.model, case.data, **case.options)`, and `examine(seed)` gives the verdict.
"""

from gsml_sdp.experiments.soundness.cases import draw
from gsml_sdp.experiments.soundness.sweep import examine

__all__ = ["draw", "examine"]
