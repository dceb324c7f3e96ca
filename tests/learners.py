"""Estimators for tests that ask each one to work, and not to do its best."""

from gsml_sdp import estimators

_QUICK = {"cv": 2, "gamma_ratios": 2, "n_rounds": 1, "n_impostors": 3, "n_pairs": 100, "tol": 0.1}


def quick(name):
    learner = getattr(estimators, name)()
    return learner.set_params(**{key: _QUICK[key] for key in _QUICK.keys() & learner.get_params()})
