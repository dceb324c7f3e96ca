"""The chain of solvers that `auto` runs."""
