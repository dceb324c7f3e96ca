"""The numerics behind gsml-sdp. Internal: import from `gsml_sdp`."""
