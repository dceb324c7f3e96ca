"""The linear map from W to the margins, and its adjoint."""
