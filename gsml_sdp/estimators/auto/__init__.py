"""`AutoMetric`: a few candidate metrics, their held-out scores, and the choice among them."""

from gsml_sdp.estimators.auto.estimator import AutoMetric

__all__ = ["AutoMetric"]
