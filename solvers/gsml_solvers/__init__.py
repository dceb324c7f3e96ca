"""The numerics behind gsml-sdp. Internal: import from `gsml_sdp`."""

from gsml_solvers.released import keep_old_paths

keep_old_paths()
