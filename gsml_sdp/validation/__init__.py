"""Many solvers on many problems, each held against the exact optimum."""
