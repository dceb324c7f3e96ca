"""The solvers. Each yields iterates; the driver certifies them and decides when to stop."""
