"""What the subgradient and mirror descent solvers share."""
